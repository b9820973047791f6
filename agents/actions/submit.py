"""Taking a request: answering it at once if it is about another task, else starting a task."""

from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError

from agents.actions.attachments import Files, store_files
from agents.actions.choosing import choose_repository, usable_repositories
from agents.actions.coders import checked_agent, require_usable_coders
from agents.actions.control import resume_task
from agents.actions.new_tasks import create_task
from agents.actions.registry import register_repository, sync_registry
from agents.actions.validation import validated_text
from agents.adapters.demo.replay import SAMPLE, demo_task
from agents.adapters.workspace.sample import create_repository_once
from agents.flow.routing import named_task, plain_intent
from agents.flow.table import Intent, Phase, RouteName
from agents.models import Role, Task
from agents.queries.access import get_task, role_in
from agents.queries.attachments import request_with_references
from agents.queries.bases import base_columns
from agents.queries.branch_reviews import repository_in, review_columns, review_request
from agents.queries.routes import checked_route
from agents.queries.status import described, latest_task, status_sentence, still_waits
from agents.refusals import Conflict, Forbidden, Refusal
from agents.text.attachment_references import with_references
from agents.text.base_mentions import base_mentions

_LONGEST_KEY = 255


@dataclass(frozen=True)
class Submission:
    task: Task | None  # The new task, or the one that a status or resume request concerns.
    intent: Intent | None
    answer: str = ""
    created: bool = False


def submit_task(
    user: User,
    text: str,
    *,
    repo: str = "",
    base: str = "",
    agent: str = "",
    review: str = "",
    route: str = "",
    approve_plan: bool = False,
    max_tokens: int | None = None,
    max_cost_usd: float | None = None,
    idempotency_key: str = "",
    attachments: Files = (),
) -> Submission:
    """With `review`, a branch or a pull request is checked, and the text is optional.

    A request with a `route` is one for code, so no model is asked what kind it is.
    """
    if_empty = "" if review else "say what should be changed or explained"
    text = validated_text(text, what="task", if_empty=if_empty)
    if len(idempotency_key) > _LONGEST_KEY:
        raise Refusal(f"The idempotency key is too long: use {_LONGEST_KEY} characters or fewer.")
    intent = Intent.REVIEW if review else plain_intent(text)
    if intent in (Intent.STATUS, Intent.RESUME):
        if attachments:
            raise Refusal(
                "That starts no task, so the files would go nowhere: "
                "describe a change, or send them to a task in a message."
            )
        task_id = named_task(text)
        if task_id is not None:
            return answer_about(user, intent, get_task(user, task_id))
        return answer_about(user, intent, task_meant(user, intent))

    repository = choose_repository(user, repo or repository_in(review), _without_base(text))
    if checked_route(route, repository, approve_plan=approve_plan, is_review=bool(review)):
        intent = Intent.CODE
    if agent := checked_agent(user, agent, repository):
        require_usable_coders(Task(repository=repository, agent=agent))
    if review:
        start = review_columns(repository, review, base)
        text = review_request(start["reviewed_ref"], text)
    else:
        start = base_columns(repository, base, text)
    store_files(attachments)
    try:
        task = create_task(
            user,
            repository,
            text,
            intent,
            approve_plan=approve_plan or repository.approve_plans,
            agent=agent,
            route=route,
            max_tokens=max_tokens,
            max_cost_usd=max_cost_usd,
            idempotency_key=idempotency_key,
            attachments=attachments,
            **start,
        )
    except IntegrityError:
        task = Task.objects.get(submitter=user, idempotency_key=idempotency_key)
        asked = (request_with_references(task), task.repository_id, task.agent, task.base)
        if route not in ("", task.first_route) or asked != (
            with_references(text, attachments),
            repository.pk,
            agent,
            start.get("base", ""),
        ):
            raise Conflict(
                f"That idempotency key belongs to task #{task.pk}: use a new key for a new task."
            ) from None
        return Submission(task, Intent(task.intent) if task.intent else None, task.answer)
    return Submission(task, intent, created=True)


def _without_base(text: str) -> str:
    """A branch such as release/1.2 would pass for a repository's owner and name."""
    for mention in base_mentions(text):
        text = text.replace(mention.words, "")
    return text


def task_meant(user: User, intent: Intent) -> Task | None:
    return latest_task(user, unfinished=intent == Intent.RESUME)


def answer_about(user: User, intent: Intent, task: Task | None) -> Submission:
    """Carry out a status or resume request."""
    allowed = sync_registry()
    if task is None:
        lacking = "no unfinished task" if intent == Intent.RESUME else "no task yet"
        answer = f"You have {lacking}. Describe a change to start one."
        if allowed.entries and (usable := usable_repositories(user, allowed)):
            answer += f" Repositories: {'; '.join(map(described, usable[:20]))}."
        return Submission(None, intent, answer)
    if intent == Intent.STATUS:
        task.repository.refresh_from_db()
        return Submission(task, intent, status_sentence(task))
    if task.phase == Phase.WAITING_FOR_APPROVAL:
        answer = "is waiting for approval: approve it, request changes or reject it."
    elif task.is_running:
        answer = f"is already running ({task.phase_label.lower()})."
    else:
        task = resume_task(user, task.pk, seen="")  # "Continue" was not said to any question.
        if task.phase == Phase.WAITING_FOR_INPUT:
            return Submission(task, intent, f"{still_waits(task)}\n\n{task.question}")
        answer = f"is resumed ({task.phase_label.lower()})."
    return Submission(task, intent, f"Task #{task.pk} {answer}")


def start_demo(user: User) -> Task:
    """Start the demo task. Its model's replies are replayed, and all else about it is real."""
    if role_in(user, None) < Role.DEVELOPER:
        raise Forbidden("You may not start tasks: ask an admin for the developer role.")
    path = settings.DAEDALUS_HOME / "sample" / "splitbill"
    create_repository_once(path, SAMPLE)
    repository = register_repository(path, is_sample=True)
    options = {"is_demo": True, "route": RouteName.FULL}  # Its replies are those of every role.
    return create_task(user, repository, demo_task(), Intent.CODE, **options)
