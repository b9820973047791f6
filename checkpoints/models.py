from django.db import models


class Checkpoint(models.Model):
    """A labelled state of a workspace. The files are in the store, pinned under `snapshot`."""

    label = models.CharField(max_length=200)
    snapshot = models.CharField(max_length=100)
    tree = models.CharField(max_length=64)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.label
