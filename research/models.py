from pathlib import PurePath

from django.conf import settings
from django.db import models
from django.urls import reverse

from agents.adapters.outside.programs import BUILT_IN
from agents.flow.config import CODER_ROLES
from agents.flow.table import ROUTE_CHOICES, RouteName
from agents.models import Repository, Task
from agents.models.fields import JSONText
from agents.models.tasks import SharedBudget


class Evaluation(models.Model):
    """One run: one configuration on one suite. Only its budget and its pace can change."""

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"

    class Patches(models.TextChoices):
        AGENT = "agent", "The agents' patches"
        GOLD = "gold", "The reference patches"
        EMPTY = "empty", "No patches"

    suite = models.TextField(help_text="An absolute path, or a name on the hub.")
    name = models.CharField(max_length=100, help_text="That of its configuration.")
    patches = models.CharField(max_length=10, choices=Patches, default=Patches.AGENT)
    role_models = JSONText(default=dict)
    role_agents = JSONText(default=dict)  # Only the coders that are outside agents.
    route = models.CharField(max_length=10, choices=ROUTE_CHOICES, default=RouteName.FULL.value)
    switched_off = JSONText(default=list)
    max_iterations = models.PositiveIntegerField(default=1)
    instance_max_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    instance_max_cost_usd = models.FloatField(null=True, blank=True)
    digest = models.CharField(max_length=64, db_index=True, help_text="Of its rows and settings.")
    has_unknown_sources = models.BooleanField(
        default=True, help_text="Some instance comes from a repository that is not in Daedalus."
    )

    budget = models.OneToOneField(SharedBudget, on_delete=models.PROTECT, related_name="+")
    parallel = models.PositiveIntegerField(default=1, help_text="Instances in flight at once.")
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING, db_index=True)
    pause_reason = models.TextField(blank=True)
    is_reported = models.BooleanField(default=False, help_text="A command has printed its end.")
    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    created = models.DateTimeField(auto_now_add=True)
    last_start = models.DateTimeField(auto_now_add=True, help_text="Runs take turns by it.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Run {self.pk}: {self.name}"

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @property
    def suite_name(self) -> str:
        path = PurePath(self.suite)
        return path.name if path.is_absolute() and path.suffix else "/".join(path.parts[-2:])

    @property
    def uses_agents(self) -> bool:
        return self.patches == self.Patches.AGENT

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys(self.role_models.values()))

    @property
    def agents(self) -> dict[str, str]:
        """Each coder's agent. Empty if no coder works in the run."""
        return dict.fromkeys(CODER_ROLES, BUILT_IN) | self.role_agents if self.uses_agents else {}

    @property
    def agent_names(self) -> str:
        """The coders' agents, as a report's one word for them: `codex`, or `codex+builtin`."""
        return "+".join(dict.fromkeys(self.agents.values()))


class Result(models.Model):
    """What became of one row of the suite in one run."""

    class Status(models.TextChoices):
        NOT_RUN = "not_run", "Not run"
        UNDER_WAY = "under_way", "Under way"
        RESOLVED = "resolved"
        UNRESOLVED = "unresolved"
        ERROR = "error"

    SCORED = (Status.RESOLVED, Status.UNRESOLVED)
    OPEN = (Status.NOT_RUN, Status.UNDER_WAY)

    run = models.ForeignKey(Evaluation, on_delete=models.CASCADE, related_name="results")
    row = models.PositiveIntegerField()
    instance_id = models.TextField(blank=True)
    title = models.TextField(blank=True, help_text="The first line of its problem statement.")
    key = models.CharField(
        max_length=64, blank=True, help_text="Equal for the same problem. Empty for a bad row."
    )
    source = models.ForeignKey(Repository, null=True, on_delete=models.PROTECT, related_name="+")
    task = models.OneToOneField(Task, null=True, on_delete=models.PROTECT, related_name="result")
    status = models.CharField(max_length=10, choices=Status, default=Status.NOT_RUN, db_index=True)
    has_files = models.BooleanField(default=False, db_index=True)
    finished = models.DateTimeField(null=True, blank=True)
    reason = models.TextField(blank=True, help_text="What the tests showed, or the error.")
    cut_short = models.TextField(blank=True, help_text="What ended the agents' work early.")
    has_patch = models.BooleanField(default=False)
    # The large ones come last, so that SQLite need not read through them.
    patch = models.TextField(blank=True)
    instance = JSONText(default=dict, help_text="With the hidden tests: never shown.")

    class Meta:
        ordering = ["run", "row"]
        constraints = [models.UniqueConstraint(fields=["run", "row"], name="one_result_per_row")]
        indexes = [models.Index(fields=["run", "finished"])]

    def __str__(self) -> str:
        return self.instance_id or f"Row {self.row}"


class Suite(models.Model):
    """A suite that workers mine from a repository's history, for a person on the pages."""

    class State(models.TextChoices):
        MINING = "mining"
        STOPPED = "stopped"
        FAILED = "failed"
        FINISHED = "finished"

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="+")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    limit = models.PositiveIntegerField(help_text="Mining ends with this many instances.")
    commits = models.PositiveIntegerField(help_text="How far back to look.")
    setup_command = models.TextField(blank=True)
    test_command = models.TextField(blank=True)

    state = models.CharField(max_length=10, choices=State, default=State.MINING, db_index=True)
    epoch = models.PositiveIntegerField(default=0, help_text="Raised to overtake its worker.")
    tip = models.CharField(max_length=64, blank=True, help_text="The newest commit to look at.")
    activity = models.TextField(blank=True, help_text="What its worker is doing.")
    error = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)
    last_turn = models.DateTimeField(auto_now_add=True, help_text="Suites take turns by it.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Suite {self.pk} of {self.repository.name}"

    def get_absolute_url(self) -> str:
        return reverse("suite", args=[self.pk])

    @property
    def instances(self) -> models.QuerySet["MinedCommit"]:
        return self.searched.filter(dropped="")


class MinedCommit(models.Model):
    """A commit that mining has looked at. It became an instance, or was dropped."""

    suite = models.ForeignKey(Suite, on_delete=models.CASCADE, related_name="searched")
    commit = models.CharField(max_length=64)
    title = models.TextField(blank=True)
    was_tried = models.BooleanField(default=False, help_text="It got as far as the sandbox.")
    dropped = models.TextField(blank=True, help_text="Why, in the same words for all such commits.")
    finding = models.TextField(blank=True, help_text="What its tests showed.")
    statement = models.TextField(blank=True)
    instance = JSONText(default=dict, help_text="With the hidden tests: never shown.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["suite", "commit"], name="mined_once")]

    def __str__(self) -> str:
        return self.title or self.commit[:12]
