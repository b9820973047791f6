from django.apps import AppConfig

from agents import hooks


class NotificationsConfig(AppConfig):
    name = "agents.features.notifications"

    def ready(self) -> None:
        hooks.background_jobs.add(f"{self.name}.jobs.OUTBOX")
        hooks.page_urls.add(f"{self.name}.urls.urlpatterns")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
        hooks.account_tabs.add("notifications/tab.html", position=10)
