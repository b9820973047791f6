from django.apps import AppConfig

from agents import hooks
from agents.flow.steps.registry import register_step
from agents.flow.table import StepName


class ResearchConfig(AppConfig):
    name = "research"

    def ready(self) -> None:
        register_step(StepName.RESEARCH, "research.answers.step.research")
        register_step(StepName.PREPARE, "research.evaluations.steps.prepare")
        register_step(StepName.SCORE, "research.evaluations.steps.score_patch")
        hooks.periodic_jobs.add("research.evaluations.scheduling.tend_runs")
        hooks.after_step.add("research.evaluations.scheduling.after_step")
        hooks.navigation.add("evaluations/navigation.html", position=20)
