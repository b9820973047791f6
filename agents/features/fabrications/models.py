"""Tools that agents and people make, kept for the team."""

import json
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse

from agents.features.fabrications.definitions import Definition
from agents.models.fields import JSONText


class Fabrication(models.Model):
    """A named tool in one repository. Its versions change status only under a lock."""

    repository = models.ForeignKey("Repository", models.PROTECT, related_name="fabrications")
    name = models.CharField(max_length=64)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "agents"
        ordering = ["name", "id"]
        constraints = [
            models.UniqueConstraint(fields=["repository", "name"], name="one_fabrication_per_name")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("fabrication", args=[self.pk])


class FabricationVersion(models.Model):
    """A proved version of a tool. Once stored, only its last three fields change."""

    class Status(models.TextChoices):
        PROPOSED = "proposed"
        APPROVED = "approved"
        REJECTED = "rejected"
        RETIRED = "retired"
        SUPERSEDED = "superseded"

    class Origin(models.TextChoices):
        FORGED = "forged"
        WRITTEN = "written"
        IMPORTED = "imported"

    fabrication = models.ForeignKey(Fabrication, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=64)
    description = models.TextField()
    # As text, since a database's JSON may reorder keys and rewrite numbers.
    schema = models.TextField()
    source = models.TextField()
    tests = models.TextField()
    digest = models.CharField(max_length=64)
    proof = JSONText(help_text="Each run of the tests, and the tree that they ran on.")

    origin = models.CharField(max_length=10, choices=Origin)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        related_name="+",
        help_text="Who wrote or imported it, or submitted its task.",
    )
    task = models.ForeignKey(
        "Task", models.PROTECT, null=True, blank=True, related_name="forged_versions"
    )
    model = models.CharField(max_length=200, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    approval = models.OneToOneField("Approval", models.PROTECT, related_name="tool_version")
    status = models.CharField(max_length=12, choices=Status, default=Status.PROPOSED, db_index=True)
    all_repositories = models.BooleanField(default=False)
    is_dismissed = models.BooleanField(default=False, help_text="Its author saw its rejection.")

    class Meta:
        app_label = "agents"
        ordering = ["-id"]
        verbose_name = "fabrication to review"
        verbose_name_plural = "fabrications to review"
        constraints = [
            models.UniqueConstraint(
                fields=["fabrication", "number"], name="one_version_per_number"
            ),
            models.UniqueConstraint(
                fields=["fabrication", "all_repositories"],
                condition=models.Q(status="approved"),
                name="one_approved_version_per_reach",
            ),
            models.UniqueConstraint(
                fields=["name"],
                condition=models.Q(status="approved", all_repositories=True),
                name="one_tool_of_a_name_for_all",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name}, version {self.number}"

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError("A version never changes: propose a new one.")
        super().save(**options)

    def get_absolute_url(self) -> str:
        return reverse("fabrication_version", args=[self.fabrication_id, self.number])

    @property
    def is_withdrawn(self) -> bool:
        return self.status in WITHDRAWN

    @property
    def parameters(self) -> dict[str, Any]:
        return json.loads(self.schema)

    @property
    def definition(self) -> Definition:
        return Definition(self.name, self.description, self.parameters, self.source, self.tests)


# A version in one of these states runs nowhere, not even in the task that built it.
WITHDRAWN = (FabricationVersion.Status.REJECTED, FabricationVersion.Status.RETIRED)


class FabricationUse(models.Model):
    """One call of a version by an agent. A call that never reaches `run` is not recorded."""

    version = models.ForeignKey(FabricationVersion, models.CASCADE, related_name="uses")
    task = models.ForeignKey("Task", models.CASCADE, related_name="+")
    failure = models.TextField(blank=True, help_text="Empty if it worked.")
    is_excused = models.BooleanField(default=False, help_text="It counts towards no suspension.")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "agents"

    def __str__(self) -> str:
        return f"Use {self.pk} by task #{self.task_id}"


class Suspension(models.Model):
    """A version's suspension in one repository. A shared tool may still work in the others."""

    version = models.ForeignKey(FabricationVersion, models.CASCADE, related_name="suspensions")
    repository = models.ForeignKey("Repository", models.CASCADE, related_name="+")
    last_failure = models.TextField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "agents"
        constraints = [
            models.UniqueConstraint(fields=["version", "repository"], name="one_suspension_each")
        ]

    def __str__(self) -> str:
        return f"{self.version} in {self.repository}"


class ToolJob(models.Model):
    """What a task is to prove or try. One that is to build a tool needs only its own text."""

    task = models.OneToOneField("Task", models.CASCADE, related_name="tool_job")
    definitions = models.TextField(default="[]", help_text="To prove, as JSON.")
    origin = models.CharField(max_length=10, choices=FabricationVersion.Origin, blank=True)
    version = models.ForeignKey(
        FabricationVersion, models.CASCADE, null=True, blank=True, related_name="trials"
    )
    arguments = models.TextField(default="{}", help_text="To try the version on, as JSON.")
    is_dismissed = models.BooleanField(default=False, help_text="Its failure is no longer shown.")

    class Meta:
        app_label = "agents"
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"The job of task #{self.task_id}"

    @property
    def to_prove(self) -> list[Definition]:
        return [Definition(**fields) for fields in json.loads(self.definitions)]
