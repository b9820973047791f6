"""Turning an answer into a coding task."""

from hashlib import sha256
from textwrap import indent

from django.contrib.auth.models import User

from agents.actions.choosing import require_usable
from agents.actions.new_tasks import create_task
from agents.actions.validation import validated_text
from agents.engine.history.events import record_event
from agents.engine.locks import locked_database, locked_task
from agents.flow.table import Intent
from agents.models import Event, Task
from agents.queries.attachments import attached_by_people
from agents.refusals import Conflict
from agents.text.cleaning import clipped, headline
from research.answers.thread import Answer, get_research_task, thread_of

_EARLIER_ANSWERS = 3
_LONGEST_EARLIER, _LONGEST_QUESTION, _LONGEST_ANSWER = 3000, 4000, 16_000
_MOST_CITATIONS = 60


def start_coding(
    user: User, task_id: int, answer_id: int | None = None, text: str = ""
) -> tuple[Task, bool]:
    """The coding task, and whether it is new: the same request again gets the same one.

    `text` says what to change. With no `answer_id`, it is the latest answer.
    """
    research = get_research_task(user, task_id)
    repository = research.repository
    require_usable(user, repository)
    text = validated_text(text, what="instruction")
    with locked_database(), locked_task(task_id) as task:
        answers = _up_to(task, answer_id)
        key = f"answer:{answers[-1].id}:{sha256(text.encode()).hexdigest()}"
        if earlier := Task.objects.filter(submitter=user, idempotency_key=key).first():
            return earlier, False
        request = _request(task, answers, text)
        options = {"approve_plan": repository.approve_plans, "idempotency_key": key}
        files = list(attached_by_people(task))
        coding = create_task(user, repository, request, Intent.CODE, attachments=files, **options)
        told = f"Started coding task #{coding.pk} from answer {len(answers)}."
        record_event(task, Event.Kind.PERSON, told, actor=user.username)
    return coding, True


def _up_to(task: Task, answer_id: int | None) -> list[Answer]:
    answers = thread_of(task).answers
    while answers and answer_id not in (None, answers[-1].id):
        answers.pop()
    if not answers:
        raise Conflict(f"Task #{task.pk} has no such answer now: open it to see where it stands.")
    return answers


def _request(task: Task, answers: list[Answer], text: str) -> str:
    answer = answers[-1]
    parts = [
        text or f"Make the change that this answer calls for: {headline(answer.question, 200)}",
        f"This follows from research task {task.pk}. Its answers are a model's, about commit "
        f"{task.base_commit[:12]}: check them against the code, whose lines may have moved since.",
    ]
    for each in answers[-1 - _EARLIER_ANSWERS : -1]:
        parts.append(_quoted("Earlier question", each.question, _LONGEST_EARLIER))
        parts.append(_quoted("Its answer", each.text, _LONGEST_EARLIER))
    parts.append(_quoted("Question", answer.question, _LONGEST_QUESTION))
    parts.append(_quoted("Answer", answer.text, _LONGEST_ANSWER))
    if held := [f"- {each}" for each in answer.sources if not each.problem]:
        parts.append("\n".join(["Citations that hold at that commit:", *held[:_MOST_CITATIONS]]))
    return "\n\n".join(parts)


def _quoted(label: str, text: str, limit: int) -> str:
    return f"{label}:\n{indent(clipped(text, limit), '> ', lambda line: True)}"
