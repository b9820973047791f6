from django.apps import AppConfig

from agents import hooks


class ForgesConfig(AppConfig):
    name = "agents.features.forges"

    def ready(self) -> None:
        hooks.background_jobs.add(f"{self.name}.jobs.runner.FORGE_JOBS")
        hooks.doctor_checks.add(f"{self.name}.checks.checks")
        hooks.task_context.add(f"{self.name}.issues.quote_issues")
        hooks.task_finishing.add(f"{self.name}.finishing.plan_pull_request")
        hooks.ended_pull_requests.add(f"{self.name}.endings.ended_pull_request")
        hooks.proposed_changes.add(f"{self.name}.proposals.proposed_change")
        hooks.status_fields.add(f"{self.name}.queries.pull_requests.STATUS_FIELD")
        hooks.page_urls.add(f"{self.name}.urls.urlpatterns")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
        hooks.settings_cards.add("forges/settings_card.html")
        hooks.task_request.add("forges/quoted.html")
        hooks.task_ready.add("forges/pull_request.html")
