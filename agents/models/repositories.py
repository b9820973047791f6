import uuid
from pathlib import Path
from typing import Self

from django.conf import settings
from django.db import models

from agents.adapters.context.variables import ECOSYSTEMS
from agents.flow.policy import EVALUATION, ORDINARY, TaskPolicy
from agents.flow.second_person import Policy
from agents.flow.table import ROUTE_CHOICES, RouteName
from agents.models.fields import JSONText
from agents.models.model_profiles import ModelChoices

NO_COMMAND = "none"
_COMMAND_HELP = f'Empty uses the detected command. "{NO_COMMAND}" runs nothing.'


class RepositoryQuerySet(models.QuerySet["Repository"]):
    def real(self) -> Self:
        """Leave out the throw-away clones of evaluations."""
        return self.filter(is_throwaway=False)


class Repository(ModelChoices):
    name = models.CharField(max_length=100, unique=True)
    path = models.CharField(max_length=1000, blank=True, help_text="Empty if it has a URL.")
    url = models.CharField(
        "URL", max_length=1000, blank=True, help_text="Empty for a local repository."
    )
    default_branch = models.CharField(
        max_length=200, blank=True, help_text="Where tasks start. Empty follows its HEAD."
    )
    description = models.TextField(blank=True)
    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    push = models.BooleanField(
        default=True, help_text="Push approved commits to the repository's origin, if it has one."
    )
    open_pull_requests = models.BooleanField(
        default=False, help_text="Open a pull request as soon as a task is ready, with no click."
    )
    review_pull_requests = models.BooleanField(
        default=False,
        help_text="Review the pull requests of linked accounts, on each push.",
    )
    route = models.CharField(
        max_length=10,
        choices=ROUTE_CHOICES,
        default=RouteName.FULL.value,
        help_text="For tasks that choose none. Quick is one coder and one review, with no planner, "
        "tester or documenter. A task whose plan must be approved takes the full route.",
    )
    approve_plans = models.BooleanField(
        default=False, help_text="A person approves each plan before any code is written."
    )
    approve_setup = models.BooleanField(
        default=True,
        help_text="A person allows each change to a manifest before it is installed, with network.",
    )
    work_ahead = models.BooleanField(
        default=True, help_text="Agents go on with the next items while earlier changes wait."
    )
    accept_memories = models.BooleanField(
        default=False, help_text="What a task learns reaches later tasks without a maintainer."
    )
    second_person_always = models.BooleanField(
        "always", default=False, help_text="For every commit and every set-up."
    )
    second_person_triggers = JSONText("on these triggers", default=list, blank=True)
    second_person_paths = models.TextField(
        "on these paths",
        blank=True,
        help_text="One pattern on each line, as in .gitignore: src/auth/ or *.sql.",
    )
    setup_command = models.TextField(blank=True, help_text=_COMMAND_HELP)
    test_command = models.TextField(blank=True, help_text=_COMMAND_HELP)
    lint_command = models.TextField(blank=True, help_text=_COMMAND_HELP)
    build_command = models.TextField(blank=True, help_text=_COMMAND_HELP)
    hunk_check_seconds = models.PositiveIntegerField(
        null=True,
        blank=True,
        help_text="The time for finding which hunks of a change the tests check. "
        "0 switches that off, and empty follows HUNK_CHECK_SECONDS.",
    )
    sandbox_image = models.CharField(
        "Docker image",
        max_length=300,
        blank=True,
        help_text="Empty follows the detected stack. It needs sh, git and the repository's tools.",
    )
    package_mirrors = models.TextField(
        blank=True,
        help_text="One on each line, such as pip=https://mirror.example/simple. "
        f"For {', '.join(ECOSYSTEMS)}.",
    )
    sandbox_variables = models.TextField(
        "variables",
        blank=True,
        help_text="One NAME=value on each line, for every command. Agents see them: no secrets.",
    )
    fetch_hosts = models.TextField(
        "hosts to read from",
        blank=True,
        help_text="One on each line, such as docs.python.org or *.readthedocs.io. "
        "Coders may read their pages with fetch_url.",
    )
    # If not, it is allowed only while repos.yaml admits it or it is TARGET_REPO_PATH.
    is_added = models.BooleanField(default=True, editable=False)
    is_sample = models.BooleanField(default=False, editable=False)
    # A throw-away clone of an evaluation, and the repository whose memories and tools it may use.
    is_throwaway = models.BooleanField(default=False, editable=False)
    copy_of = models.ForeignKey(
        "self", null=True, editable=False, on_delete=models.SET_NULL, related_name="+"
    )
    bases_checked = models.DateTimeField(null=True, editable=False)

    objects = RepositoryQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "repositories"
        constraints = [
            models.UniqueConstraint(fields=["path", "url"], name="one_repository_per_location")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def location(self) -> str:
        return self.url or self.path

    @property
    def policy(self) -> TaskPolicy:
        return EVALUATION if self.is_throwaway else ORDINARY

    @property
    def usual_route(self) -> RouteName:
        return RouteName.FULL if self.approve_plans else RouteName(self.route)

    @property
    def marking_seconds(self) -> int:
        """The time limit for marking one change's hunks. 0 if they are not marked."""
        own = self.hunk_check_seconds
        seconds = settings.HUNK_CHECK_SECONDS if own is None else own
        return seconds if self.policy.marks_hunks else 0

    @property
    def second_person(self) -> Policy:
        return Policy(
            self.second_person_always, self.second_person_triggers, self.second_person_paths
        )

    @property
    def store_directory(self) -> Path:
        """The folder for what exists nowhere else: checkpoints, and trees that await approval."""
        return settings.DAEDALUS_HOME / "stores" / self.key.hex

    @property
    def checkout(self) -> Path:
        """The folder of a repository without a URL. An evaluation's lies in the shared store."""
        return self.store_directory / "throwaway" if self.is_throwaway else Path(self.path)

    @property
    def clone_directory(self) -> Path:
        """The local clone of a repository with a URL. It is only a copy, so it may be deleted."""
        return settings.DAEDALUS_WORKSPACE_DIR / "clones" / self.key.hex

    @property
    def dependencies_directory(self) -> Path:
        return settings.DAEDALUS_WORKSPACE_DIR / "dependencies" / self.key.hex


class Role(models.IntegerChoices):
    """Each role may do all that the ones below it may."""

    NONE = 0
    VIEWER = 1
    DEVELOPER = 2
    MAINTAINER = 3
    ADMIN = 4


class Membership(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="memberships"
    )
    repository = models.ForeignKey(
        Repository,
        null=True,
        blank=True,
        on_delete=models.CASCADE,
        related_name="memberships",
        help_text="Empty sets the user's role in every repository that has no row of its own.",
    )
    # Admins are Django's superusers, everywhere.
    role = models.PositiveSmallIntegerField(choices=Role.choices[:-1], default=Role.DEVELOPER)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "repository"], name="one_role_per_repository"),
            models.UniqueConstraint(
                fields=["user"], condition=models.Q(repository=None), name="one_site_wide_role"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user}: {self.get_role_display()} in {self.repository or 'all repositories'}"
