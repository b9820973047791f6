"""Runs a marking's tests as deciding runs go: sandboxed, on fresh exports, with own services."""

import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from agents.adapters.sandbox.stale_builds import why_stale
from agents.adapters.sandbox.terminal import Terminal
from agents.adapters.syntax.every_line import counting_every_line
from agents.adapters.workspace.overlays import ChangedEntry, overlay
from agents.flow.evidence.hunks.asking import as_stored
from agents.flow.evidence.hunks.changes import changed_code
from agents.flow.evidence.hunks.judging import Judge, Mark
from agents.flow.evidence.hunks.mutants import Mutant
from agents.flow.evidence.hunks.outcomes import Outcome, OutcomeReader
from agents.flow.evidence.results import ResultsReader
from agents.flow.evidence.runs import results_with_reports
from agents.harness.environment import ExportsOnly
from agents.harness.step_context import StepContext
from agents.harness.turns import lasting_sandbox
from agents.models import Check, Marking
from agents.models.markings import HunkVerdict

# A mutant may loop for ever. It gets this many times as long as the change itself took.
_SLOWDOWN = 5
_SHORTEST_TIMEOUT_SECONDS = 20
_STALE = Mark(HunkVerdict.NOT_TRIED, "The tests use what set-up built, and do not build this file.")


class OutOfTime(Exception):
    pass


class MarkingRuns:
    def __init__(self, step: StepContext, marking: Marking) -> None:
        self._step, self._marking = step, marking
        self._env = ExportsOnly(step, "hunks")
        self._code = changed_code(self._env.clone, marking.parent_tree, marking.tree)
        runs = [Outcome(**each) for each in marking.runs]
        stale = runs[0].not_rebuilt if runs else []
        self._judge = self._judge_without(stale, runs)

    @property
    def is_done(self) -> bool:
        return all(mark.verdict != HunkVerdict.PENDING for mark in self._judge.marks())

    def progress(self) -> dict[str, Any]:
        """The marking's fields that the runs so far have changed."""
        marks = dict(zip(self._judge.hunks, self._judge.marks(), strict=True))
        hunks = as_stored(self._step, self._code, [marks.get(h, _STALE) for h in self._code.hunks])
        return {"hunks": hunks, "runs": [asdict(run) for run in self._judge.runs]}

    def run_next(self, seconds_left: float) -> None:
        """Make the run that is needed most. Raises OutOfTime if that does not fit."""
        judge = self._judge
        mutant = judge.next_mutant(seconds_left)
        assert mutant, "The marking is done."
        usual = judge.controls[0].seconds if judge.controls else 0
        if seconds_left <= usual:
            raise OutOfTime
        timeout = max(_SLOWDOWN * usual, _SHORTEST_TIMEOUT_SECONDS) if usual else seconds_left
        outcome = self._run(mutant, min(timeout, seconds_left))
        if outcome.timed_out and timeout >= seconds_left:
            raise OutOfTime
        if not judge.runs and outcome.not_rebuilt:
            self._judge = self._judge_without(outcome.not_rebuilt, [])
        self._judge.add(outcome)

    def _judge_without(self, not_rebuilt: list[str], runs: list[Outcome]) -> Judge:
        hunks = [h for h in self._code.hunks if not why_stale(not_rebuilt, [h.file.path])]
        return Judge(hunks, runs, self._known_to_fail())

    def _known_to_fail(self) -> Iterator[str]:
        checks = self._step.task.checks.filter(kind=Check.Kind.TEST)
        for tree, comparison in checks.values_list("tree", "comparison"):
            yield from comparison.get("flaky", ())
            for group in ("red_already", "newly_red") if tree == self._marking.tree else ():
                yield from comparison.get(group, ())

    def _run(self, mutant: Mutant, timeout: float) -> Outcome:
        step, env, tree = self._step, self._env, self._tree_of(mutant)
        results, signs = ResultsReader(), OutcomeReader(self._judge.mutants.names)

        def read(text: str) -> None:
            for reader in (results, signs):
                reader.read(step.clean(text))

        dependencies, terminal = env.dependencies, Terminal(read)
        with env.workspace.export(tree) as export:
            began, since = time.monotonic(), time.time_ns()
            sandbox = env.sandboxes.open(export, dependencies)
            # `prepare` may run what a mutant changes, and its data is not worth keeping.
            prepared_for = "" if mutant.files else tree
            with lasting_sandbox(
                step, env.sandboxes, sandbox, prepared_for, is_pristine=True
            ) as lasting:
                if failure := lasting.start_services():
                    seconds = time.monotonic() - began
                    return Outcome(mutant.key, seconds, failure.exit_code, cut_short=True)
                command = counting_every_line(self._marking.command)
                ended = lasting.run_once(command, timeout=timeout, on_output=terminal.write)
            terminal.flush()
            found = results_with_reports(step, results.results(ended.exit_code), export, since)
            found = replace(found, cut_short=found.cut_short or ended.wrote_too_much)
            seconds = time.monotonic() - began
            outcome = signs.outcome(mutant.key, found, seconds, timed_out=ended.timed_out)
            if dependencies and not self._judge.runs:
                return replace(outcome, not_rebuilt=dependencies.not_rebuilt(export))
            return outcome

    def _tree_of(self, mutant: Mutant) -> str:
        """A tree of its own, so that the host never writes into an export of untrusted files."""
        clone, entries = self._env.clone, []
        for file, source in mutant.files.items():
            blob = clone.text("hash-object", "-w", "--stdin", stdin=source)
            entries.append(ChangedEntry(file.path, file.mode, file.mode, "", blob))
        return overlay(clone, self._marking.tree, entries) if entries else self._marking.tree
