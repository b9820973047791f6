"""What came of a complete task, where "Complete" alone would mislead."""

from django.db import models


class Verdict(models.TextChoices):
    """A step gives one with `Completed`. It then labels and colours the task everywhere."""

    PASSED = "passed", "Review passed"
    UNTESTED = "untested", "Not fully tested"
    REWORK = "rework", "Rework asked for"
    RED = "red", "A check is red"
    UNPROVED = "unproved", "Not proved"
    NO_TOOL = "no_tool", "No tool made"
    BROKEN = "broken", "The tool failed"
    RESOLVED = "resolved", "Resolved"
    UNRESOLVED = "unresolved", "Unresolved"
    REFUSED = "refused", "Refused"

    @property
    def tone(self) -> str:
        """The name of its colour in the style sheet. Only what worked is green."""
        if self in (Verdict.PASSED, Verdict.RESOLVED):
            return "good"
        return "waiting" if self in (Verdict.UNTESTED, Verdict.NO_TOOL) else "bad"


REVIEW_VERDICTS = (Verdict.PASSED, Verdict.UNTESTED, Verdict.REWORK, Verdict.RED)
