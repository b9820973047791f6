"""Writes a notice as messages with buttons."""

from typing import Any

from agents.engine.locks import locked_database
from agents.features.forges.models import PullRequest
from agents.features.forges.queries.pull_requests import may_open_pull_request
from agents.features.telegram.bot.button_data import ButtonAction, ButtonData
from agents.features.telegram.bot.chat import Buttons, Chat
from agents.features.telegram.bot.formatting import Block, bold, prose, quoted, verbatim
from agents.features.telegram.bot.notices import Kind, Notice, head_shown, stack_fingerprint
from agents.features.telegram.models import TelegramMessage
from agents.flow.questions import asks_for_instructions
from agents.flow.table import Intent
from agents.models import Approval, Check, Event, Task
from agents.queries.branch_reviews import findings_of, report_of
from agents.queries.deciding import why_not_decide
from agents.queries.links import page_url
from agents.queries.results import result_of
from agents.text.cleaning import clipped, headline, with_unseen_named

_FILES_SHOWN = 30
_LONGEST_ERROR = 3000
_LONGEST_REVIEW = 6000
_LABELS = {
    ButtonAction.APPROVE: "Approve",
    ButtonAction.REQUEST_CHANGES: "Request changes",
    ButtonAction.REJECT: "Reject",
}


@locked_database()
def announce(chat: Chat, notice: Notice) -> None:
    task = notice.task
    about: dict[str, Any] = {
        "kind": notice.kind,
        "task": task,
        "approval": notice.approval,
        "shown": notice.shown,
        "notice": notice.key,
        "as_of": task.updated,
    }
    if notice.approval:
        _approval(chat, notice, notice.approval, about)
    elif notice.kind == Kind.QUESTION:
        _question(chat, task, about)
    elif notice.kind == Kind.FAILURE:
        error = verbatim(clipped(task.error, _LONGEST_ERROR))
        how = f"Once that is mended, send /resume_{task.pk}\n{page_url('task', task.pk)}"
        chat.say(*_heading(task, "has failed"), error, how, **about)
    else:
        _result(chat, notice, about)


def choice_buttons(task: Task) -> Buttons:
    return [
        [
            (
                choice["label"],
                ButtonData(ButtonAction.ANSWER, task.pk, task.question_key, choice["id"]).data,
            )
        ]
        for choice in task.choices
    ]


def _question(chat: Chat, task: Task, about: dict[str, Any]) -> None:
    if not task.choices:
        how = "Reply to this message to answer."
        # Text that is no reply would start a task, so the app is told to open a reply.
        about["asks_for_reply"] = task.submitter == chat.user
    elif asks_for_instructions(task.choices):
        how = "Reply to this message with instructions, or press a button."
    else:
        how = "Press a button to answer."
    said = (*_heading(task, "has a question"), *prose(task.question), how)
    chat.say(*said, buttons=choice_buttons(task), **about)


def _approval(chat: Chat, notice: Notice, approval: Approval, about: dict[str, Any]) -> None:
    task = notice.task
    if approval.diff:  # First, so that no button arrives before what it approves.
        TelegramMessage.objects.create(
            bot_id=chat.bot_id,
            chat_id=chat.id,
            link=chat.link,
            html=f"The diff of task #{task.pk}",
            has_diff=True,
            **about,
        )
    actions = [
        action for action in _LABELS if action != ButtonAction.APPROVE or not notice.why_not_approve
    ]
    buttons = [
        (_LABELS[action], ButtonData(action, approval.pk, notice.shown).data) for action in actions
    ]
    heading, changes = "needs approval", _change(approval)
    if notice.stack:
        heading = f"has all {len(notice.stack)} changes ready for approval"
        changes = [part for n, each in enumerate(notice.stack, 1) for part in _change(each, n)]
        changes.append("A button without a number is for the first change alone.")
    rows = (*_stack_buttons(chat, notice), buttons[:-2], buttons[-2:])
    chat.say(
        *_heading(task, heading),
        *changes,
        f"{approval.destination}\n{page_url('approval', approval.pk)}",
        notice.why_not_approve,
        buttons=[row for row in rows if row],
        **about,
    )


def _change(approval: Approval, number: int = 0) -> list[Block | str]:
    triggers = [f"• {trigger['type']}: {trigger['reason']}" for trigger in approval.triggers]
    name = f"{number}." if number else f"{approval.get_type_display()}:"
    return [
        bold(_one_line(f"{name} {approval.title}")),
        quoted(with_unseen_named(approval.summary)),
        _listing("Triggers", triggers),
        _listing("Evidence", [_evidence(check) for check in approval.evidence]),
        approval.left_out_note,
        verbatim(_files(approval)),
        quoted(approval.message and f"Commit message:\n{with_unseen_named(approval.message)}"),
    ]


