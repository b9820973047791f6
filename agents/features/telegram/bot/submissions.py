"""Submits a request, asks which repository it means if that is unclear, and reports back."""

import secrets

from agents.actions.attachments import Files, facts_of, store_files, stored_files
from agents.actions.branch_reviews import queue_review
from agents.actions.submit import Submission, submit_task
from agents.actions.validation import validated_text
from agents.features.forges.queries.pull_requests import may_open_pull_request
from agents.features.telegram.bot.announcements import announce, choice_buttons
from agents.features.telegram.bot.button_data import ButtonAction, ButtonData
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.notices import Kind, notice_of
from agents.features.telegram.models import TelegramMessage
from agents.flow.table import Intent, RouteName
from agents.models import Task
from agents.queries.bases import base_sentence
from agents.queries.links import page_url
from agents.queries.status import still_waits
from agents.refusals import Ambiguous, Conflict, Refusal

# These commands stay in a request, for when its repository is asked for.
REVIEW_COMMAND = "/review "
QUICK_COMMAND = "/quick "
_MAX_CHOICES = 10


def submit(chat: Chat, text: str, repo: str = "", files: Files = ()) -> None:
    try:
        if text.startswith(REVIEW_COMMAND):
            if files:
                raise Refusal("A review from here takes no files: send that without them.")
            review = queue_review(chat.user, text.removeprefix(REVIEW_COMMAND), repo=repo)
            submission = Submission(review, Intent.REVIEW, created=True)
        else:
            route = RouteName.QUICK if text.startswith(QUICK_COMMAND) else ""
            request = text.removeprefix(QUICK_COMMAND)
            submission = submit_task(chat.user, request, repo=repo, route=route, attachments=files)
    except Ambiguous as ambiguous:
        _offer(chat, text, files, ambiguous)
        return
    task = submission.task
    if task and submission.created:
        taken = f"Started task #{task.pk} in {task.repository.name}: {task.title}"
        taken += f"\nAttached: {', '.join(file.name for file in files)}" if files else ""
        chat.say(taken, base_sentence(task), page_url("task", task.pk), kind=Kind.TAKEN, task=task)
    else:
        report(chat, submission)


def report(chat: Chat, submission: Submission) -> None:
    """Send the answer, and repeat what the task waits for, so nobody has to scroll for it."""
    task = submission.task
    chat.say(submission.answer, task=task)
    needs_person = task and (task.is_waiting or may_open_pull_request(chat.user, task))
    if task and needs_person and (notice := notice_of(chat.user, task)):
        announce(chat, notice)


def report_answer(chat: Chat, task: Task) -> str:
    """Send and return a sentence on what an answer to the task's question did."""
    if task.is_waiting:
        said, buttons = still_waits(task), choice_buttons(task)
        chat.say(said, buttons=buttons, kind=Kind.QUESTION, task=task, shown=task.question_key)
    elif task.is_halted:
        said = f"Stopped task #{task.pk}. To be asked again, send /resume_{task.pk}"
        chat.say(said, task=task)
    else:
        said = f"Answered: task #{task.pk} goes on."
        chat.say(said, kind=Kind.TAKEN, task=task)
    return said


def choose(chat: Chat, shown: str, choice: int | str, files: Files = ()) -> None:
    """Pick the repository by a button's index or by name. A second pick starts no task."""
    offer = chat.messages.filter(kind=Kind.CHOICE, shown=shown).exclude(request="").first()
    if offer is None or (isinstance(choice, int) and choice >= len(offer.buttons)):
        raise Conflict("That choice is stale, because it was made already. Nothing was done.")
    repo = offer.buttons[choice][0][0] if isinstance(choice, int) else choice
    submit(chat, offer.request, repo, [*stored_files(offer.request_files), *files])
    offer.request = ""
    if offer.state == TelegramMessage.State.SENT:
        offer.state = TelegramMessage.State.OUTDATED
    offer.save(update_fields=["request", "state"])


def _offer(chat: Chat, text: str, files: Files, ambiguous: Ambiguous) -> None:
    store_files(files)
    shown = secrets.token_hex(8)
    chat.say(
        f"{ambiguous.question} Press a button, or reply with a repository's name.",
        buttons=[
            [(name, ButtonData(ButtonAction.CHOOSE, place, shown).data)]
            for place, name in enumerate(ambiguous.choices[:_MAX_CHOICES])
        ],
        kind=Kind.CHOICE,
        shown=shown,
        request=validated_text(text, what="task"),
        request_files=[facts_of(file) for file in files],
    )
