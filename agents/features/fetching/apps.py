from django.apps import AppConfig

from agents import hooks


class FetchingConfig(AppConfig):
    name = "agents.features.fetching"

    def ready(self) -> None:
        hooks.tool_providers.add(f"{self.name}.provider.FetchProvider")
