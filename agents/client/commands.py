"""The client commands. Each prints for people or as JSON, and returns its exit code."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from agents.client.api import Api, Data, new_key
from agents.client.console import Console, Line
from agents.client.diffs import diff_lines
from agents.client.exits import Exit, Failure, Unreachable
from agents.client.following import Follower
from agents.client.rendering import (
    approval_lines,
    event_line,
    review_lines,
    status_lines,
    waiting_lines,
)
from agents.client.transport import Transport
from agents.faults import Fault
from agents.flow.table import HALTED, RUNNING, WAITING, Intent, Phase
from agents.refusals import Refusal
from agents.text.cleaning import headline

_ABOUT_ANOTHER = (Intent.STATUS, Intent.RESUME)
_VERDICT_CODES = {"passed": Exit.OK, "untested": Exit.UNTESTED}
_DECIDED = {
    "approved": "Approved",
    "approved_ahead": "Approved ahead",
    "changes_requested": "Requested changes to",
    "rejected": "Rejected",
}


def run(name: str, options: Namespace, console: Console, connect: Callable[[], Transport]) -> int:
    try:
        try:
            return getattr(Commands(Api(connect()), console, options), name)()
        except (Failure, Fault, Refusal) as failure:  # The last two come only on the server.
            code = failure.code if isinstance(failure, Failure) else Exit.FAILED
            console.note(f"daedalus: {failure}")
            console.emit({"type": "error", "error": str(failure)})
            return Exit.NO_VERDICT if name == "review" and code == Exit.FAILED else code
    except BrokenPipeError:  # As when `head` has read enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE


class Commands:
    def __init__(self, api: Api, console: Console, options: Namespace) -> None:
        self._api, self._console, self._options = api, console, options

    def task(self) -> Exit:
        options = self._options
        names = ("approve_plan", "max_tokens", "max_cost_usd", "agent", "route")
        fields = {"task": options.text} | {name: getattr(options, name) for name in names}
        reply = self._submit(fields, list(map(_attachment, options.attach)))
        task_id, is_about_another = reply["task_id"], reply["intent"] in _ABOUT_ANOTHER
        told = reply["answer"] or f"Submitted task #{task_id} {headline(options.text)}"
        self._report(reply, told)
        if task_id is None or reply["intent"] == Intent.STATUS:
            return Exit.OK
        if reply.get("base") and not is_about_another:
            self._console.say(f"It starts from {reply['base']}.")
        self._mention_missing_workers(task_id)
        if not options.follow:
            return Exit.OK
        return self._follow(task_id, self._api.last_seq(task_id) if is_about_another else 0)

    def review(self) -> Exit:
        options = self._options
        task_id = self._submit({"review": options.branch, "task": options.message}, [])["task_id"]
        self._console.progress([Line(f"Reviewing it in task #{task_id}.")])
        self._mention_missing_workers(task_id)
        follower = Follower(self._api, self._console, task_id, quietly=True)
        status = follower.follow(0)
        if status["phase"] in WAITING:
            self._console.show(waiting_lines(status))
            raise Failure(
                f"The review waits for a person: open {self._api.page_of(task_id)}, "
                f"or run 'daedalus logs {task_id} --follow' in a terminal."
            )
        if status["phase"] in HALTED:
            raise Failure(status["error"] or f"Task #{task_id} was stopped.")
        report = self._report_of(status)
        if options.wait_for_marks:
            report = follower.await_marks(report)
        self._console.emit({"task_id": task_id, **status["review"], **_evidence_in(report)})
        return self._verdict(status, report)

    def status(self) -> Exit:
        status = self._api.status(self._options.task)
        self._console.emit(status)
        if self._console.as_json:
            return Exit.OK
        self._console.show(status_lines(status))
        if _is_reviewed(status):
            self._verdict(status, self._report_of(status))
        elif status["answer"]:
            self._console.say(status["answer"])
        if pending := status["pending_approval"]:
            self._console.show([Line(), *approval_lines(self._api.approval(pending["id"])), Line()])
        self._console.show(waiting_lines(status))
        return Exit.OK

    def logs(self) -> Exit:
        if self._options.follow:
            return self._follow(self._status()["task_id"], self._options.after)
        page = self._api.logs(self._options.task, self._options.after)
        events = page["logs"]
        while page["more"]:
            page = self._api.logs(page["task_id"], events[-1]["seq"])
            events += page["logs"]
        self._console.emit(page | {"logs": events})
        self._console.show(map(event_line, events))
        return Exit.OK

    def answer(self) -> Exit:
        options, status = self._options, self._status()
        task_id, key = status["task_id"], status["question_key"]
        after = self._position(task_id)
        said = {"text": options.text, "choice": options.choice, "question_key": key}
        reply = self._api.message(task_id, said, list(map(_attachment, options.attach)))
        if "detail" in reply:  # The words picked none of the question's choices.
            raise Failure(f"{reply['detail']} Use --choice with one of: {_choice_ids(status)}.")
        if reply["task_id"] != task_id:
            told, after = f"Task #{reply['task_id']} follows up on task #{task_id}.", 0
        elif key:
            told = f"Answered task #{task_id}."
        elif status["phase"] == Phase.WAITING_FOR_APPROVAL and status["pending_approval"]:
            told = f"Requested changes to approval {status['pending_approval']['id']}."
        elif status["phase"] in HALTED:
            told = f"Task #{task_id} will read it when it goes on. {_how_to_resume(task_id)}"
        else:
            told = f"Sent to task #{task_id}."
        self._report(reply, told)
        return self._follow(reply["task_id"], after) if options.follow else Exit.OK

    def stop(self) -> Exit:
        reply = self._api.stop(self._status()["task_id"])
        self._report(reply, f"Stopped task #{reply['task_id']}. {_how_to_resume(reply['task_id'])}")
        return Exit.OK

    def diff(self) -> Exit:
        console, number = self._console, self._options.approval
        approval = self._api.approval(self._waiting_approval() if number is None else number)
        diff = self._api.diff(approval["id"])
        console.emit(approval | {"diff": diff})
        if self._options.raw and not (console.is_terminal or console.as_json):
            console.verbatim(diff)
            return Exit.OK
        console.show(diff_lines(diff, approval))
        if console.is_terminal or not diff:  # Otherwise the output is a patch and no more.
            console.show([Line(), *approval_lines(approval)])
        return Exit.OK

    def approve(self) -> Exit:
        return self._decide(approved=True, message=self._options.commit_message)

    def reject(self) -> Exit:
        return self._decide(approved=False, rework=self._options.rework)

    def _decide(self, **fields: bool | str | None) -> Exit:
        options = self._options
        approval = self._api.approval(options.approval)
        task_id = approval["task_id"]
        after = self._position(task_id) if task_id else 0
        reply = self._api.decide(approval["id"], comment=options.message, **fields)
        done = _DECIDED.get(reply["state"], "Decided")
        self._report(reply, f"{done} approval {approval['id']}: {approval['title']}")
        return self._follow(task_id, after) if options.follow and task_id else Exit.OK

    def _submit(self, fields: Data, files: list[tuple[str, bytes]]) -> Data:
        options, key = self._options, self._options.key or new_key()
        repo = self._api.transport.repository(options.repo) if options.repo else None
        doubt = f"To be sure of one task and no more, run the command again with --key {key}"
        try:
            return self._api.submit(fields | {"repo": repo, "base": options.base}, files, key)
        except Unreachable as failure:
            if not failure.may_have_arrived:
                raise
            raise Failure(f"{failure} {doubt}", failure.code) from None
        except KeyboardInterrupt:
            raise Failure(f"It may have been submitted. {doubt}", Exit.INTERRUPTED) from None

    def _follow(self, task_id: int, after: int) -> Exit:
        status = Follower(self._api, self._console, task_id).follow(after)
        self._console.emit({"type": "status", **status})
        if status["phase"] == Phase.FAILED:
            raise Failure(f"Task #{task_id} failed. Once that is mended, say 'continue'.")
        if status["phase"] == Phase.STOPPED:
            raise Failure(f"Task #{task_id} is stopped. {_how_to_resume(task_id)}")
        if _is_reviewed(status):
            return self._verdict(status, self._report_of(status))
        if result := status["result"]:
            self._console.say(f"{result['where']}, run:\n{result['command']}")
        if status["phase"] in WAITING:
            self._console.show(waiting_lines(status))
            self._console.say(f"It needs you: open {self._api.page_of(task_id)}")
        return Exit.OK

    def _verdict(self, status: Data, report: Data) -> Exit:
        self._console.show(review_lines(status, report))
        return _VERDICT_CODES.get(status["review"]["verdict"], Exit.FAILED)

    def _report_of(self, status: Data) -> Data:
        return self._api.approval(status["review"]["approval_id"])

    def _report(self, reply: Data, told: str) -> None:
        is_stream = getattr(self._options, "follow", False)
        self._console.emit({"type": "reply", **reply} if is_stream else reply)
        self._console.say(told)

    def _status(self) -> Data:
        return self._api.status(self._options.task)

    def _position(self, task_id: int) -> int:
        """Where following will start. It is read before acting, so that no line is missed."""
        return self._api.last_seq(task_id) if self._options.follow else 0

    def _waiting_approval(self) -> int:
        status = self._api.status(None)
        if _is_reviewed(status):
            return status["review"]["approval_id"]
        if not status["pending_approval"]:
            raise Failure(f"Nothing waits in task #{status['task_id']}: name an approval.")
        return status["pending_approval"]["id"]

    def _mention_missing_workers(self, task_id: int) -> None:
        if self._api.transport.lacks_workers() and self._api.status(task_id)["phase"] in RUNNING:
            self._console.note("No worker is running yet: the task waits for 'daedalus up'.")


def _attachment(name: str) -> tuple[str, bytes]:
    """A file that is too large is refused here, before it is read or sent."""
    from agents.adapters.attachments.files import UnfitFile, require_size  # Slow to import.

    try:
        require_size(name, Path(name).stat().st_size)
        return Path(name).name, Path(name).read_bytes()
    except UnfitFile as unfit:
        raise Failure(str(unfit), Exit.USAGE) from None
    except OSError as error:
        raise Failure(f"Cannot attach {name} ({error.strerror}).", Exit.USAGE) from None


def _is_reviewed(status: Data) -> bool:
    return bool(status.get("review") and status["review"]["approval_id"])


def _evidence_in(report: Data) -> Data:
    return {"checks": report["checks"], "hunks": report.get("hunks") or []}


def _choice_ids(status: Data) -> str:
    return ", ".join(choice["id"] for choice in status["choices"] or ())


def _how_to_resume(task_id: int) -> str:
    return f"To resume it: daedalus task 'continue #{task_id}'"
