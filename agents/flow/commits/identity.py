"""Branch names, trailers, and the digest that ties an approval to one commit."""

import hashlib
import json
import re
from collections.abc import Container, Sequence
from datetime import date
from itertools import count

from anyascii import anyascii

_SLUG_LENGTH = 40
_OUR_TRAILER = re.compile(r"\s*(?:daedalus-[\w-]+|approved-by)\s*:", re.IGNORECASE)


def branch_name(task_text: str, day: date, taken: Container[str]) -> str:
    ascii_text = "".join(map(_romanised, task_text[:500]))
    slug = "-".join(re.findall(r"[a-z0-9]+", ascii_text.lower())) or "task"
    if len(slug) > _SLUG_LENGTH:
        slug = slug[: _SLUG_LENGTH + 1].rsplit("-", 1)[0][:_SLUG_LENGTH]
    stem = f"feature/{day.isoformat()}-{slug}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _romanised(character: str) -> str:
    if character.isascii() or not character.isalpha():
        return anyascii(character)
    letters = anyascii(character).replace("'", "")  # As for Russian's soft sign.
    is_ideograph = "\u3400" <= character <= "\u9fff"  # Chinese has no spaces between words.
    return f" {letters} " if is_ideograph else letters


def with_trailers(message: str, *, task_id: int, approver: str, digest: str) -> str:
    return (
        f"{message}\n\n"
        f"Daedalus-Task: {task_id}\nApproved-by: {approver}\nDaedalus-Approval: {digest}\n"
    )


def digest_named_in(message: str) -> str:
    found = re.findall(r"^Daedalus-Approval: (\w+)$", message, re.MULTILINE)
    return found[-1] if found else ""


def approval_digest(
    *,
    repository: str,
    branch: str,
    parent: str,
    tree: str,
    message: str,
    merged: str = "",
    left_out: Sequence[str] = (),
) -> str:
    """`merged` is a merge's second parent, and `left_out` the roles that had no part in it."""
    parents = [parent, merged] if merged else parent
    named = json.dumps([repository, branch, parents, tree, message, *left_out])
    return hashlib.sha256(named.encode()).hexdigest()


def kept_lines(text: str) -> list[str]:
    lines = (re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", line).rstrip() for line in text.splitlines())
    return "\n".join(line for line in lines if not _OUR_TRAILER.match(line)).strip().splitlines()
