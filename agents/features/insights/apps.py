from django.apps import AppConfig

from agents import hooks


class InsightsConfig(AppConfig):
    name = "agents.features.insights"

    def ready(self) -> None:
        hooks.page_urls.add(f"{self.name}.urls.urlpatterns")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
        hooks.navigation.add("insights/navigation.html", position=30)
