"""A model reads a reviewed branch, part by part, and reports its findings on lines."""

from functools import cache
from pathlib import Path
from typing import Any

from agents.adapters.workspace.ancestry import commits_between
from agents.adapters.workspace.diffs import diff_between
from agents.flow.outcomes import Done, Outcome
from agents.flow.steps.consent import named_commits
from agents.flow.steps.items import evidence
from agents.flow.steps.review import NOT_SHOWN, part_characters, why_unseen
from agents.flow.steps.review_parts import in_parts, shown_part
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import FinalCall, converse
from agents.harness.roles import branch_reviewer
from agents.harness.step_context import StepContext
from agents.harness.tools.findings import Lines, lines_of, submit_findings
from agents.models import Check, Event, Finding
from agents.text.quotations import Quotation, bounded, fenced

_KIND = Check.Kind.BRANCH_REVIEW
_BRIEF = "briefs/branch_review"
_LONGEST_QUOTE = 300


def branch_review(step: StepContext, env: TaskEnvironment) -> Outcome:
    cursor = step.cursor
    diff = diff_between(env.clone, cursor.parent, cursor.change.tree)
    lines = lines_of(patch := step.clean(diff.text))
    agent = branch_reviewer(submit_findings(lines))
    parted = in_parts(patch, part_characters(step, agent), numbered=True)
    checks = [check for check in evidence(step) if check.kind != _KIND]

    @cache
    def export() -> Path:
        """The workspace holds the merge base."""
        return step.resources.enter_context(env.workspace.export(cursor.change.tree))

    variables: dict[str, Any] = {"branch": step.task.reviewed_name, "checks": checks}
    variables |= {"commits": _commits(step, env), "part_count": len(parted.parts)}
    calls: list[FinalCall] = []
    for number in range(len(parted.parts)):
        step.catch_up()  # With what a person has said during the last part.
        variables |= {"part": number, "diff": shown_part(parted, number, diff.files)}
        calls.append(converse(step, env, agent, _BRIEF, variables, export=export, part=number))
    objections = [each for each in calls if each.arguments["verdict"] != "approve"]
    said = (each.arguments.get("comments", "").strip() for each in objections or calls)
    unseen = parted.unseen({number: each.assignment for number, each in enumerate(calls)})

    check = step.final_transaction().checks.create(
        tree=cursor.change.tree,
        kind=_KIND,
        outcome=Check.Outcome.FAILED if objections else Check.Outcome.PASSED,
        model=calls[0].model,
        output=step.clean("\n\n".join(dict.fromkeys(filter(None, said)))),
        finding=f"Files shown: {len(diff.files) - len(unseen):,} of {len(diff.files):,}.",
        comparison={NOT_SHOWN: sorted(unseen)} if unseen else {},
        doubts={"unchecked": why_unseen(unseen)} if unseen else {},
    )
    Finding.objects.bulk_create(_findings(step, check, calls, lines))
    step.log(
        Event.Kind.REVIEW,
        f"{_KIND.label}: {'rework' if objections else 'approved'}\n{check.output}",
        actor=agent.name,
        level=Event.Level.WARNING if objections else Event.Level.INFO,
    )
    step.cursor = cursor.with_change(checks=[each.pk for each in (*checks, check)])
    return Done()


def _commits(step: StepContext, env: TaskEnvironment) -> str:
    commits = commits_between(env.clone, step.cursor.parent, step.task.reviewed_commit)
    listed = Quotation(source="The branch's commits", text=named_commits(commits))
    return fenced(bounded([listed], step.clean))


def _findings(
    step: StepContext, check: Check, calls: list[FinalCall], lines: Lines
) -> list[Finding]:
    """Two parts' reviews may report the same thing, which then counts once."""
    findings = {}
    for call in calls:
        is_rework = call.arguments["verdict"] != "approve"
        usual = Finding.Severity.BLOCKING if is_rework else Finding.Severity.MINOR
        for each in call.arguments.get("findings", ()):
            path, side, line = each["path"], each.get("side", "new"), int(each["line"])
            # Only a secret that was added since the call, and is now masked, can hide its line.
            code = lines.get((path, side), {}).get(line, "").removesuffix("\r")
            findings[path, side, line, each["text"]] = Finding(
                review=check,
                path=step.clean(path),
                side=side,
                line=line,
                code=code[:_LONGEST_QUOTE],
                severity=each.get("severity", usual),
                text=step.clean(each["text"].strip()),
            )
    return list(findings.values())
