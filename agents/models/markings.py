"""Which hunks of a change its tests check. `agents/flow/evidence/hunks` finds that out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from django.db import models

from agents.models.fields import JSONText


class HunkVerdict(models.TextChoices):
    CHECKED = "checked"
    UNCHECKED = "unchecked"
    NOT_TRIED = "not_tried", "Not tried"
    PENDING = "pending"


class Marking(models.Model):
    """The marks of one tree's hunks, against one parent and by one test command.

    A background job works on it for as long as an approval that still counts names it.
    """

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="markings")
    parent_tree = models.CharField(max_length=64)
    tree = models.CharField(max_length=64)
    command = models.TextField(blank=True)
    cursor = JSONText(default=dict, help_text="The task's, when the change was tested.")
    hunks = JSONText(default=list, help_text="Each hunk's place and verdict, as the API gives it.")
    runs = JSONText(default=list, help_text="What the tests did so far, so that none is repeated.")
    seconds = models.FloatField(default=0, help_text="Spent so far, of the repository's limit.")
    is_done = models.BooleanField(default=False)

    # The lease of the process that works on it.
    attempt = models.PositiveIntegerField(default=0)
    owner = models.TextField(blank=True)
    lease_expires = models.DateTimeField(null=True, blank=True)
    crashes = models.PositiveIntegerField(default=0, help_text="Since its last finished run.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Hunks of {self.tree[:12]} in task #{self.task_id}"


def given_up(hunks: Iterable[Mapping[str, Any]], reason: str) -> list[dict[str, Any]]:
    """The hunks, with those that are pending marked as not tried."""
    ending = {"verdict": HunkVerdict.NOT_TRIED.value, "reason": reason}
    return [
        {**hunk, **(ending if hunk["verdict"] == HunkVerdict.PENDING else {})} for hunk in hunks
    ]


def count_verdicts(hunks: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    counts = Counter(hunk["verdict"] for hunk in hunks)
    return {verdict: counts[verdict] for verdict in HunkVerdict.values}


def summary_of(hunks: Iterable[Mapping[str, Any]]) -> str:
    """Such as "Hunks of code: 3 checked by a test, 1 unchecked." Empty if there are none."""
    words = {HunkVerdict.CHECKED.value: "checked by a test"}
    figures = [
        f"{count:,} {words.get(verdict, verdict.replace('_', ' '))}"
        for verdict, count in count_verdicts(hunks).items()
        if count
    ]
    return f"Hunks of code: {', '.join(figures)}." if figures else ""


def place_of(hunk: Mapping[str, Any]) -> str:
    """Such as "calc.py:4-9"."""
    if not hunk["start"]:
        return f"{hunk['path']} (deleted)"
    lines = "-".join(map(str, dict.fromkeys((hunk["start"], hunk["end"]))))
    return f"{hunk['path']}:{lines}{' (removed lines)' if hunk['is_removal'] else ''}"
