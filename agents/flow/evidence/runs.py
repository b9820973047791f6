"""One command on one tree. Each run is stored, so a crash repeats only the one in flight."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from django.conf import settings
from django.utils.functional import cached_property

from agents.adapters.files.storage import read_bytes
from agents.adapters.syntax.every_line import counting_every_line
from agents.disk import is_locked
from agents.flow.cursor import Setup
from agents.flow.evidence.results import Results, ResultsReader, with_junit
from agents.harness.environment import TaskEnvironment
from agents.harness.outputs import run_keeping_output
from agents.harness.step_context import StepContext
from agents.harness.tools.commands import ending
from agents.models import CommandRun
from agents.text.decoding import decoded

_MOST_REPORTS = 5000
_WAIT_SECONDS = 0.1
_RESULTS_FORMAT = 2  # Runs are compared only with runs that were read in the same way.


@dataclass(frozen=True)
class CommandOnTree:
    step: StepContext
    env: TaskEnvironment
    command: str
    tree: str
    setup: Setup
    actor: str
    runs_tests: bool = False
    read_only: Sequence[Path] = ()
    git_files: Mapping[str, bytes] = field(default_factory=dict)  # Put into the export's .git.
    shown_as: str = ""
    on_raw_output: Callable[[str], None] | None = None  # Unmasked, and also unfinished lines.

    def decide(self, *, again: bool = False) -> CommandRun:
        """The run that judges the tree. If all earlier runs passed, the last one is reused."""
        occasion = f"step {self.step.lease.step.pk}{', again' if again else ''}"
        earlier = self.step.task.command_runs.filter(recipe=self._recipe)
        if not earlier.exclude(exit_code=0).exists() and (passed := earlier.last()):
            return passed
        return earlier.filter(occasion=occasion).last() or self.execute(occasion)

    def baseline(self, *, excuses: bool) -> CommandRun:
        """A run to compare with. Another task's green run will do, unless it `excuses` failures."""
        return self.known_baseline(excuses=excuses) or self.execute()

    def known_baseline(self, *, excuses: bool) -> CommandRun | None:
        """The same, if it needs no new run. One that was left running is waited for."""
        while True:
            # Asked first, since a run is stored before its lock is freed.
            is_awaited = self.runs_tests and is_locked(self.step.task.side_run_lock)
            runs = CommandRun.objects.filter(recipe=self._recipe)
            known = runs.filter(task=self.step.task).last()
            if not known and not excuses:
                known = runs.filter(task__repository=self.step.task.repository, exit_code=0).last()
            if known or not is_awaited:
                return known
            while is_locked(self.step.task.side_run_lock):
                self.step.before_call()
                time.sleep(_WAIT_SECONDS)

    def runs(self) -> list[CommandRun]:
        """This task's runs of the command on the tree, oldest first."""
        return list(self.step.task.command_runs.filter(recipe=self._recipe))

    def twice(self) -> list[CommandRun]:
        runs = self.runs()
        return [*runs, *(self.execute() for _ in range(2 - len(runs)))][-2:]

    @property
    def key_without_tree(self) -> str:
        """The same for runs of this command, in the same surroundings, on any tree."""
        return replace(self, tree="")._recipe

    @cached_property
    def _recipe(self) -> str:
        dependencies = self.env.install(self.setup)
        surroundings = (self.env.sandboxes.fingerprint, dependencies and dependencies.root)
        services = self.env.sandboxes.services_fingerprint()
        recipe = services + repr(
            (_RESULTS_FORMAT, self.tree, self.command, self.git_files, surroundings)
        )
        return hashlib.sha256(recipe.encode()).hexdigest()

    def execute(self, occasion: str = "") -> CommandRun:
        step, reader = self.step, ResultsReader()
        recipe = self._recipe  # It may install, so neither in an export nor in a transaction.
        step.before_call()
        with self.env.workspace.export(self.tree) as export:
            for name, content in self.git_files.items():
                (export / ".git" / name).write_bytes(content)
            began = time.time_ns()
            result = run_keeping_output(
                step,
                self.env,
                counting_every_line(self.command),
                settings.TEST_TIMEOUT_SECONDS,
                actor=self.actor,
                directory=export,
                # Masked first: the reader rewords lines, after which no secret would be recognised.
                on_output=lambda text: reader.read(step.clean(text)),
                on_raw_output=self.on_raw_output,
                setup=self.setup,
                read_only=self.read_only,
                shown_as=self.shown_as or self.command,
                decides_on=self.tree,
            )
            results = reader.results(result.exit_code)
            if self.runs_tests:
                results = results_with_reports(step, results, export, began)
            if self.runs_tests and (dependencies := self.env.install(self.setup)):
                not_rebuilt = [step.clean(path) for path in dependencies.not_rebuilt(export)]
                results = replace(results, not_rebuilt=not_rebuilt)

        if result.wrote_too_much:
            results = replace(results, cut_short=True)
        if self.runs_tests and results.failed:  # Then the rest is tracebacks and the tests' logs.
            results = replace(results, complaints={})
        output = step.clean(result.output) + (f"\n[{ending(result)}]" if result.timed_out else "")
        with step.lease.write() as task:
            return task.command_runs.create(
                recipe=recipe,
                occasion=occasion,
                exit_code=result.exit_code,
                timed_out=result.timed_out,
                output=output,
                results=asdict(results),
            )


def results_of(command_run: CommandRun) -> Results:
    return Results(**command_run.results)


def results_with_reports(step: StepContext, results: Results, export: Path, since: int) -> Results:
    """Add the JUnit reports that a test run wrote, if its output did not say enough."""
    if results.failed if results.exit_code else results.passed_count is not None:
        return results
    reports = (decoded(each).text for each in new_reports(export, since))
    return with_junit(results, (step.clean(each).encode() for each in reports))


def new_reports(export: Path, since: int) -> Iterator[bytes]:
    """The XML files that the run wrote. No link is followed: the run may have planted it."""
    room = _MOST_REPORTS
    for _, folders, names, folder in os.fwalk(export):
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        for name in (name for name in names if name.endswith(".xml")):
            with suppress(OSError):
                is_new = os.lstat(name, dir_fd=folder).st_mtime_ns > since
                if is_new and room and (report := read_bytes(folder, name)):
                    room -= 1
                    yield report
