"""The admin has one list for each model, so each review queue needs a model of its own."""

from agents.models.approvals import Approval
from agents.models.tasks import Task


class CommitReview(Approval):
    class Meta:
        proxy = True
        verbose_name = "commit to review"
        verbose_name_plural = "commits to review"


class PlanReview(Approval):
    class Meta:
        proxy = True
        verbose_name = "plan to review"
        verbose_name_plural = "plans to review"


class Question(Task):
    class Meta:
        proxy = True
        verbose_name = "question to answer"
        verbose_name_plural = "questions to answer"