def _stack_buttons(chat: Chat, notice: Notice) -> Buttons:
    """A button for each number of lowest changes, from two on, that the user may approve."""
    rows = []
    for count, change in enumerate(notice.stack, 1):
        if why_not_decide(chat.user, change, approving=True):
            break
        shown = stack_fingerprint(notice.stack[:count])
        label = f"Approve {'all' if count == len(notice.stack) else 'the first'} {count}"
        rows.append([(label, ButtonData(ButtonAction.APPROVE_UP_TO, change.pk, shown).data)])
    return rows[:0:-1]


def _result(chat: Chat, notice: Notice, about: dict[str, Any]) -> None:
    task = notice.task
    if task.intent in (Intent.STATUS, Intent.RESUME):
        chat.say(task.answer, **about)
    elif task.intent == Intent.RESEARCH:
        how = f"Reply to this message to ask more.\n{page_url('task', task.pk)}"
        chat.say(*_heading(task, "has an answer"), *prose(task.answer), how, **about)
    elif report := report_of(task):
        found = [f"{each} ({each.severity}): {each.text}" for each in findings_of(report)]
        told = clipped("\n\n".join(filter(None, [report.summary, *found])), _LONGEST_REVIEW)
        heading = _heading(task, _ending(task))
        chat.say(*heading, task.answer, told, page_url("task", task.pk), **about)
    else:
        if may_open_pull_request(chat.user, task):
            button = ButtonData(ButtonAction.OPEN_PULL_REQUEST, task.pk, head_shown(task))
            about["buttons"] = [[("Open pull request", button.data)]]
        summary, detail = _outcome(task, notice.pull_request)
        more = "Reply to this message to follow it up." if task.intent == Intent.CODE else ""
        said = (detail, task.answer, str(result_of(task) or ""), more, page_url("task", task.pk))
        chat.say(*_heading(task, summary), *said, **about)


def _ending(task: Task) -> str:
    return f"is complete: {task.phase_label.lower()}" if task.final_verdict else "is complete"


def _outcome(task: Task, pull: PullRequest | None) -> tuple[str, str]:
    """The end of the result's heading, and the detail below it."""
    if pull is None:
        return _ending(task), ""
    if pull.ending:
        return "is complete", f"Its pull request was {pull.ending}: {pull.url}"
    if pull.state == PullRequest.State.OPENED:
        last = task.events.last()  # It warns if the head is not the approved commit.
        warning = last.message if last and last.level == Event.Level.WARNING else ""
        return "has a pull request", f"{pull.url}\n{warning}"
    if pull.state == PullRequest.State.FAILED:
        return "got no pull request", pull.problem
    if pull.problem:
        return "has no pull request yet", f"{pull.problem}\nDaedalus keeps trying."
    return "is complete", "Its pull request is being opened."


def _heading(task: Task, summary: str) -> list[Block | str]:
    return [
        bold(f"Task #{task.pk} {summary}"),
        f"{task.title}\nIn {task.repository.name}, for {task.submitter.username}",
    ]


def _listing(title: str, lines: list[str]) -> str:
    return "\n".join([f"{title}:", *map(_one_line, lines)]) if lines else ""


def _evidence(check: Check) -> str:
    return f"• {check}. {headline(check.finding, 300)}".rstrip()


def _files(approval: Approval) -> str:
    lines = [_file(change) for change in approval.changes[:_FILES_SHOWN]]
    if more := len(approval.changes[_FILES_SHOWN:]):
        lines.append(f"and {more:,} more")
    return "\n".join(lines)


def _file(change: dict[str, Any]) -> str:
    size = "binary" if change.get("binary") else f"+{change['added']} -{change['removed']}"
    unseen = ", ".join(change.get("invisible", ()))
    remark = unseen and f", with invisible {unseen}"
    names = " \N{RIGHTWARDS ARROW} ".join(filter(None, [change.get("old_path"), change["path"]]))
    return _one_line(f"{change['status']} {names} ({size}){remark}")


def _one_line(text: str) -> str:
    """Escape line breaks, so a file name or a title cannot pass for the bot's own lines."""
    return with_unseen_named(text).replace("\n", "<U+000A>")
