from django.apps import AppConfig

from agents import hooks


class ForgesConfig(AppConfig):
    name = "agents.features.forges"

    def ready(self) -> None:
        hooks.background_jobs.add(f"{self.name}.jobs.runner.FORGE_JOBS")
        hooks.doctor_checks.add(f"{self.name}.checks.checks")
