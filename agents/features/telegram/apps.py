from django.apps import AppConfig

from agents import hooks


class TelegramConfig(AppConfig):
    name = "agents.features.telegram"

    def ready(self) -> None:
        hooks.doctor_checks.add(f"{self.name}.checks.checks")
        hooks.up_processes.add(f"{self.name}.queries.bot_processes")
