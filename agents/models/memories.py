from django.db import models


class Memory(models.Model):
    """Something learnt about a repository."""

    repository = models.ForeignKey("Repository", on_delete=models.CASCADE, related_name="memories")

    def __str__(self) -> str:
        return f"Memory {self.pk}"
