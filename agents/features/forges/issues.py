"""Quotes to a task what it is about on its forge: an issue, a review or a failed job's log."""

from agents.adapters.workspace.remotes import parse_remote
from agents.faults import Fault
from agents.features.forges.clients.base import ForgeFault, Issue
from agents.features.forges.clients.registry import connected
from agents.features.forges.issue_references import (
    MAX_ISSUES,
    IssueReference,
    issue_references,
    says_little_else,
)
from agents.features.forges.models import ForgeDelivery
from agents.features.forges.queries.hosts import Project, project_at, project_of, repository_of
from agents.flow.questions import ChoiceId, choice
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import Event, Repository, Role, Task
from agents.queries.access import role_in
from agents.retrying import retry
from agents.text.quotations import Quotation, bounded, fenced

_PAUSES = (1, 4)  # Seconds before the second and the third attempt.
_LONGEST_PAUSE = 30  # A worker waits meanwhile. Past this the task fails, and can be resumed.
_IF_UNREAD = [
    choice(ChoiceId.GO_ON, "Go on, even without the issue"),
    choice(ChoiceId.CHECK_AGAIN, "Try to read it again"),
]


class _Unreadable(Exception):
    """Why an issue cannot be read, as the end of a sentence."""


def quote_issues(step: StepContext) -> None:
    """Read the task's issues once, into its context, so a rewind or a fork sees the same text."""
    task = step.task
    if not task.repository.policy.uses_forges or task.is_demo:
        return
    stored = Task.objects.values_list("context", flat=True).get(pk=task.pk)
    if "quoted" in stored:
        task.context |= {name: stored[name] for name in ("quoted", "closes")}
        return
    quotations, closes = _delivered(task), []
    references = issue_references(task.text)
    if len(references) > MAX_ISSUES:
        step.warn(f"Only the first {MAX_ISSUES} issues that the request names are read.")
    for reference in references[:MAX_ISSUES]:
        try:
            repository, project = _locate(reference, task)
            issue = _read(step, project, reference.number)
        except _Unreadable as why:
            quotations.append(_go_without(step, f"Issue {reference} was not read: {why}."))
            continue
        quotations += issue.quotations
        if len(references) == 1 and says_little_else(task.text):
            _show_title(step, issue.title)
        if reference.closes and issue.can_be_closed and repository == task.repository:
            closes.append(reference.number)
    if quotations:
        quoted = bounded(quotations, step.clean)
        task.context |= {"quoted": quoted, "closes": sorted(set(closes))}
        step.log(Event.Kind.INFO, f"Agents are given this as untrusted text:\n{fenced(quoted)}")


def _show_title(step: StepContext, title: str) -> None:
    [legible] = bounded([Quotation(source=title, text="")], step.clean)
    with step.lease.write() as task:
        task.issue_title = legible["source"]


def _delivered(task: Task) -> list[Quotation]:
    deliveries = ForgeDelivery.objects.filter(task=task).order_by("id")
    own = [quotation for delivery in deliveries for quotation in delivery.quotations]
    return own or (_delivered(task.forked_from) if task.forked_from else [])


def _locate(reference: IssueReference, task: Task) -> tuple[Repository, Project]:
    """Where the issue is. The token may read more than the submitter, so their role is checked."""
    own, named = project_of(task.repository), reference.project.lower()
    own_names = {"", task.repository.name.lower()}
    if own:
        own_names |= {own.path.lower(), own.path.lower().rpartition("/")[2]}
    if named in own_names:
        if own is None:
            raise _Unreadable(f"{task.repository} is on no GitHub or GitLab that Daedalus knows")
        return task.repository, own
    remote = parse_remote(reference.project) or (own.host.remote(named) if own else None)
    project = project_at(remote)
    if own and project and (project.host, project.path.lower()) == (own.host, own.path.lower()):
        return task.repository, own
    other = repository_of(project) if project else None
    if not project or not other or role_in(task.submitter, other) < Role.VIEWER:
        raise _Unreadable(f"it is in no repository that {task.submitter} may see here")
    return other, project


def _read(step: StepContext, project: Project, number: int) -> Issue:
    def fetch() -> Issue:
        with connected(project.host) as forge:
            return forge.issue(project.path, number)

    try:
        return retry(fetch, ForgeFault, _pause_after, step.cancelled)
    except ForgeFault as fault:
        if fault.status == 404:
            setting = project.host.token_setting
            raise _Unreadable(f"{project.path} has none such that {setting} can see") from None
        if fault.is_missing:
            raise _Unreadable(str(fault).rstrip(".")) from None
        raise Fault(f"Issue #{number} was not read. {fault}") from None


def _pause_after(fault: ForgeFault, failures: int) -> float | None:
    asked = fault.retry_after
    if fault.is_missing or asked is None or asked > _LONGEST_PAUSE or failures > len(_PAUSES):
        return None
    return max(_PAUSES[failures - 1], asked)


def _go_without(step: StepContext, sentence: str) -> Quotation:
    """Go on without an issue, if the request is clear alone or a person has agreed."""
    question = f"{sentence} Shall the task go on without it? If so, also say what should be done."
    if says_little_else(step.task.text) and not step.answers_to(question).exists():
        raise NeedsPerson(question, _IF_UNREAD)
    step.warn(sentence)
    return Quotation(source="Not available", text=sentence)
