"""Branch names, commit messages, and the digest that ties an approval to one commit."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Container
from datetime import date
from itertools import count

_SLUG_LENGTH = 40
_SUBJECT_LENGTH = 100
_TYPES = "feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert"
_CONVENTIONAL = re.compile(rf"({_TYPES})((?:\([^()\n]+\))?!?): *(\S.*)", re.IGNORECASE)
_TYPE_OF_VERB = {"fix": "fix", "refactor": "refactor", "document": "docs", "test": "test"}
_OUR_TRAILER = re.compile(r"\s*(?:daedalus-[\w-]+|approved-by)\s*:", re.IGNORECASE)


def branch_name(task_text: str, day: date, taken: Container[str]) -> str:
    ascii_text = unicodedata.normalize("NFKD", task_text[:500]).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", ascii_text.lower())) or "task"
    if len(slug) > _SLUG_LENGTH:
        slug = slug[: _SLUG_LENGTH + 1].rsplit("-", 1)[0][:_SLUG_LENGTH]
    stem = f"feature/{day.isoformat()}-{slug}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def conventional_message(written: str, *, fallback: str, default_type: str = "feat") -> str:
    """A model's message as a Conventional Commit, without any trailer that only we may write."""
    subject, *body = kept_lines(written) or kept_lines(fallback) or ["apply the approved change"]
    if match := _CONVENTIONAL.fullmatch(subject):
        subject = f"{match[1].lower()}{match[2]}: {match[3]}"
    else:
        kind = _TYPE_OF_VERB.get(subject.split()[0].lower(), default_type)
        if subject[1:2].islower():
            subject = subject[0].lower() + subject[1:]
        subject = f"{kind}: {subject}"
    if len(subject) > _SUBJECT_LENGTH:
        body = [subject.partition(": ")[2], *body]
        subject = subject[: _SUBJECT_LENGTH - 3].rstrip() + "..."
    return f"{subject}\n\n{chr(10).join(body).strip()}".strip()


def with_trailers(message: str, *, task_id: int, approver: str, digest: str) -> str:
    return (
        f"{message}\n\n"
        f"Daedalus-Task: {task_id}\nApproved-by: {approver}\nDaedalus-Approval: {digest}\n"
    )


def digest_named_in(message: str) -> str:
    found = re.findall(r"^Daedalus-Approval: (\w+)$", message, re.MULTILINE)
    return found[-1] if found else ""


def approval_digest(*, repository: str, branch: str, parent: str, tree: str, message: str) -> str:
    named = json.dumps([repository, branch, parent, tree, message])
    return hashlib.sha256(named.encode()).hexdigest()


def kept_lines(text: str) -> list[str]:
    lines = (re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", line).rstrip() for line in text.splitlines())
    return "\n".join(line for line in lines if not _OUR_TRAILER.match(line)).strip().splitlines()
