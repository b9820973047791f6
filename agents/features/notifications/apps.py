from django.apps import AppConfig

from agents import hooks


class NotificationsConfig(AppConfig):
    name = "agents.features.notifications"

    def ready(self) -> None:
        hooks.background_jobs.add(f"{self.name}.jobs.OUTBOX")
