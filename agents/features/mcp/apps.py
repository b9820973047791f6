from django.apps import AppConfig

from agents import hooks


class McpConfig(AppConfig):
    name = "agents.features.mcp"

    def ready(self) -> None:
        hooks.tool_providers.add(f"{self.name}.provider.McpProvider")
        hooks.after_choice.add(f"{self.name}.choices.record_choice")
        hooks.task_finishing.add(f"{self.name}.catalogue.forget_tool_lists")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
