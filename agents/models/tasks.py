import math
from hashlib import sha256
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse

from agents.adapters.workspace.pull_refs import ref_name
from agents.flow.cursor import Cursor
from agents.flow.table import (
    HALTED,
    ROUTE_CHOICES,
    RUNNING,
    WAITING,
    Intent,
    Phase,
    RouteName,
    StepName,
)
from agents.models.budgets import DEFAULT_LIMITS, Budget, Unit
from agents.models.fields import JSONText
from agents.models.usage import Totals
from agents.models.verdicts import REVIEW_VERDICTS, Verdict
from agents.text.cleaning import headline


class SharedBudget(models.Model):
    """What several tasks may spend together. An empty field is no limit."""

    max_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    max_cost_usd = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return " and ".join(str(Budget(*limit, 0)) for limit in self.limits.items()) or "No limit"

    @property
    def limits(self) -> dict[Unit, float]:
        limits = {Unit.TOKENS: self.max_tokens, Unit.USD: self.max_cost_usd}
        return {unit: limit for unit, limit in limits.items() if limit is not None}


class Task(models.Model):
    """A request and the state of the work on it. Change it only under `locked_task`."""

    repository = models.ForeignKey("Repository", on_delete=models.PROTECT, related_name="tasks")
    submitter = models.ForeignKey(
        settings.AUTH_USER_MODEL, on_delete=models.PROTECT, related_name="tasks"
    )
    text = models.TextField()
    issue_title = models.CharField(max_length=200, blank=True, help_text="Untrusted: only shown.")
    intent = models.CharField(
        max_length=10, blank=True, choices=[(i.value, i.value.capitalize()) for i in Intent]
    )
    idempotency_key = models.CharField(max_length=255, blank=True)
    approve_plan = models.BooleanField(default=False)
    first_route = models.CharField(
        max_length=10, choices=ROUTE_CHOICES, default=RouteName.FULL.value
    )
    is_demo = models.BooleanField(default=False)
    model = models.CharField(max_length=200, blank=True, help_text="Set by a fork, for all roles.")
    agent = models.CharField(
        max_length=1000, blank=True, help_text="For both coders. Empty follows the settings."
    )
    forked_from = models.ForeignKey(
        "self", null=True, blank=True, on_delete=models.PROTECT, related_name="forks"
    )
    follow_up_of = models.ForeignKey(
        "self",
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="follow_ups",
        help_text="The first task of its thread.",
    )

    base = models.CharField(
        max_length=200, blank=True, help_text="The branch, tag or commit that was asked for."
    )
    base_branch = models.CharField(
        max_length=200, blank=True, help_text="The branch that its work is meant to be merged into."
    )
    continues_branch = models.CharField(
        max_length=200, blank=True, help_text="A follow-up starts from its tip, and commits on it."
    )
    is_update = models.BooleanField(default=False, help_text="It only merges its base branch.")
    wants_update = models.BooleanField(default=False, help_text="Until that merge can begin.")
    base_state = JSONText(default=dict, blank=True)  # See agents.actions.bases.

    reviewed_ref = models.CharField(
        max_length=250, blank=True, help_text="What it reviews, or addresses the findings on."
    )
    reviewed_commit = models.CharField(max_length=64, blank=True)
    verdict = models.CharField(max_length=10, choices=Verdict, blank=True)  # Only while complete.

    phase = models.CharField(
        max_length=30,
        default=Phase.QUEUED.value,
        choices=[(p.value, p.value.replace("_", " ").capitalize()) for p in Phase],
    )
    question = models.TextField(blank=True)
    # Empty for an agent's question. Resuming picks the first: see agents.flow.questions.
    choices = JSONText(default=list, blank=True)
    question_seq = models.PositiveIntegerField(default=0)  # Its line of the timeline.
    answer = models.TextField(blank=True)
    error = models.TextField(blank=True)
    remedy = models.CharField(max_length=20, blank=True)  # An agents.faults.Remedy.

    # Raised whenever a person interrupts, which voids every write of the step then running.
    epoch = models.PositiveIntegerField(default=0)
    head = models.ForeignKey(
        "Entry", null=True, blank=True, on_delete=models.SET_NULL, related_name="+"
    )
    stored_cursor = JSONText()
    snapshot = models.CharField(max_length=100, blank=True)
    snapshot_tree = models.CharField(max_length=64, blank=True)
    last_seq = models.PositiveIntegerField(default=0)

    # Copies of what the cursor says, for queries.
    plan = models.ForeignKey(
        "Plan", null=True, blank=True, on_delete=models.SET_NULL, related_name="+"
    )
    branch = models.CharField(max_length=200, blank=True)

    base_commit = models.CharField(max_length=64, blank=True)
    config = JSONText(default=dict, blank=True)
    context = JSONText(default=dict, blank=True)

    model_calls = models.PositiveIntegerField(default=0)
    unpriced_calls = models.PositiveIntegerField(default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)
    prompt_tokens = models.PositiveBigIntegerField(default=0)
    cached_tokens = models.PositiveBigIntegerField(default=0)
    completion_tokens = models.PositiveBigIntegerField(default=0)
    priced_usd = models.FloatField(default=0)
    max_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    max_cost_usd = models.FloatField(null=True, blank=True)
    # A budget's question and what an answer to it grants, and then what answers have granted.
    budget_request = JSONText(default=dict, blank=True)
    granted_tokens = models.PositiveBigIntegerField(default=0)
    granted_usd = models.FloatField(default=0)
    unpriced_allowed = models.BooleanField(default=False)
    # Only in an evaluation: the budget of its run, and how long workers spent on the task.
    shared_budget = models.ForeignKey(
        SharedBudget, null=True, blank=True, on_delete=models.PROTECT, related_name="tasks"
    )
    worked_seconds = models.FloatField(default=0)

    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["phase", "updated"], name="tasks_by_phase"),
            models.Index(fields=["repository", "updated"], name="tasks_by_last_change"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["submitter", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_task_per_idempotency_key",
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("task", args=[self.pk])

    @property
    def cursor(self) -> Cursor:
        return Cursor.load(self.stored_cursor)

    @property
    def route(self) -> RouteName:
        """The route that it is on. A quick task becomes a full one if the planner takes over."""
        return RouteName.QUICK if self.stored_cursor.get("is_quick") else RouteName.FULL

    @property
    def thread_id(self) -> int:
        return self.follow_up_of_id or self.pk

    @property
    def workspace_directory(self) -> Path:
        # The key keeps apart installations that share a workspace folder.
        name = f"{self.repository.key.hex[:8]}-{self.pk}"
        return settings.DAEDALUS_WORKSPACE_DIR / "tasks" / name

    @property
    def side_run_lock(self) -> Path:
        """Held while tests run beside the task's other work."""
        return self.workspace_directory / "baseline.lock"

    @property
    def title(self) -> str:
        """A headline for people. Agents get `text`, which holds only the submitter's own words."""
        asked = headline(self.text)
        return headline(f"{asked}: {self.issue_title}", 140) if self.issue_title else asked

    @property
    def question_key(self) -> str:
        """A key that tells the task's question from a later one, even one with the same words."""
        # Release 0.1.0 stored no line, and its messages in Telegram still take replies.
        place = f"{self.pk}:{self.question_seq}" if self.question_seq else self.head_id
        return sha256(f"{place}:{self.question}".encode()).hexdigest()[:16]

    def asks(self, key: str | None) -> bool:
        """Whether the task waits on the question with that key. None means any, and "" none."""
        # A question stays open while a change below the asking work is committed.
        is_open = self.phase == Phase.WAITING_FOR_INPUT or (bool(self.question) and self.is_running)
        return is_open and key in (None, self.question_key)

    @property
    def is_running(self) -> bool:
        return self.phase in RUNNING

    @property
    def is_waiting(self) -> bool:
        return self.phase in WAITING

    @property
    def is_halted(self) -> bool:
        return self.phase in HALTED

    @property
    def is_ready_for_pr(self) -> bool:
        if self.phase != Phase.COMPLETE or self.cursor.last_step != StepName.FINISH:
            return False
        return self.cursor.parent not in ("", self.base_commit)

    @property
    def is_updating(self) -> bool:
        """Whether an update from the base was asked for, and is not yet committed."""
        cursor = self.cursor
        is_due = self.wants_update or (self.is_update and not cursor.parent)
        return is_due or cursor.has_merge

    @property
    def phase_label(self) -> str:
        if verdict := self.final_verdict:
            return verdict.label
        return "Ready for PR" if self.is_ready_for_pr else self.get_phase_display()

    @property
    def tone(self) -> str:
        """The name of the colour that goes with `phase_label`."""
        if self.is_running or self.is_waiting:
            return "running" if self.is_running else "waiting"
        if verdict := self.final_verdict:
            return verdict.tone
        return {Phase.COMPLETE: "good", Phase.FAILED: "bad"}.get(Phase(self.phase), "idle")

    @property
    def final_verdict(self) -> Verdict | None:
        """A complete task's verdict. One that is rewound has none until it completes again."""
        return Verdict(self.verdict) if self.phase == Phase.COMPLETE and self.verdict else None

    @property
    def review_verdict(self) -> Verdict | None:
        return self.final_verdict if self.verdict in REVIEW_VERDICTS else None

    @property
    def reviewed_name(self) -> str:
        return ref_name(self.reviewed_ref)

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def cost_usd(self) -> float | None:
        """The total cost, or None if any call's price is unknown: a partial sum would mislead."""
        return None if self.unpriced_calls else round(self.priced_usd, 6)

    @property
    def usage_by_work(self) -> list[tuple[str, str, Totals]]:
        return self.calls.all().totals_by_work()

    @property
    def _set_limits(self) -> dict[Unit, float | None]:
        return {
            Unit.TOKENS: self.max_tokens or settings.TASK_MAX_TOKENS,
            Unit.USD: self.max_cost_usd or settings.TASK_MAX_COST_USD,
        }

    @property
    def first_limits(self) -> dict[Unit, float]:
        """The limits before any grant: the task's own, the installation's, or the default."""
        limits = {unit: limit or DEFAULT_LIMITS[unit] for unit, limit in self._set_limits.items()}
        return {unit: limit for unit, limit in limits.items() if limit < math.inf}

    @property
    def budgets(self) -> list[Budget]:
        is_set = self._set_limits
        granted = {Unit.TOKENS: self.granted_tokens, Unit.USD: self.granted_usd}
        tokens = self.total_tokens if is_set[Unit.TOKENS] else self.unpriced_tokens
        spent = {Unit.TOKENS: tokens, Unit.USD: self.priced_usd}
        return [
            Budget(unit, limit + granted[unit], spent[unit], is_default=not is_set[unit])
            for unit, limit in self.first_limits.items()
        ]

    @property
    def budgets_in_use(self) -> list[Budget]:
        """The budgets, less a default one that none of the task's calls has counted towards."""
        return [budget for budget in self.budgets if budget.spent or not budget.is_default]

    def is_budget_question(self, question: str) -> bool:
        return self.budget_request.get("question") == question
