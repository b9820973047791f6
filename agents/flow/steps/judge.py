"""The reviews and the test run judge one tree, at once. Their objections go back together.

Each verdict joins the stored cursor as soon as it is given, so a step that resumes, after a kill,
a question or a commit below it, repeats none.
"""

from functools import partial

from agents.engine.history.lifecycle import route_of, set_phase, working_phase
from agents.flow.outcomes import Done, Outcome
from agents.flow.steps.checks import run_tests
from agents.flow.steps.items import evidence, rework
from agents.flow.steps.review import Reviews, note_unseen_files
from agents.flow.table import JUDGES, REVIEWS, StepName
from agents.harness.at_once import at_once
from agents.harness.environment import TaskEnvironment
from agents.harness.prompts import render
from agents.harness.step_context import StepContext
from agents.models import Check, Event

_TESTING = frozenset({StepName.RUN_TESTS, StepName.TESTER_REVIEW})


def judge(step: StepContext, env: TaskEnvironment) -> Outcome:
    route = route_of(step.task)
    on_route = route.judges_of(step.cursor)
    absent = route.switched_off | (set() if env.command("test") else {StepName.RUN_TESTS})
    panel = _Panel(step, env, [name for name in on_route if name not in absent])
    checks = panel.hear_all()

    step.cursor = step.final_transaction().cursor
    for name in (name for name in on_route if name in absent):
        if name == StepName.RUN_TESTS:
            step.warn("This repository has no test command, so no test was run.")
        else:
            step.log(Event.Kind.INFO, f"{_kind(name).label} is switched off in this evaluation.")
    checkpoint = f"After testing {step.cursor.item_name}"
    if objections := [_objection(each) for each in checks if each.outcome == Check.Outcome.FAILED]:
        return rework(step, "\n\n".join(objections), checkpoint=checkpoint)
    note_unseen_files([check for check in checks if check.kind in REVIEWS])
    return Done(checkpoint=checkpoint)


class _Panel:
    def __init__(self, step: StepContext, env: TaskEnvironment, judges: list[StepName]) -> None:
        self._step, self._env, self._judges = step, env, judges
        self._reviewers = [name for name in judges if name in REVIEWS]
        self._reviews = Reviews(step, env)
        self._checks = evidence(step)

    def hear_all(self) -> list[Check]:
        """The judges' verdicts, in the route's order. No tester is paid after a red test run."""
        self._env.workspace  # noqa: B018  Restored once, before the threads share it.
        if not self._is_due(self._step.cursor.step):
            self._keep()  # Only moves the cursor on.
        due = list(filter(self._is_due, self._judges))
        jobs = [partial(self._review, name) for name in due if name not in _TESTING]
        at_once(jobs if _TESTING.isdisjoint(due) else [*jobs, self._test])
        # Of a diff in several parts, the other reviewers read what the first has not seen whole.
        for name in filter(self._is_due, self._reviewers):
            self._step.catch_up()
            self._review(name, is_its_turn=True)
        return [check for name in self._judges if (check := self._verdict_of(name))]

    def _test(self) -> None:
        """The tester judges the results, so it starts when the tests end."""
        if self._is_due(StepName.RUN_TESTS):
            self._keep(*run_tests(self._step, self._env))
        self._review(StepName.TESTER_REVIEW)

    def _review(self, name: StepName, *, is_its_turn: bool = False) -> None:
        if not self._is_due(name):
            return
        reads_on = is_its_turn or name == self._reviewers[0]
        if check := self._reviews.read(_kind(name), self._checks, reads_on=reads_on):
            with self._step.lease.write():
                self._reviews.record(check)
                self._keep(check)

    def _keep(self, *checks: Check) -> None:
        """Add to the cursor, whose step, and so the phase, names the first judge still at work."""
        with self._step.lease.write() as task:
            self._checks = [*self._checks, *checks]
            cursor = task.cursor.with_checks(*(check.pk for check in checks))
            task.stored_cursor = cursor.dump()
            for name in self._judges:
                if JUDGES.index(name) >= JUDGES.index(cursor.step):
                    task.stored_cursor = cursor.at(name).dump()
                    set_phase(task, working_phase(task))
                    if not self._verdict_of(name):
                        break

    def _is_due(self, name: StepName) -> bool:
        tests = self._verdict_of(StepName.RUN_TESTS)
        if name == StepName.TESTER_REVIEW and tests and tests.outcome == Check.Outcome.FAILED:
            return False
        return name in self._judges and not self._verdict_of(name)

    def _verdict_of(self, name: StepName) -> Check | None:
        return next((check for check in self._checks if check.kind == _kind(name)), None)


def _kind(name: StepName) -> Check.Kind:
    return Check.Kind.TEST if name == StepName.RUN_TESTS else Check.Kind(name)


def _objection(check: Check) -> str:
    if check.kind == Check.Kind.TEST:
        return render("failed_checks", checks=[check])
    return f"{check.get_kind_display()} asks for rework:\n\n{check.output}"
