from django.db import models


class ModelCall(models.Model):
    """What one call to a model cost."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="calls")

    def __str__(self) -> str:
        return f"Call {self.pk}"
