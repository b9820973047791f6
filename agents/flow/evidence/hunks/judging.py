"""Decides each hunk's verdict from the runs so far, and which run is needed next.

All of its state is that list of runs, so the work can stop and go on anywhere.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

from agents.flow.evidence.hunks.mutants import Mutant, Mutants
from agents.flow.evidence.hunks.outcomes import WHOLE_COMMAND, Outcome
from agents.flow.evidence.hunks.splitting import Hunk
from agents.models.markings import HunkVerdict, place_of

# A test checks a hunk only if it fails in this many runs without it, and in none of this many
# runs on the change itself. A test that fails by chance does both less than once in 100.
FAILURES = 3
CONTROLS = 4

UNCHANGED = Mutant({}, "nothing changed")
_RUNS_BETWEEN_CONTROLS = 9
_MOST_FAILURES_KEPT = 100
_MOST_TESTS_NAMED = 5


@dataclass(frozen=True)
class Mark:
    verdict: HunkVerdict
    reason: str = ""
    tests: Sequence[str] = ()
    needs: Mutant | None = None  # What must run next, if it is pending.

    def as_data(self) -> dict[str, Any]:
        return {"verdict": self.verdict.value, "tests": list(self.tests), "reason": self.reason}


class Judge:
    def __init__(
        self, hunks: Sequence[Hunk], runs: Iterable[Outcome], unreliable: Iterable[str] = ()
    ) -> None:
        """`unreliable` names the tests that are known to be red or flaky."""
        self.mutants = Mutants(hunks)
        self.runs: list[Outcome] = []
        self.hunks = hunks
        self._unreliable = set(unreliable)
        self._by_mutant: dict[str, list[Outcome]] = {}
        # Copies of these replay the mutants that have been made, and make others only on need.
        self._ladders = {hunk: tee(self.mutants.of(hunk), 1)[0] for hunk in hunks}
        self._users = {hunk: self.mutants.users(hunk) for hunk in hunks}
        self._declarations = set(filter(self.mutants.only_declares, hunks))
        self._marks: dict[Hunk, Mark] = {}
        for run in runs:
            self.add(run)

    @property
    def controls(self) -> list[Outcome]:
        return self._by_mutant.get(UNCHANGED.key, [])

    def add(self, run: Outcome) -> None:
        if run.mutant == UNCHANGED.key:
            self._unreliable.update(run.failed, run.unloaded)
        else:
            news = [name for name in run.failed if name not in self._unreliable]
            unloaded = [name for name in run.unloaded if name not in self._unreliable]
            kept = news[:_MOST_FAILURES_KEPT] or run.failed[:1]
            run = replace(run, failed=kept, unloaded=unloaded[:1] or run.unloaded[:1])
        same = self._by_mutant.setdefault(run.mutant, [])
        has_ended = not run.timed_out and (run.failed or not run.exit_code)
        if same and has_ended and max(len(run.failed), len(same[0].failed)) < _MOST_FAILURES_KEPT:
            self._unreliable.update({*run.failed} ^ {*same[0].failed})
        same.append(run)
        self.runs.append(run)
        self._marks.clear()

    def marks(self) -> list[Mark]:
        return [self._mark(hunk) for hunk in self.hunks]

    def next_mutant(self, seconds_left: float) -> Mutant | None:
        """Every hunk is tried once first, since one run is enough to show that it is unchecked."""
        needed = [mark.needs for mark in self.marks() if mark.needs]
        mutants = [each for each in needed if each is not UNCHANGED]
        if not mutants:
            return UNCHANGED if needed else None
        if len(mutants) < len(needed):
            recent = self.runs[-_RUNS_BETWEEN_CONTROLS:]
            is_long_ago = all(run.mutant != UNCHANGED.key for run in recent)
            is_late = seconds_left < (CONTROLS + FAILURES) * self.controls[0].seconds
            if is_long_ago or is_late:
                return UNCHANGED
        return min(mutants, key=lambda each: each.key in self._by_mutant)

    def _mark(self, hunk: Hunk) -> Mark:
        if hunk not in self._marks:
            self._marks[hunk] = Mark(HunkVerdict.NOT_TRIED)  # What hunks that use each other find.
            self._marks[hunk] = self._judge(hunk)
        return self._marks[hunk]

    def _judge(self, hunk: Hunk) -> Mark:
        if not self.controls:
            return Mark(HunkVerdict.PENDING, needs=UNCHANGED)
        control = self.controls[0]
        is_vague = control.exit_code and control.failed in ([], [WHOLE_COMMAND])
        if control.timed_out or control.cut_short or (is_vague and not control.unloaded):
            return Mark(HunkVerdict.NOT_TRIED, "The tests fail or stop early with the change too.")
        if control.total == 0:
            return Mark(HunkVerdict.UNCHECKED, "The test command runs no test.")
        if hunk in self._declarations:
            inherited = self._inherited(hunk)
            if inherited and inherited.verdict != HunkVerdict.CHECKED:
                return inherited
        own = self._by_mutants(hunk)
        return (own.verdict == HunkVerdict.NOT_TRIED and self._inherited(hunk)) or own

    def _inherited(self, hunk: Hunk) -> Mark | None:
        """The verdict of the hunks that use it: checked if any is, and unchecked if all are."""
        users = {user: self._mark(user) for user in self._users[hunk]}
        verdicts = {mark.verdict for mark in users.values()}
        for verdict in (HunkVerdict.CHECKED, HunkVerdict.PENDING, HunkVerdict.UNCHECKED):
            if verdict in verdicts and (verdict != HunkVerdict.UNCHECKED or len(verdicts) == 1):
                user = next(user for user, mark in users.items() if mark.verdict == verdict)
                reason = f"It goes with {place_of(user.place())}."
                return Mark(verdict, reason * (verdict != HunkVerdict.PENDING), users[user].tests)
        return None

    def _by_mutants(self, hunk: Hunk) -> Mark:
        why_not = "It cannot be taken away on its own."
        for mutant in self._ladder(hunk):
            if not (runs := self._by_mutant.get(mutant.key)):
                return Mark(HunkVerdict.PENDING, needs=mutant)
            if problem := next(filter(None, map(self._problem, runs)), ""):
                why_not = problem
            elif not (tests := self._witnesses(runs)):
                return _unchecked(mutant, runs)
            elif mutant.can_prove:
                return self._unnoticed(hunk) or self._confirmed(hunk, mutant, runs, tests)
            else:
                why_not = "Tests run this code, but it cannot be taken away on its own."
        return Mark(HunkVerdict.NOT_TRIED, why_not)

    def _unnoticed(self, hunk: Hunk) -> Mark | None:
        """Its mark if the tests may pass again once the hunks around it are undone too."""
        for mutant in self.mutants.around(hunk):
            if not (runs := self._by_mutant.get(mutant.key)):
                return Mark(HunkVerdict.PENDING, needs=mutant)
            if not (self._problem(runs[0]) or self._witnesses(runs[:1])):
                return _unchecked(mutant, runs)
        return None

    def _ladder(self, hunk: Hunk) -> Iterator[Mutant]:
        return copy(self._ladders[hunk])

    def _problem(self, run: Outcome) -> str:
        """Why a run says nothing about its mutant. Empty if it does."""
        control = self.controls[0]
        is_broken = "Without it the code does not build or load, which proves nothing."
        if run.exit_code and {*run.errors} - {*control.errors}:
            return is_broken
        if self._witnesses([run]):
            return ""
        if run.timed_out:
            return "Without it the tests do not end in time."
        if run.cut_short or {*run.unloaded} - self._unreliable:
            return is_broken
        # All tests may have passed, before a limit on coverage or a linter failed the command.
        is_explained = run.failed or run.unloaded or (run.total and run.total == control.total)
        return is_broken if run.exit_code and not is_explained else ""

    def _witnesses(self, runs: Sequence[Outcome]) -> list[str]:
        common = set(runs[0].failed).intersection(*(run.failed for run in runs))
        return sorted(common - self._unreliable)

    def _confirmed(self, hunk: Hunk, mutant: Mutant, runs: list[Outcome], tests: list[str]) -> Mark:
        if len(runs) < FAILURES:
            return Mark(HunkVerdict.PENDING, needs=mutant)
        sound = [control for control in self.controls if not self._problem(control)]
        if len(self.controls) - len(sound) >= FAILURES:
            return Mark(
                HunkVerdict.NOT_TRIED, "The tests do not run reliably on the change itself."
            )
        # The last run must be on the change itself, or the test may have gone red for good.
        latest = next(run for run in reversed(self.runs) if run is runs[-1] or run is sound[-1])
        if len(sound) < CONTROLS or latest is runs[-1]:
            return Mark(HunkVerdict.PENDING, needs=UNCHANGED)
        subject = hunk.function.name.strip("_").lower() if hunk.function else ""
        tests.sort(key=lambda name: subject not in name.lower())
        return Mark(HunkVerdict.CHECKED, f"Fails with {mutant.how}.", tests[:_MOST_TESTS_NAMED])


def _unchecked(mutant: Mutant, runs: Sequence[Outcome]) -> Mark:
    has_failures = any(run.failed for run in runs)
    who = "Only tests that are flaky or red anyway fail" if has_failures else "No test fails"
    return Mark(HunkVerdict.UNCHECKED, f"{who} with {mutant.how}.")
