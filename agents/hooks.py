"""What a feature may add to the core. Each does so in the `ready` method of its AppConfig."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from django.utils.module_loading import import_string

if TYPE_CHECKING:
    from django.contrib.auth.models import User
    from django.db.models import Model, QuerySet

    from agents.harness.step_context import StepContext
    from agents.harness.tool_provider import ToolProvider
    from agents.models import Approval, Repository, Task

T = TypeVar("T")


class Hook(Generic[T]):
    """Objects named by their dotted paths, so that each process imports only those that it uses."""

    def __init__(self) -> None:
        self._paths: dict[str, None] = {}

    def add(self, path: str) -> None:
        self._paths[path] = None

    def __iter__(self) -> Iterator[T]:
        return map(import_string, self._paths)


class Slot:
    """A place in a core template, which `{% slot "NAME" %}` fills with the features' templates."""

    def __init__(self) -> None:
        self._positions: dict[str, int] = {}

    def add(self, template: str, position: int = 50) -> None:
        self._positions[template] = position

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._positions, key=self._positions.__getitem__))


# --- Pages and API ---

# URL patterns, served from the site's root.
page_urls: Hook[list[Any]] = Hook()
# URL patterns, such as a SimpleRouter's, served under /api/v1/ in the namespace "api".
api_urls: Hook[list[Any]] = Hook()
# Links at the top of every page, after "Tasks".
navigation = Slot()
# On the task list's page: above the box for a new task.
home_notices = Slot()
# Links among the tabs of the account pages. `here` is the name of the current URL.
account_tabs = Slot()
# On the settings page: cards under its form.
settings_cards = Slot()
# On a task's page: under the request.
task_request = Slot()
# On a task's page: at the end of the panel that holds its review, question or result.
task_panel = Slot()
# On a task's page: in the card which says that its branch is ready.
task_ready = Slot()
# On a task's page: under the plan, after the link to todo.md.
task_plan_links = Slot()


# --- Workers ---


class BackgroundJob(NamedTuple):
    """Work that may be slow, such as calls to another server, so it gets a process of its own."""

    next_due: Callable[[], datetime | None]  # Asked whenever a task changes, and every 30 seconds.
    run: Callable[[Callable[[], bool]], None]  # Does all that is due, while its argument says True.


# Started by each worker pool when it is due.
background_jobs: Hook[BackgroundJob] = Hook()
# The dotted path of each step's function that flow/table.py leaves to a feature, by step name.
step_functions: dict[str, str] = {}
# Called about once a second.
periodic_jobs: Hook[Callable[[], None]] = Hook()
# Called with the task, the name of the step that has ended, and the seconds that it took.
after_step: Hook[Callable[[Any, str, float], None]] = Hook()


# --- Tasks ---


class StatusField(NamedTuple):
    name: str
    value: Callable[[Any], dict[str, Any] | None]  # Given the task.
    serializer: str  # The dotted path of the serializer that describes the value in the schema.
    sentence: Callable[[dict[str, Any]], str]  # The value in words, for "status". May be empty.


class EndedPullRequest(NamedTuple):
    sentence: str  # That it was closed or merged, with its number.
    is_merged: bool
    head: str  # Its last commit, or "" if the forge does not say.


class ProposedChange(NamedTuple):
    """A pull request, as a review needs it."""

    ref: str  # Under which origin keeps its commits.
    commit: str
    branch: str  # Empty if it comes from a fork.
    base_branch: str
    title: str
    description: str


# Given a repository and what a person asked to have reviewed. None if that names no pull request.
proposed_changes: Hook[Callable[["Repository", str], ProposedChange | None]] = Hook()
# Given a task and a branch, asks the forge whether its pull request has ended. May raise Fault.
ended_pull_requests: Hook[Callable[["Task", str], EndedPullRequest | None]] = Hook()
# Called with the locked task, the user, and the id of the choice with which they let it go on.
after_choice: Hook[Callable[["Task", "User", str], None]] = Hook()
# Added to a task's status in the API and the WebSocket.
status_fields: Hook[StatusField] = Hook()
# Called with the StepContext before any agent runs, to add to `step.task.context`.
task_context: Hook[Callable[[Any], None]] = Hook()
# Called with a code task's last StepContext. What it returns gets the task as that completes.
task_finishing: Hook[Callable[[Any], Callable[[Any], None]]] = Hook()


# --- Agents ---

# Made for each agent's session, to add tools to its requests and to execute their calls.
tool_providers: Hook[type["ToolProvider"]] = Hook()
# Given the step and words about its work, returns a section for the assignment, or "".
prompt_sections: Hook[Callable[["StepContext", str], str]] = Hook()
# Called with the step, an author's closing arguments, the work's title and the changed paths.
after_hand_in: Hook[Callable[["StepContext", dict[str, Any], str, Sequence[str]], None]] = Hook()


# --- Approvals ---


class ApprovalKind(NamedTuple):
    """Approvals that no task waits for. Each is about a subject, which its functions are given."""

    name: str  # Its value of `Approval.type`.
    model: type["Model"]  # Of the subject, with a nullable `task`, a page and a QueueAdmin.
    subject: str  # The one-to-one relation from the approval to the subject.
    repository: str  # The lookup from the subject to the repository whose members see it.
    queue_name: str  # Its tab among the admin's review queues.
    api_ids: dict[str, str]  # Fields added to approvals in the API, each a subject's attribute.
    destination: Callable[[Any], str]  # What approving does, as a sentence.
    awaiting: Callable[["User"], "QuerySet[Approval]"]  # Those that the user may approve.
    second_person_reason: Callable[[Any], str]  # Empty if its author may approve it.
    why_not_decide: Callable[..., str]  # (user, subject, *, approving). Empty if the user may.
    decide: Callable[..., None]  # (user, subject, *, approved, all_repositories, comment)


# Listed, shown and decided wherever the approvals of tasks are.
approval_kinds: Hook[ApprovalKind] = Hook()
# Called with the locked task, the approval at its gate that was rejected, and the comment.
after_rejection: Hook[Callable[["Task", "Approval", str], None]] = Hook()


# --- Accounts ---

# Given an admin and the user they deactivated, stops that user's work, and returns what it stopped.
after_deactivation: Hook[Callable[["User", "User"], Iterable["Model"]]] = Hook()


# --- Commands ---

# Gives `doctor` checks, each with its name. A check returns what it found, or raises Fault.
doctor_checks: Hook[Callable[[], Iterable[tuple[str, Callable[[], str]]]]] = Hook()
# Gives the `daedalus` command lines that `up` keeps running. Each must accept `--parent PID`.
up_processes: Hook[Callable[[], Iterable[list[str]]]] = Hook()
