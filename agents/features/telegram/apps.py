from django.apps import AppConfig

from agents import hooks


class TelegramConfig(AppConfig):
    name = "agents.features.telegram"

    def ready(self) -> None:
        hooks.doctor_checks.add(f"{self.name}.checks.checks")
        hooks.up_processes.add(f"{self.name}.queries.bot_processes")
        hooks.page_urls.add(f"{self.name}.urls.urlpatterns")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
        hooks.account_tabs.add("telegram/tab.html", position=20)
