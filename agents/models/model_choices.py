from django.db import models


class ModelChoices(models.Model):
    """A model for all roles, and one for each role that differs. An empty field is inherited."""

    model = models.CharField(
        max_length=200,
        blank=True,
        help_text="gpt-…, claude-…, ollama:NAME, or any litellm name such as openai/NAME.",
    )
    planner_model = models.CharField(max_length=200, blank=True)
    coder_1_model = models.CharField(max_length=200, blank=True)
    coder_2_model = models.CharField(max_length=200, blank=True)
    tester_model = models.CharField(max_length=200, blank=True)
    documenter_model = models.CharField(max_length=200, blank=True)
    router_model = models.CharField(max_length=200, blank=True)

    class Meta:
        abstract = True

    def model_of(self, role: str) -> str:
        return getattr(self, f"{role}_model")
