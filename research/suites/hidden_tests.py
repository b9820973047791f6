"""Runs an instance's hidden tests on one solution after another."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from django.utils.functional import cached_property

from agents.adapters.context.loader import inspect_repository
from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.recipe.parsing import recipe_at
from agents.adapters.context.recipe.values import Recipe
from agents.adapters.files.storage import read_bytes
from agents.adapters.sandbox import CommandResult
from agents.disk import file_lock, remove
from agents.faults import Fault
from agents.flow.evidence.runs import new_reports
from research.suites.commands import choose_command
from research.suites.instances import Instance
from research.suites.reports import OutputReader, Report, read_junit, read_records
from research.suites.sandboxes import InstanceSandbox, Surroundings
from research.suites.trees import DoesNotApply, Trees, off_limits, patch_bytes

_RECORDER = Path(__file__).parent / "programs" / "sitecustomize.py"
_RECORDER_PLACE = Path(".git/recorder")  # Where no test looks for files.
_RECORDS = "results"


@dataclass(frozen=True)
class HiddenTestRun:
    """One run of the tests."""

    result: CommandResult
    report: Report
    is_recorded: bool  # By the runner itself. Otherwise the report is read from output.
    ran_python: bool
    set_aside: list[str]  # The solution's changes that were left out.


class HiddenTests:
    """An instance's hidden tests, set up to run. Raises Fault for what no solution caused."""

    def __init__(self, instance: Instance, trees: Trees, surroundings: Surroundings) -> None:
        self._instance = instance
        self._trees = trees
        self._files = surroundings.scratch / "files"
        self._before_control = surroundings.before_control
        self._tests = self._suites_own(instance.test_patch, "test_patch")
        self._hidden = trees.changed(self._tests)

        setup_tree = self._tests
        if instance.is_exercise:  # Some examples use a package that their stub does not name.
            manifests = list(filter(is_manifest, self._by_reference))
            setup_tree = trees.overlaid(self._tests, self.reference, manifests)
        trees.export(setup_tree, self._files)
        context, recipe = inspect_repository(self._files), Recipe()
        with suppress(Fault):  # The agents' task passes over a broken file too.
            recipe = recipe_at(self._files)
        context = replace(context, test_command=recipe.commands.get("test", context.test_command))
        self.sandbox = InstanceSandbox(instance, trees, setup_tree, context, recipe, surroundings)

        files = trees.entries(self._tests)
        self.command = choose_command(
            instance.test_command,
            context,
            [*instance.fail_to_pass, *instance.pass_to_pass],
            [path for path in self._hidden if path in files],
            files,
        )
        if not self.command:
            raise Fault("No way to run its tests was found: give a test_command.")

    @cached_property
    def reference(self) -> str:
        return self._suites_own(self._instance.patch, "reference patch")

    @cached_property
    def control(self) -> HiddenTestRun | None:
        """A run of the reference patch, which shows what can pass here. None if there is none."""
        if not self._by_reference:
            return None
        if self._before_control:
            self._before_control()
        return self.run(self.reference)

    def is_reference(self, solution: str) -> bool:
        return bool(self._by_reference) and solution == self.reference

    def solution(self, patch: bytes | str) -> str:
        """The tree that a patch gives. Raises DoesNotApply."""
        is_reference = patch_bytes(patch) == patch_bytes(self._instance.patch)
        return self.reference if is_reference else self._trees.patched(patch)

    def run(self, solution: str) -> HiddenTestRun:
        trees, output = self._trees, OutputReader()
        set_aside = off_limits(
            trees.changed(solution), self._by_reference, trees.entries(trees.base), self.command
        )
        trees.export(self._with_tests(solution, {*self._hidden, *set_aside}), self._files)
        (self._files / _RECORDER_PLACE).mkdir()
        shutil.copy(_RECORDER, self._files / _RECORDER_PLACE)

        began = time.time_ns()
        # A command's own PYTHONPATH would replace the one that leads to the recorder.
        command = self.command.replace("PYTHONPATH=", 'PYTHONPATH="$DAEDALUS_RECORDER":')
        result = self.sandbox.run(command, self._files, _variables, output.read)

        records = _records(self._files)
        recorded = read_records(records or b"")
        report = recorded if recorded.statuses else output.report(result.exit_code)
        if not report.statuses:
            report = read_junit(new_reports(self._files, began))
        return HiddenTestRun(result, report, report is recorded, records is not None, set_aside)

    def _with_tests(self, solution: str, suites_own: set[str]) -> str:
        trees = self._trees
        # A file can hold both source and tests, as in Rust. Replacing it would undo the solution.
        if shared := suites_own & self._by_reference:
            with suppress(DoesNotApply):
                untested = trees.overlaid(solution, trees.base, suites_own - shared)
                return trees.patched(self._instance.test_patch, untested)
        return trees.overlaid(solution, self._tests, suites_own)

    @cached_property
    def _by_reference(self) -> set[str]:
        try:
            return set(self._trees.changed(self.reference))
        except Fault:  # Other solutions can be judged without it.
            return set()

    def _suites_own(self, patch: str, name: str) -> str:
        try:
            return self._trees.patched(patch)
        except DoesNotApply as refusal:
            raise Fault(
                f"Its {name} does not apply to the base commit ({refusal}): mend it in the suite."
            ) from refusal


@contextmanager
def open_hidden_tests(
    instance: Instance, repository: Path, surroundings: Surroundings
) -> Iterator[HiddenTests]:
    with ExitStack() as cleanup:
        cleanup.enter_context(file_lock(surroundings.scratch.with_suffix(".lock")))
        remove(surroundings.scratch)  # What a kill left.
        cleanup.callback(remove, surroundings.scratch)
        hidden_tests = HiddenTests(instance, Trees(repository, surroundings.scratch), surroundings)
        cleanup.callback(hidden_tests.sandbox.close)
        yield hidden_tests


def _variables(files: Path) -> dict[str, str]:
    return {
        "DAEDALUS_RECORDER": str(files / _RECORDER_PLACE),
        "DAEDALUS_TEST_RESULTS": str(files / _RECORDER_PLACE / _RECORDS),
        "PYTHONPATH": str(files / _RECORDER_PLACE),
        # A failure outside the lists must not keep those in them from running.
        "PYTEST_ADDOPTS": "-v --maxfail=0 --continue-on-collection-errors",
        "GOFLAGS": "-v",
    }


def _records(files: Path) -> bytes | None:
    """The recorder's file, or None if it never ran. No link is followed: a test may plant one."""
    with ExitStack() as opened:
        try:
            folder = None
            for name in (str(files), *_RECORDER_PLACE.parts):
                folder = os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            assert folder is not None
            return read_bytes(folder, _RECORDS) or b""
        except OSError:
            return None
