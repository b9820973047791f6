import math
import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from agents.management.address import Address
from agents.management.base import DaedalusCommand
from agents.queries.configuration import runs_unsandboxed
from agents.refusals import Refusal
from agents.text.cleaning import UNSEEN
from research.evaluations import reports
from research.evaluations.actions import resume_run, stop_run
from research.evaluations.configurations import Configuration, read_configurations
from research.evaluations.following import follow
from research.evaluations.queries import figures_by_run, get_run, retryable
from research.evaluations.starting import MOST_PARALLEL, USUAL_PARALLEL, Request, start_runs
from research.models import Evaluation
from research.suites.loading import read_suite
from research.suites.mining import mine

_LARGEST_COUNT = 10**15
# What makes a run the run that it is, and so cannot go with --resume.
_FIXED = (
    *("suite", "config", "limit", "only", "patches", "split", "fresh"),
    *("instance_max_tokens", "instance_max_cost_usd"),
)


class Command(DaedalusCommand):
    help = "Measure agents on a suite of tasks with hidden tests, or build such a suite."

    def add_arguments(self, parser: ArgumentParser) -> None:
        def action(name: str, purpose: str) -> ArgumentParser:
            return actions.add_parser(name, help=purpose, description=purpose)

        actions = parser.add_subparsers(dest="action", required=True, parser_class=ArgumentParser)
        _add_run_arguments(action("run", "run a suite, or go on with the same unfinished run"))
        _add_mine_arguments(action("mine", "build a suite from a repository's own history"))
        action("list", "list the runs")
        action("stop", "pause a run").add_argument("id", type=_count)
        predictions = action("predictions", "print a run's patches for SWE-bench's harness")
        predictions.add_argument("id", type=_count)

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "mine":
            self._say(mine(self._say, **options), to_stdout=True)
        elif action == "run":
            self._run(options)
        elif action == "list":
            self._list()
        elif action == "stop":
            run = stop_run(None, options["id"])
            self._say(f"{run} is paused. 'daedalus eval run --resume {run.pk}' goes on with it.")
        else:
            self._print(reports.prediction_lines(get_run(None, options["id"])))

    def _run(self, options: dict[str, Any]) -> None:
        runs = [self._resume(options)] if options["resume"] else self._start(options)
        if runs_unsandboxed():
            self._say("With no sandbox, agents can read the hidden tests: do not trust the score.")
        try:
            follow(runs, self._say)
        except KeyboardInterrupt:
            self._say(
                "The run goes on whenever workers run. The same command follows it again, and "
                f"'daedalus eval stop ID' pauses it (ID: {', '.join(str(r.pk) for r in runs)})."
            )
            raise
        for run in runs:
            self._say(reports.summary(run), to_stdout=not options["json"])
            if retryable(run).exists():
                self._say(f"  To retry errors: daedalus eval run --resume {run.pk} --retry-errors")
            site = settings.DAEDALUS_URL or Address(settings.WEB_HOST, settings.WEB_PORT).url
            self._say(f"  Its page: {site}{run.get_absolute_url()}")
        if options["json"]:
            self._print(reports.json_report(runs))
        if paused := [run for run in runs if run.state != Evaluation.State.FINISHED]:
            raise CommandError(
                f"Run {paused[0].pk} is paused: 'daedalus eval run --resume {paused[0].pk}' goes "
                "on with it, and takes a larger --max-tokens or --max-cost-usd."
            )
        Evaluation.objects.filter(pk__in=[run.pk for run in runs]).update(is_reported=True)
        if not any(figures.scored for figures in figures_by_run(runs).values()):
            raise CommandError("No instance could be scored: mend the errors above.")

    def _start(self, options: dict[str, Any]) -> list[Evaluation]:
        suite, config = options["suite"], options["config"]
        if not suite:
            raise Refusal("Name a suite, or give --resume ID to go on with a run.")
        patches = options["patches"] or Evaluation.Patches.AGENT
        configurations = read_configurations(config) if config else [Configuration()]
        if patches != Evaluation.Patches.AGENT:
            configurations = configurations[:1]  # No model works, so all would come out alike.
        rows = read_suite(suite, split=options["split"] or "test")
        if options["only"]:
            rows = _only(rows, options["only"])
        limits = ("instance_max_tokens", "instance_max_cost_usd", "max_tokens", "max_cost_usd")
        place = Path(os.path.expanduser(suite))
        request = Request(
            str(place.resolve()) if place.exists() else suite,
            configurations,
            patches,
            **{name: options[name] for name in (*limits, "parallel", "fresh", "retry_errors")},
        )
        runs = []
        for started in start_runs(request, islice(rows, options["limit"])):
            run = started.run if started.is_new else _resumed(started.run.pk, options)
            how = "Started" if started.is_new else "Going on with"
            self._say(
                f"{how} run {run.pk}: {run.name}, {run.suite_name} ({run.results.count():,})."
            )
            runs.append(run)
        return runs

    def _resume(self, options: dict[str, Any]) -> Evaluation:
        if given := next((name for name in _FIXED if options[name]), None):
            named = "the suite" if given == "suite" else f"--{given.replace('_', '-')}"
            raise Refusal(
                f"A run keeps its suite and its settings: with --resume, leave out {named}."
            )
        return _resumed(options["resume"], options)

    def _list(self) -> None:
        runs = list(Evaluation.objects.order_by("pk"))
        if not runs:
            self._say("There is no run yet: start one with 'daedalus eval run SUITE'.")
        figures = figures_by_run(runs)
        for run in runs:
            count = f"{figures[run.pk].resolved}/{figures[run.pk].total} resolved"
            self._say(
                f"{run.pk:<4} {run.state:9} {count:18} {run.name}, {run.suite_name}", to_stdout=True
            )

    def _say(self, text: str, *, to_stdout: bool = False) -> None:
        stream = self.stdout if to_stdout else self.stderr
        stream.write(UNSEEN.sub("\N{REPLACEMENT CHARACTER}", text), style_func=str)
        stream.flush()

    def _print(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self.stdout.write(piece, ending="")
        self.stdout.flush()


def _resumed(run_id: int, options: dict[str, Any]) -> Evaluation:
    names = ("retry_errors", "max_tokens", "max_cost_usd", "parallel")
    return resume_run(None, run_id, **{name: options[name] for name in names})


def _only(rows: Iterable[Any], names: list[str]) -> Any:
    missing = set(names)
    for row in rows:
        if row.instance_id in missing:
            missing.remove(row.instance_id)
            yield row
    if missing:
        raise Refusal(f"The suite has no instance {min(missing)}: check its instance_id.")


def _add_run_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("suite", nargs="?", help="a JSONL, JSON or Parquet file, exercise folders, or a hub name")
    add("--config", type=Path, metavar="FILE", help="YAML: each configuration in it is one run")
    add("--limit", type=_count, metavar="N", help="only the first N rows")
    add("--only", action="append", metavar="ID", help="only this instance; may be repeated")
    add("--split", help="of a data set on the hub (default: test)")
    add("--patches", choices=["gold", "empty"], help="score the reference patch or none: no model")
    add("--json", action="store_true", help="print the results as JSON, and nothing else")
    add("--max-tokens", type=_count, metavar="N", help="the budget of each run")
    add("--max-cost-usd", type=_dollars, metavar="USD", help="the same, in dollars")
    add("--instance-max-tokens", type=_count, metavar="N", help="the budget of each instance")
    add("--instance-max-cost-usd", type=_dollars, metavar="USD", help="the same, in dollars")
    add(
        "--parallel",
        type=lambda text: _count(text, MOST_PARALLEL),
        metavar="N",
        help=f"instances in flight at once (default: {USUAL_PARALLEL})",
    )
    add("--resume", type=_count, metavar="ID", help="go on with this run, or print its results")
    add("--retry-errors", action="store_true", help="run the errors of the same run again")
    add("--fresh", action="store_true", help="start anew, though the same run is unfinished")


def _add_mine_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("repo", metavar="REPO", help="a path, a known repository's name, owner/name or a URL")
    add("--out", required=True, metavar="FILE", help="the JSONL file to write or add to")
    add("--limit", type=_count, metavar="N", help="stop once FILE has N instances of REPO")
    add("--commits", type=_count, default=500, metavar="N", help="how far back to look (500)")
    add("--rev", default="HEAD", help="the newest commit to look at (HEAD)")
    add("--setup-command", metavar="COMMAND", help="in place of the detected one, or 'none'")
    add("--test-command", metavar="COMMAND", help="in place of the detected one")
    add("--image", default="", help="the Docker image to run in")


def _count(text: str, most: int = _LARGEST_COUNT) -> int:
    if not (re.fullmatch(r"[0-9]{1,16}", text) and 1 <= int(text) <= most):
        upper = f" to {most}" if most < _LARGEST_COUNT else ""
        raise ArgumentTypeError(f"give a whole number from 1{upper}, not {text!r}")
    return int(text)


def _dollars(text: str) -> float:
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise ArgumentTypeError(f"give an amount above 0, such as 2.50, not {text!r}")
    return amount
