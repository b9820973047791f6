from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from agents.management.base import DaedalusCommand
from agents.management.worker_state import adopt_worker_paths
from agents.queries.verification import Verdict, verify_revision


class Command(DaedalusCommand):
    help = "Exit with 0 only if a commit is exactly what a stored approval names."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("rev", help="a commit, a branch, or a range such as main..BRANCH")
        parser.add_argument("--repo", default="", help="a repository's name, URL or folder")

    def handle(self, *, rev: str, repo: str, **options: Any) -> None:
        adopt_worker_paths()
        place, verdicts = verify_revision(rev, repo)
        self.stdout.write(f"In {place}:")
        for verdict in verdicts:
            self.stdout.write(_report(verdict))
        if failed := sum(bool(verdict.objections) for verdict in verdicts):
            which = rev if len(verdicts) == 1 else f"{failed} of the {len(verdicts)} commits"
            raise CommandError(f"The record does not vouch for {which}.")


def _report(verdict: Verdict) -> str:
    name, approval = verdict.commit.id[:12], verdict.approval
    if verdict.objections or approval is None:
        return f"FAILED    {name}: {'; '.join(verdict.objections)}."
    lines = [
        f"verified  {name}: approved by {approval.decider_name} on "
        f"{approval.decided_at:%Y-%m-%d at %H:%M %Z} (task #{approval.task_id}, "
        f"approval {approval.pk}, {approval.branch})",
        *map(str, approval.evidence),
        *filter(None, [approval.left_out_note]),
    ]
    if flagged := [each["type"] for each in approval.triggers if each["type"] != "commit"]:
        lines.append(f"Flagged: {', '.join(flagged)}")
    return "\n          ".join(lines)
