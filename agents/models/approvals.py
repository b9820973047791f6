from operator import attrgetter
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from agents import hooks
from agents.flow.commits.identity import approval_digest, with_trailers
from agents.models.fields import JSONText
from agents.models.markings import Marking, given_up, summary_of
from agents.text.cleaning import headline

if TYPE_CHECKING:
    from agents.models import Repository, Task


class CommandRun(models.Model):
    """What a command did on a fresh export of a tree. Checks compare these."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="command_runs")
    recipe = models.CharField(
        max_length=64, db_index=True, help_text="A digest of tree, command and surroundings."
    )
    occasion = models.CharField(max_length=40, blank=True, help_text="Empty for a baseline.")
    exit_code = models.IntegerField()
    timed_out = models.BooleanField(default=False)
    output = models.TextField(blank=True)
    results = JSONText(default=dict)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Run {self.pk} of task #{self.task_id}: exit code {self.exit_code}"


class Check(models.Model):
    """One piece of evidence about one tree: a command's exit code, or a model's verdict."""

    class Kind(models.TextChoices):
        LINT = "lint"
        BUILD = "build"
        PRE_COMMIT = "pre_commit", "Pre-commit"
        COMMIT_MESSAGE = "commit_message", "Commit message"
        VERIFY = "verify"
        TEST = "test", "Tests"
        PROOF = "proof", "New tests on the old code"
        PEER_REVIEW = "peer_review", "Peer review"
        PLANNER_REVIEW = "planner_review", "Planner review"
        TESTER_REVIEW = "tester_review", "Tester review"
        BRANCH_REVIEW = "branch_review", "Review"

    class Outcome(models.TextChoices):
        PASSED = "passed"
        FAILED = "failed"
        FAILED_BEFORE = "failed_before", "Failed, as it did before the change"
        FLAKY = "flaky", "Failed, then passed when run again"
        INCONCLUSIVE = "inconclusive"

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="checks")
    tree = models.CharField(max_length=64)
    kind = models.CharField(max_length=20, choices=Kind)
    outcome = models.CharField(max_length=20, choices=Outcome)
    command = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True, blank=True)
    finding = models.TextField(blank=True, help_text="What the run shows, in a sentence.")
    comparison = JSONText(default=dict, help_text="Tests by how they differ from before.")
    doubts = JSONText(default=dict, help_text="The triggers that it raises, with reasons.")
    model = models.CharField(max_length=200, blank=True)
    output = models.TextField(blank=True, help_text="The command's output or the model's comments.")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}: {self.get_outcome_display()}"

    def as_data(self) -> dict[str, Any]:
        """The check as plain data, without its output, which can be long."""
        names = ("kind", "outcome", "finding", "comparison", "command", "exit_code", "model")
        return {name: getattr(self, name) for name in names}


_PLACES: dict[str, int] = {
    Check.Kind.PEER_REVIEW: 1,
    Check.Kind.PLANNER_REVIEW: 2,
    Check.Kind.TEST: 3,
    Check.Kind.PROOF: 4,
    Check.Kind.TESTER_REVIEW: 5,
    Check.Kind.BRANCH_REVIEW: 6,
}


class Approval(models.Model):
    """What a person is asked to allow. What it shows is fixed, unless its decider edits a plan."""

    class Type(models.TextChoices):
        COMMIT = "commit"
        PLAN = "plan"
        SETUP = "setup", "Set-up"
        FABRICATION = "fabrication"
        REVIEW = "review"  # The report on a reviewed branch. It allows nothing, and nobody decides.

    class State(models.TextChoices):
        PENDING = "pending"
        # These two lie above the lowest change of a stack, so their parent is provisional.
        STACKED = "stacked"
        APPROVED_AHEAD = "approved_ahead", "Approved ahead"
        APPROVED = "approved"
        CHANGES_REQUESTED = "changes_requested", "Changes requested"
        REJECTED = "rejected"
        STALE = "stale"
        REPORTED = "reported"

    UNDECIDED = (State.PENDING, State.STACKED)
    SUPERSEDED = (State.CHANGES_REQUESTED, State.REJECTED, State.STALE)

    # The task that waits for it. None for a feature's kind of approval, which therefore no
    # task's stop, rewind or gate ever meets.
    task = models.ForeignKey(
        "Task", null=True, blank=True, on_delete=models.PROTECT, related_name="approvals"
    )
    type = models.CharField(max_length=20, choices=Type)
    item = models.PositiveIntegerField(
        null=True, blank=True, help_text="A commit's place in the plan, from 0. The docs come last."
    )
    title = models.CharField(max_length=200)
    summary = models.TextField()
    acceptance = models.TextField(blank=True)
    changes = JSONText(default=list, help_text="Per file: path, status and line counts.")
    diff = models.TextField(blank=True)
    triggers = JSONText(default=list)
    checks = models.ManyToManyField(Check, related_name="+")
    left_out = JSONText(default=list, help_text="The roles that the quick route went without.")
    marking = models.ForeignKey(
        Marking, null=True, blank=True, on_delete=models.SET_NULL, related_name="approvals"
    )
    effort = JSONText(default=dict, help_text="The author's model, attempts and cost.")
    proof_images = JSONText(default=list, help_text="The coder's own claim, and no evidence.")

    branch = models.CharField(max_length=200, blank=True)
    parent = models.CharField(max_length=64, blank=True)
    merged = models.CharField(max_length=64, blank=True, help_text="A merge's second parent.")
    tree = models.CharField(max_length=64, blank=True)
    message = models.TextField(blank=True)
    digest = models.CharField(max_length=64, blank=True)
    author_name = models.CharField(max_length=320, blank=True)
    author_email = models.CharField(max_length=320, blank=True)
    push_url = models.TextField(blank=True, help_text="Empty if the commit will not be pushed.")
    created = models.DateTimeField(auto_now_add=True)

    state = models.CharField(max_length=20, choices=State, default=State.PENDING, db_index=True)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    decider_name = models.CharField(max_length=150, blank=True, help_text="As it was then.")
    decided_at = models.DateTimeField(null=True, blank=True)
    comment = models.TextField(blank=True)
    edited_tree = models.CharField(max_length=64, blank=True, help_text="After a person's edit.")

    signed_commit = models.CharField(
        max_length=64, blank=True, help_text="Stored before it lands, so that a retry reuses it."
    )
    commit = models.CharField(max_length=64, blank=True)
    pushed_to = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["commit"], name="approvals_by_commit")]
        constraints = [
            models.UniqueConstraint(
                fields=["task", "type"],
                condition=models.Q(state="pending"),
                name="one_pending_approval_per_task_and_type",
            ),
            models.CheckConstraint(
                condition=models.Q(type="fabrication", task=None)
                | (~models.Q(type="fabrication") & models.Q(task__isnull=False)),
                name="only_a_fabrication_blocks_no_task",
            ),
            models.CheckConstraint(
                condition=~models.Q(type="review") | models.Q(state="reported", commit=""),
                name="a_review_is_never_approved",
            ),
        ]

    def __str__(self) -> str:
        return f"Task #{self.task_id}: {headline(self.title)}" if self.task_id else self.title

    @property
    def kind(self) -> hooks.ApprovalKind | None:
        """The feature's description of its type. None for an approval at a task's gate."""
        if self.task_id:
            return None
        return next((kind for kind in hooks.approval_kinds if kind.name == self.type), None)

    @property
    def subject(self) -> Any:
        """The feature's record that an approval with a `kind` is about."""
        assert self.kind, "An approval at a task's gate has no subject."
        return getattr(self, self.kind.subject)

    @property
    def gated_task(self) -> "Task":
        assert self.task, "No task waits for this approval."
        return self.task

    @property
    def source_task(self) -> "Task | None":
        """The task that the approval came from, whether or not that task waits for it."""
        return self.subject.task if self.kind else self.task

    @property
    def repository(self) -> "Repository":
        if kind := self.kind:
            return attrgetter(kind.repository.replace("__", "."))(self.subject)
        return self.gated_task.repository

    @property
    def evidence(self) -> list[Check]:
        """Its checks. Those that ran at once are in a fixed order, whichever ended first."""
        return sorted(self.checks.all(), key=lambda check: _PLACES.get(check.kind, 0))

    @property
    def is_undecided(self) -> bool:
        return self.state in self.UNDECIDED

    @property
    def hunks(self) -> list[dict[str, Any]]:
        """Each hunk of non-test code, with whether a test checks it."""
        hunks = self.marking.hunks if self.marking else []
        if self.state in self.SUPERSEDED:
            return given_up(hunks, "The change was sent back, rejected or replaced first.")
        return hunks

    @property
    def hunk_summary(self) -> str:
        return summary_of(self.hunks)

    @property
    def left_out_note(self) -> str:
        """Which roles had no part in the change, as a sentence. Empty on the full route."""
        if not self.left_out:
            return ""
        *others, last = self.left_out
        return f"Quick route: no {', '.join(others)} or {last} took part."

    @property
    def decision_text(self) -> str:
        """What its decider said: the comment, and then their comments on lines."""
        on_lines = self.line_comments.filter(author=self.decided_by)
        return "\n\n".join(filter(None, [self.comment, *(each.in_context for each in on_lines)]))

    @property
    def files(self) -> list[str]:
        """Every path that the change touches, including both names of a renamed file."""
        names = ((change.get("old_path"), change["path"]) for change in self.changes)
        return [path for both in names for path in both if path]

    @property
    def destination(self) -> str:
        """What approving does, as a sentence."""
        if self.type == self.Type.REVIEW:
            return "This is a review: nothing is approved, committed or pushed."
        if self.type == self.Type.PLAN:
            return "Approving starts the work. Each commit will still wait for approval."
        if self.type == self.Type.SETUP and self.branch:
            return "Approving lets these files steer the checks, and installs with network access."
        if self.type == self.Type.SETUP:
            return "Approving installs this with network access. Nothing is committed yet."
        if kind := self.kind:
            return kind.destination(self.subject)
        landing = f"Commits {'a merge ' if self.merged else ''}to {self.branch}"
        if not self.repository.url:
            landing += f" in {self.repository.path}"
        elif not self.push_url:
            landing += " in Daedalus's own copy"
        if self.push_url:
            return f"{landing} and pushes it to {self.push_url}."
        return f"{landing}. Nothing is pushed."

    @property
    def signed_message(self) -> str:
        return with_trailers(
            self.message, task_id=self.gated_task.pk, approver=self.decider_name, digest=self.digest
        )

    def close(self, user: User, state: "Approval.State", comment: str) -> bool:
        """Store a decision. Of two at once, the second finds nothing to update, and gets False."""
        decided = Approval.objects.filter(pk=self.pk, state__in=self.UNDECIDED).update(
            state=state,
            decided_by=user,
            decider_name=user.username,
            decided_at=timezone.now(),
            comment=comment,
        )
        return bool(decided)

    def expected_digest(self) -> str:
        return approval_digest(
            repository=self.repository.key.hex,
            branch=self.branch,
            parent=self.parent,
            merged=self.merged,
            tree=self.tree,
            message=self.message,
            left_out=self.left_out,
        )
