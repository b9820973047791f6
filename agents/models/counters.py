"""Running totals for the metrics. They refer to no task, so nothing done to one lowers them.

A total is the sum of the rows with its key: see engine.history.counters. All amounts are whole
numbers, because floats added in another order can come out lower, which reads as a restart.
"""

from django.db import models


class StepTally(models.Model):
    """The finished steps of one name that fell into one bucket of the histogram."""

    BOUNDS_MS = (100, 250, 1000, 2500, 10_000, 30_000, 60_000, 120_000, 300_000, 900_000, 3_600_000)

    step = models.CharField(max_length=30)
    bound_ms = models.PositiveBigIntegerField(null=True, help_text="Empty above the last bound.")
    count = models.PositiveBigIntegerField()
    milliseconds = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"{self.count} steps named {self.step}"


class UsageTally(models.Model):
    """The calls to one model."""

    NANOS_PER_USD = 10**9

    model = models.TextField()
    calls = models.PositiveBigIntegerField()
    unpriced_calls = models.PositiveBigIntegerField()
    prompt_tokens = models.PositiveBigIntegerField()
    cached_tokens = models.PositiveBigIntegerField(help_text="Part of the prompt's.")
    completion_tokens = models.PositiveBigIntegerField()
    nano_usd = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"{self.calls} calls to {self.model}"
