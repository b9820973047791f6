"""How many hunks of real commits get a verdict, and what that costs in test runs.

    .venv/bin/python -m benchmarks.hunks CLONE --test COMMAND [--setup COMMAND]
        [--start REVISION] [--commits 5] [--most-hunks 8] >> results.jsonl
    .venv/bin/python -m benchmarks.hunks --sum results.jsonl

Each commit goes through a review task, with a scripted reviewer, and then through the worker's own
job. It takes the latest commits up to `--start` that change from 1 to `--most-hunks` hunks of code,
and are no releases.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import django

from tests.support.branches import verdict
from tests.support.model_server import ModelServer, say
from tests.support.repositories import git


def commits_of_code(repository: Path, start: str, most_hunks: int) -> Iterator[str]:
    from agents.adapters.workspace.clone import PrivateClone
    from agents.adapters.workspace.target import Target
    from agents.flow.evidence.hunks.changes import changed_code

    git(repository, "checkout", "--quiet", "-B", "trial", start)
    clone = PrivateClone(repository.with_name("store"))
    clone.take_head(Target(repository))
    no_release = ("--invert-grep", "-E", "--grep=^(Release|Prepare v|Bump version)")
    listed = git(repository, "rev-list", "--no-merges", "--min-parents=1", *no_release, "HEAD")
    for commit in listed.split():
        hunks = changed_code(clone, clone.tree_of(f"{commit}^"), clone.tree_of(commit)).hunks
        if len(hunks) <= most_hunks and any(hunk.file.new.grammar for hunk in hunks):
            yield commit


def mark(site: Any, commit: str) -> dict[str, Any]:
    from agents.engine.workers.hunk_marks import mark_due_changes
    from agents.flow.evidence.hunks.judging import Judge

    git(site.repository, "checkout", "--quiet", "-B", "trial", f"{commit}^")
    git(site.repository, "branch", "--force", "change", commit)
    task = site.start(None, "", review="change")
    approval = task.approvals.first()
    if not (approval and approval.marking):
        return {"commit": commit, "problem": task.error or task.question or task.phase}
    judges = []

    def add(judge: Judge, run: Any, real: Any = Judge.add) -> None:
        judges.append(judge)
        real(judge, run)

    with patch.object(Judge, "add", add):
        mark_due_changes()
    approval.marking.refresh_from_db()
    return {
        "commit": commit,
        "hunks": approval.hunks,
        "runs": len(judges[-1].runs),
        "seconds": approval.marking.seconds,
        "one_run": statistics.median(run.seconds for run in judges[-1].controls),
    }


def run_trial(options: argparse.Namespace) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throw-away home.
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from agents.actions.choosing import choose_repository
    from tests.support.site import Site

    call_command("migrate", verbosity=0)
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(lambda request: verdict("approve") if request.tools else say("Code.")) as model,
    ):
        repository = Path(folder, options.clone.name)
        git(folder, "clone", "--quiet", options.clone.resolve(), repository)
        git(repository, "remote", "remove", "origin")
        site = Site(model, repository, model.environment() | {"TARGET_REPO_PATH": str(repository)})
        settings.READ_ENVIRONMENT, settings.HUNK_CHECK_SECONDS = site.environment.copy, 900
        row = choose_repository(site.admin, "")
        row.test_command, row.setup_command = options.test, options.setup
        row.lint_command = row.build_command = "none"
        row.approve_setup = False
        row.save()
        commits = commits_of_code(repository, options.start, options.most_hunks)
        for commit in list(islice(commits, options.commits)):
            print(json.dumps({"repository": repository.name, **mark(site, commit)}), flush=True)


def sum_up(results: Path) -> None:
    groups = defaultdict(list)
    for row in map(json.loads, results.read_text().splitlines()):
        if "problem" in row:
            print(f"{row['repository']} {row['commit'][:10]}: {row['problem']}", file=sys.stderr)
        else:
            groups[row["repository"]].append(row)
    groups["all"] = [row for rows in groups.values() for row in rows]
    for name, rows in groups.items():
        verdicts = Counter(hunk["verdict"] for row in rows for hunk in row["hunks"])
        costs = [row["seconds"] / row["one_run"] for row in rows]
        print(
            f"{name}: {len(rows)} commits, {verdicts.total()} hunks, {dict(verdicts)}, "
            f"{sum(row['runs'] for row in rows)} runs. One commit costs "
            f"{statistics.median(costs):.1f}x one test run in the median, {max(costs):.1f}x at most"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, nargs="?")
    parser.add_argument("--test", default="", help="by default, the detected command")
    parser.add_argument("--setup", default="", help="by default, the detected command")
    parser.add_argument("--start", default="HEAD")
    parser.add_argument("--commits", type=int, default=5)
    parser.add_argument("--most-hunks", type=int, default=8)
    parser.add_argument("--sum", type=Path, help="sum up a file of results")
    arguments = parser.parse_args()
    if not (arguments.sum or arguments.clone):
        parser.error("Name a clone of a repository, or a file of results with --sum.")
    sum_up(arguments.sum) if arguments.sum else run_trial(arguments)
