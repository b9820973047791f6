"""The closing tool of a branch's reviewer, whose findings must lie on lines of the diff."""

from collections.abc import Mapping
from functools import partial

from agents.adapters.workspace.patches import parse_patch
from agents.harness.tools.closing import SUBMIT_REVIEW
from agents.harness.tools.tool import Arguments, Tool, text, whole_number

MOST_FINDINGS = 30  # For each part of a diff.
_LONGEST_TEXT = 2000
_NAMED_RANGES = 20

Lines = Mapping[tuple[str, str], Mapping[int, str]]  # By path and side, and then by number.

_FINDINGS = {
    "type": "array",
    "maxItems": MOST_FINDINGS,
    "items": {
        "type": "object",
        "properties": {
            "path": text("A file of the diff."),
            "line": whole_number("The number that begins the line in the diff."),
            "side": text("old for a removed line. Else leave it out.", enum=["new", "old"]),
            "severity": text("blocking if it must be mended first.", enum=["blocking", "minor"]),
            "text": text("What is wrong, and what to do.", minLength=1, maxLength=_LONGEST_TEXT),
        },
        "required": ["path", "line", "text"],
    },
}


def lines_of(patch: str) -> Lines:
    lines: dict[tuple[str, str], dict[int, str]] = {}
    for file in parse_patch(patch):
        for line in (line for hunk in file.hunks for line in hunk.lines):
            for side, number in (("old", line.old), ("new", line.new)):
                if number:
                    lines.setdefault((file.path, side), {})[number] = line.text
    return lines


def submit_findings(lines: Lines) -> Tool:
    optional = {"comments": text("Your overall judgement, briefly."), "findings": _FINDINGS}
    name, description = SUBMIT_REVIEW.name, SUBMIT_REVIEW.description
    return Tool(name, description, SUBMIT_REVIEW.required, optional, check=partial(_faults, lines))


def _faults(lines: Lines, arguments: Arguments) -> str | None:
    findings = arguments.get("findings", [])
    if arguments["verdict"] == "approve":
        if any(each.get("severity") == "blocking" for each in findings):
            return "A blocking finding needs the verdict rework. Change one of the two."
    elif not (findings or arguments.get("comments", "").strip()):
        return "A rework verdict needs findings or comments that say what to change."
    misplaced = [fault for each in findings if (fault := _misplaced(lines, each))]
    if not misplaced:
        return None
    return " ".join([*misplaced, "Call again with all findings. Put the rest in `comments`."])


def _misplaced(lines: Lines, finding: Arguments) -> str:
    path, side = finding["path"], finding.get("side", "new")
    if not (shown := lines.get((path, side))):
        return f"The diff has no line on the {side} side of {path}."
    if finding["line"] in shown:
        return ""
    starts = [number for number in shown if number - 1 not in shown]
    ends = [number for number in shown if number + 1 not in shown]
    ranges = [f"{start}-{end}" for start, end in zip(starts, ends, strict=True)][:_NAMED_RANGES]
    return f"The diff has no {side} line {finding['line']} of {path}, only {', '.join(ranges)}."
