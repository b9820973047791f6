"""A pull request's title and body.

A forge acts on mentions, references and commands in them, so all text but our own is defused.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agents.adapters.workspace.ancestry import LoggedCommit
from agents.text.cleaning import headline

LONGEST_BODY = 60_000  # Bytes. GitHub takes 65,536 characters, and GitLab more.
_LEAST_ROOM = 500  # Enough to name a follow-up's task.

# @name, #1, !1, GH-1, PROJECT-1 and addresses: each mentions someone, or links or closes something.
_WOULD_ACT = re.compile(r"(?<=[@#])(?=\S)|(?<=[!-])(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.I)
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_PENDING_HUNKS = re.compile(r"^- Hunks of code: [^\r\n]*\d pending\.[^\r\n]*", re.MULTILINE)
_CUT = "\n\nThe rest is left out for its length. The task's page has all of it."

# Masks secrets. It is applied first, since a secret that is cut or escaped is no longer found.
Mask = Callable[[str], str]


@dataclass(frozen=True)
class CommittedChange:
    """One approved commit."""

    commit: str
    title: str
    summary: str
    approver: str
    evidence: Sequence[str]
    risks: Sequence[str]
    hunks: str = ""  # How many the tests check, and where the others are.


def title_of(text: str, mask: Mask) -> str:
    return _disarmed(headline(mask(text), 120))


def body_of(
    *,
    request: str,
    task_url: str,
    closes: Sequence[int],
    plan: Sequence[tuple[str, str]],
    changes: Sequence[CommittedChange],
    mask: Mask,
    others: Sequence[LoggedCommit] = (),
) -> str:
    """The body. Each line begins with our own words, so none is a GitLab quick action."""
    lines = [f"Closes #{number}" for number in closes]
    lines += ["", f"**Request:** {inert(mask(request), 2000)}", ""]
    lines += [f"Written by agents in [a Daedalus task]({task_url}). People merge."]
    lines += [*_by_people(others, mask), *(["", "## Plan"] if plan else [])]
    for number, (description, acceptance) in enumerate(plan, 1):
        lines.append(f"- **Item {number}:** {inert(mask(description))}")
        if acceptance:
            lines.append(f"  - Done when: {inert(mask(acceptance))}")
    lines += ["", "## Evidence", *_evidence(changes, mask)]
    return within("\n".join(lines).strip(), LONGEST_BODY)


def with_follow_up(
    body: str, *, task_url: str, changes: Sequence[CommittedChange], mask: Mask
) -> str:
    """Append a follow-up's evidence, keeping people's edits. A repeat appends nothing."""
    new = [change for change in changes if _heading(change) not in body]
    was_cut = _CUT.strip() in body.partition(f"({task_url})")[2]
    if not new or was_cut:
        return body
    lines = ["", "", "## Follow-up", f"Written by agents in [a Daedalus task]({task_url})."]
    room = max(LONGEST_BODY - len(body.encode()), _LEAST_ROOM)
    return body + within("\n".join([*lines, *_evidence(new, mask)]), room)


def with_others(body: str, others: Sequence[LoggedCommit], mask: Mask) -> str:
    """Append those of people's commits that the body does not list yet."""
    new = [commit for commit in others if commit.id[:12] not in body]
    room = LONGEST_BODY - len(body.encode())
    if not new or room < _LEAST_ROOM:
        return body
    return body + within("\n".join(["", *_by_people(new, mask)]), room)


def awaits_marks(body: str) -> bool:
    return bool(_PENDING_HUNKS.search(body))


def with_marks(body: str, changes: Sequence[CommittedChange], mask: Mask) -> str:
    """Rewrite each change's line about hunks that were pending, and nothing else."""
    for change in changes:
        start = body.find(_heading(change))
        found = _PENDING_HUNKS.search(body, start) if start >= 0 else None
        if found and "\n### " not in body[start : found.start()]:
            body = f"{body[: found.start()]}- {inert(mask(change.hunks))}{body[found.end() :]}"
    return body


def _by_people(others: Sequence[LoggedCommit], mask: Mask) -> list[str]:
    lines = [
        f"- {each.id[:12]} by {inert(mask(each.author), 80)}: {inert(mask(each.subject), 200)}"
        for each in others
    ]
    heading = ["", "## Commits by people", "These were not approved in Daedalus."]
    return heading + lines if others else []


def _heading(change: CommittedChange) -> str:
    return f"### {change.commit[:12]}"


def _evidence(changes: Sequence[CommittedChange], mask: Mask) -> list[str]:
    lines = []
    for change in changes:
        lines += ["", f"{_heading(change)} {inert(mask(change.title), 200)}"]
        lines.append(f"- Author's summary: {inert(mask(change.summary))}")
        lines += [f"- {inert(mask(line))}" for line in (*change.evidence, change.hunks) if line]
        lines += [f"- **Flagged:** {inert(mask(risk))}" for risk in change.risks]
        lines.append(f"- Approved by {inert(change.approver)}")
    return lines


def within(text: str, room: int) -> str:
    if len(text.encode()) <= room:
        return text
    return text.encode()[: room - len(_CUT)].rpartition(b"\n")[0].decode() + _CUT


def inert(text: str, limit: int = 1000) -> str:
    return _MARKUP.sub(r"\\\g<0>", _disarmed(headline(" ".join(text.split()), limit)))


def _disarmed(text: str) -> str:
    return _WOULD_ACT.sub("\N{ZERO WIDTH SPACE}", text)
