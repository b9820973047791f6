"""Taking a decision, or the answer to a question, in the terminal."""

from contextlib import suppress
from operator import itemgetter

from agents.client.api import Api, Data
from agents.client.console import Console, Line, Overtaken, Style
from agents.client.diffs import diff_lines, has_pending_marks, marks_summary
from agents.client.exits import Refused, Unreachable
from agents.client.rendering import approval_lines, question_lines, stack_lines

_DECIDE = "Approve (a), request changes (c), reject and stop (x), or decide later (l)? "
_APPROVE, _REWORK, _REJECT = (
    ("a", "approve", "y", "yes"),
    ("c", "changes", "rework"),
    ("x", "reject"),
)
_LATER = ("l", "later", "q", "quit")
# An approval keeps its tree. The rest of this can change when a commit is made below it.
_shown_part = itemgetter("state", "tree", "message", "triggers", "destination")


class Prompts:
    """Each method returns False if the person puts the matter off."""

    def __init__(self, api: Api, console: Console) -> None:
        self._api = api.patient(console.note)
        self._glance = api  # While a person types, an outage must not hold up the prompt.
        self._console = console

    def decide(self, status: Data) -> bool:
        shown = self._api.approval(status["pending_approval"]["id"])
        if shown["state"] != "pending":
            return True
        diff = diff_lines(self._api.diff(shown["id"]), shown)
        self._console.forget_typing()
        # The evidence comes last, so that a long diff does not push it off the screen.
        self._console.show([Line(), *diff, Line(), *approval_lines(shown), *stack_lines(status)])
        try:
            while fields := self._decision(shown):
                self._as_shown(self._api, shown)
                try:
                    self._api.decide(shown["id"], **fields)
                    return True
                except Refused as refusal:
                    self._console.say(str(refusal), Style.RED)
        except Overtaken:
            told = f"Approval {shown['id']} has changed or was decided elsewhere: nothing was sent."
            self._console.say(told, Style.YELLOW)
            return True
        return False

    def answer(self, status: Data) -> bool:
        task_id, key, choices = status["task_id"], status["question_key"], status["choices"] or ()

        def look() -> list[Line]:
            with suppress(Unreachable, Refused):
                if self._glance.status(task_id)["question_key"] != key:
                    raise Overtaken
            return []

        self._console.forget_typing()
        self._console.show([Line(), *question_lines(status)])
        prompt = f"{'A number, or your' if choices else 'Your'} answer (Enter alone for later): "
        try:
            if not (typed := self._console.ask(prompt, look, prose=True)):
                return False
            ids = {n: c["id"] for at, c in enumerate(choices, 1) for n in (str(at), c["id"])}
            said = {"choice": ids[typed]} if typed in ids else {"text": typed}
            self._api.message(task_id, said | {"question_key": key})
        except Overtaken:
            self._console.say(f"Task #{task_id} no longer asks that.", Style.YELLOW)
        except Refused as refusal:
            self._console.say(str(refusal), Style.RED)
        return True

    def _decision(self, shown: Data) -> Data | None:
        def look() -> list[Line]:
            with suppress(Unreachable, Refused):
                now = self._as_shown(self._glance, shown)
                marks = now.get("hunks") or []
                if not has_pending_marks(now) and marks != (shown.get("hunks") or []):
                    shown["hunks"] = marks
                    return list(marks_summary(now))
            return []

        while (typed := self._console.ask(_DECIDE, look)) is not None:
            if (word := typed.lower()) in _LATER:
                break
            if word in _APPROVE:
                return {"approved": True}
            if word in _REWORK:
                if comment := self._console.ask("What should change? ", look, prose=True):
                    return {"approved": False, "rework": True, "comment": comment}
            elif word in _REJECT:
                comment = self._console.ask("Why? (optional) ", look, prose=True)
                if comment is not None:
                    return {"approved": False, "comment": comment}
        return None

    def _as_shown(self, api: Api, shown: Data) -> Data:
        """The approval as it is now. Raises Overtaken unless the person has seen it so."""
        now = api.approval(shown["id"])
        if _shown_part(now) != _shown_part(shown):
            raise Overtaken
        return now
