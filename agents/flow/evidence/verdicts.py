"""Judges a change by comparing the runs from before and after it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from agents.flow.evidence.causes import kind_of
from agents.flow.evidence.results import MOST_NAMES, Results
from agents.text.cleaning import listing

HUSHED = "The test command exits with 0, but its output counts failures"

_KILLED = 124  # Exit codes from here up tell of a time limit, a missing program or a signal.
# One runner, called directly. A script or a chain may end at its first failure, and not say so.
_RUNS_TO_THE_END = re.compile(
    r"(\S*python[\d.]* (-m )?|npx |(uv|poetry) run |bundle exec )?"
    r"(pytest|unittest|manage\.py test|jest|vitest|mocha|node --test|go test|rspec"
    r"|cargo test(?=.* --no-fail-fast))( (?!-[fxb]\b|--?(failfast|fail-fast|bail))[^\s;&|]+)*"
)
_NEVER_LOADED = re.compile(r"\S+\.\w+( \[.*\])?|.*_FailedTest.*|.*failed( to run|\])")


@dataclass(frozen=True)
class Comparison:
    fixed: list[str] = field(default_factory=list)
    fixed_or_removed: list[str] = field(default_factory=list)
    newly_red: list[str] = field(default_factory=list)
    red_already: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Proof:
    holds: bool
    finding: str
    tests: list[str] = field(default_factory=list)


def more_failed(now: Results, before: Results) -> list[str]:
    return sorted(Counter(now.failed) - Counter(before.failed))


def new_complaints(now: Results, before: Results) -> list[str]:
    return list(Counter(now.complaints) - Counter(before.complaints))


def failed_otherwise(now: Results, before: Results) -> list[str]:
    """Tests that were red before too, but with another kind of error."""
    both = now.causes.keys() & before.causes.keys()
    return sorted(
        name for name in both if kind_of(now.causes[name]) != kind_of(before.causes[name])
    )


def after_renames(before: Results, renames: Mapping[str, str]) -> Results:
    """The results under the files' new names: a failure that moves with its file is not new."""
    if not renames:
        return before
    old_name = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, renames))})(?![\w/-])")

    def renamed(text: str) -> str:
        return old_name.sub(lambda found: renames[found[0]], text)

    return replace(
        before,
        failed={renamed(name): count for name, count in before.failed.items()},
        complaints={renamed(text): count for text, count in before.complaints.items()},
        causes={renamed(name): renamed(cause) for name, cause in before.causes.items()},
    )


def is_worse(now: Results, before: Results) -> bool:
    """Whether `now` fails in a way that `before` did not. In doubt, it does."""
    if not now.exit_code or not before.exit_code:
        return bool(now.exit_code)
    if more_failed(now, before) or now.failed_count > before.failed_count:
        return True
    if new_complaints(now, before) or failed_otherwise(now, before):
        return True
    if Counter(now.failed_lines) - Counter(before.failed_lines):
        return True
    broke_the_run = (before.failed or before.complaints) and not (now.failed or now.complaints)
    if broke_the_run or len(now.failed) + sum(now.complaints.values()) > MOST_NAMES:
        return True
    # Some runners exit with the number of failures.
    fewer = now.failed_count < before.failed_count and now.exit_code < _KILLED
    return now.exit_code != before.exit_code and not fewer


def common_failures(one: Results, other: Results) -> Results:
    """What failed in both of two runs on the same files. Only that can excuse a failure."""
    if not (one.exit_code and other.exit_code):
        return other if one.exit_code else one
    return replace(
        other,
        failed=dict(Counter(one.failed) & Counter(other.failed)),
        failed_count=min(one.failed_count, other.failed_count),
        causes={
            name: cause if one.causes[name] == cause else kind_of(cause)
            for name, cause in other.causes.items()
            if name in one.causes and kind_of(one.causes[name]) == kind_of(cause)
        },
    )


def compare(now: Results, *, parent: Results, base: Results, first: Results) -> Comparison:
    """`parent` is from before the item, `base` from before the task, `first` from the first try."""
    newly_red = sorted({*more_failed(now, parent), *failed_otherwise(now, parent)})
    # A test that is not named in a run that broke off may never have been reached.
    complete = not now.exit_code or (now.failed and not now.cut_short)
    comparison = Comparison(
        fixed=sorted(base.failed.keys() - now.failed.keys()) if complete else [],
        newly_red=newly_red,
        red_already=sorted(now.failed.keys() - newly_red),
        flaky=sorted({*more_failed(first, now), *more_failed(now, first)}),
    )
    no_more_pass = now.passed_count is not None and now.passed_count <= (base.passed_count or 0)
    return doubting_fixes(comparison) if no_more_pass else comparison


