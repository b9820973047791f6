from django.apps import AppConfig

from agents import hooks
from agents.flow.table import StepName


class ResearchConfig(AppConfig):
    name = "research"

    def ready(self) -> None:
        hooks.step_functions[StepName.RESEARCH] = "research.answers.step.research"
        hooks.step_functions[StepName.PREPARE] = "research.evaluations.steps.prepare"
        hooks.step_functions[StepName.SCORE] = "research.evaluations.steps.score_patch"
        hooks.periodic_jobs.add("research.evaluations.scheduling.tend_runs")
        hooks.background_jobs.add("research.mining.jobs.MINING")
        hooks.after_step.add("research.evaluations.scheduling.after_step")
        hooks.after_deactivation.add("research.evaluations.actions.stop_runs_of")
        hooks.navigation.add("evaluations/navigation.html", position=20)
        hooks.navigation.add("export/navigation.html", position=35)
        hooks.task_panel.add("answers/panel.html")
