"""Following a task: its timeline as it grows, and in a terminal whatever needs a person."""

from time import monotonic, sleep

from agents.client.api import Api, Data
from agents.client.console import Console
from agents.client.diffs import has_pending_marks
from agents.client.exits import Exit, Failure
from agents.client.prompts import Prompts
from agents.client.rendering import event_line
from agents.flow.table import HALTED, WAITING, Phase

_POLL_SECONDS = 0.25
_STATUS_SECONDS = 5  # A status is large, so it is read only after news, and now and then.


class Follower:
    """With `quietly`, the timeline is no part of the result: only a terminal shows it."""

    def __init__(self, api: Api, console: Console, task_id: int, *, quietly: bool = False) -> None:
        self._api = api.patient(console.note)
        self._prompts = Prompts(api, console)
        self._console, self._task_id, self._quietly = console, task_id, quietly
        self._put_off: set[int | str] = set()  # Ids of approvals, and keys of questions.
        self._seq = 0

    def follow(self, after: int) -> Data:
        """Returns the status once the task has ended, or waits for a person who is not here."""
        self._seq = after
        try:
            while True:
                # The status is read first, so that the timeline is printed up to it.
                status = self._api.status(self._task_id)
                has_news = self._print_news()
                if status["phase"] in (Phase.COMPLETE, *HALTED):
                    return status
                if self._ask(status):
                    continue
                if status["phase"] in WAITING:
                    return status
                if not has_news:
                    self._await_news()
        except KeyboardInterrupt:
            raise Failure(
                f"No longer following. Task #{self._task_id} goes on: 'daedalus logs "
                f"{self._task_id} --follow' returns to it, and 'daedalus stop {self._task_id}' "
                "stops it.",
                Exit.INTERRUPTED,
            ) from None

    def await_marks(self, approval: Data) -> Data:
        """The approval once its hunks are marked, or it is superseded and they never will be."""
        state = approval["state"]
        while has_pending_marks(approval) and approval["state"] == state:
            self._await_news()
            approval = self._api.approval(approval["id"])
        return approval

    def _ask(self, status: Data) -> bool:
        approval = status["pending_approval"]
        for matter, ask in (
            (approval and approval["id"], self._prompts.decide),
            (status["question_key"], self._prompts.answer),
        ):
            if matter and matter not in self._put_off and self._console.can_ask:
                if not ask(status):
                    self._put_off.add(matter)
                return True
        return False

    def _await_news(self) -> None:
        end = monotonic() + _STATUS_SECONDS
        while monotonic() < end:
            sleep(_POLL_SECONDS)
            if self._print_news():
                return

    def _print_news(self) -> bool:
        before, more = self._seq, True
        while more:
            page = self._api.logs(self._task_id, self._seq)
            show = self._console.progress if self._quietly else self._console.show
            show(map(event_line, page["logs"]))
            for event in page["logs"]:
                self._seq = event["seq"]
                if not self._quietly:
                    self._console.emit({"type": "log", "task_id": self._task_id, **event})
            more = page["more"]
        return self._seq != before