def doubting_fixes(comparison: Comparison) -> Comparison:
    """Stop counting as fixed the tests that may only have been deleted or skipped."""
    return replace(comparison, fixed=[], fixed_or_removed=comparison.fixed)


def describe(now: Results, base: Results, comparison: Comparison) -> str:
    counts = [
        (now.passed_count, "passed"),
        (len(comparison.fixed), "fixed"),
        (len(comparison.fixed_or_removed), "fixed or removed"),
        (len(comparison.newly_red), "newly red"),
        (len(comparison.red_already), "red already"),
        (len(comparison.flaky), "flaky"),
        (now.skipped_count, "skipped"),
    ]
    figures = ", ".join(f"{count:,} {word}" for count, word in counts if count)
    if base.exit_code:
        before = f"exit {base.exit_code}"
    else:
        before = f"{base.passed_count:,} passed" if base.passed_count else "green"
    return f"{figures}{figures and '. '}Before the task: {before}."


def why_untested(now: Results, command: str) -> str:
    """Why a test run that is no worse than before is no proof. Empty if it is one."""
    if now.passed_count == 0:
        return "No test passed on this change, so none vouches for it."
    if not now.exit_code:
        return ""
    if not now.failed:
        return "The tests fail, as they did before this change, and their output names none."
    if now.cut_short or not _RUNS_TO_THE_END.fullmatch(command):
        return "The command may stop at a failure that was there before, and leave tests unrun."
    return ""


def why_unrun(now: Results) -> str:
    tests = [f"{name} ({now.causes[name]})" if name in now.causes else name for name in now.unrun]
    return f"These tests could not run: {listing(tests)}." if tests else ""


def why_not_the_same(now: Results, parent: Results) -> str:
    """Why old failures may now have new causes. A bare exception name varied before too."""
    changes = [
        f'{name} (was "{cause}", is "{now.causes.get(name, "not given")}")'
        for name, cause in parent.causes.items()
        if name in now.failed and cause not in (now.causes.get(name), kind_of(cause))
    ]
    return f"Red before too, but with another message: {listing(changes)}." if changes else ""


def why_not_green(now: Results) -> str:
    """Why a run that exited with 0 still had failures, as after `|| true`."""
    return f"{HUSHED}: {now.hushed_count:,}." if now.hushed_count else ""


def ran_no_more(now: Results, parent: Results) -> bool:
    if now.passed_count is None or parent.passed_count is None:
        return False
    return now.passed_count + now.failed_count <= parent.passed_count + parent.failed_count


def why_fewer(now: Results, parent: Results) -> str:
    """Why fewer tests ran. The runner's own count shows it, however they were switched off."""
    if not parent.passed_count or (now.passed_count or 0) >= parent.passed_count:
        return ""
    if now.passed_count is None:
        return f"The run no longer says how many tests passed. Before, {parent.passed_count} did."
    return f"Fewer tests pass than before: {now.passed_count}, down from {parent.passed_count}."


def why_flaky(comparison: Comparison) -> str:
    names = listing(comparison.flaky)
    return f"Failed, then passed when run again on the same files: {names or 'the test command'}."


def judge_proof(old_code: Results, *, parent: Results, now: Results, new: bool) -> Proof:
    """`old_code` is a run of the change's tests on the parent. `new` is whether it has any."""
    # What is red with the change too proves nothing, however differently it fails.
    if not is_worse(*(replace(each, causes={}, complaints={}) for each in (old_code, now))):
        if not new:
            return Proof(False, "No test file was added or changed, so no new test proves it.")
        if old_code.exit_code and not old_code.failed:
            return Proof(False, "The tests fail with and without the change, and name no test.")
        return Proof(False, "The changed tests pass on the old code too, so they do not prove it.")
    names = more_failed(old_code, now)
    if is_worse(now, parent):  # Only on a reviewed branch. What did not load may be what is red.
        names = [name for name in names if not _NEVER_LOADED.fullmatch(name)]
        if not names:
            return Proof(False, "The tests fail with the change too, so they do not prove it.")
    if not names and not is_worse(old_code, parent):
        return Proof(False, "The tests were red before and named no test, so this cannot tell.")
    if not names:
        return Proof(True, "The tests fail on the old code and pass with the change.")
    if all(_NEVER_LOADED.fullmatch(name) for name in names):
        finding = "The tests pass with the change, and cannot even load without it."
        return Proof(True, finding, names)
    tests = "1 test fails" if len(names) == 1 else f"{len(names):,} tests fail"
    return Proof(True, f"{tests} on the old code and not with the change.", names)
