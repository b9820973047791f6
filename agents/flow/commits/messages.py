"""Commit messages: a model's is tidied for commitlint, and a person's is only checked."""

import re
import textwrap

from agents.flow.commits.identity import kept_lines
from agents.refusals import Refusal
from agents.text.cleaning import UNSEEN, headline
from agents.text.decoding import BYTE_ORDER_MARK

_LONGEST_LINE = 100
_WRAPPED_AT = 72
_LONGEST_SCOPE = 40
_TYPES = "feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert"
_SPELLINGS = {"feature": "feat", "bugfix": "fix", "hotfix": "fix", "doc": "docs", "tests": "test"}
_CONVENTIONAL = re.compile(
    rf"({_TYPES}|{'|'.join(_SPELLINGS)}) ?(?:\(([^()]*)\))?(!?) ?:(.*)", re.IGNORECASE | re.ASCII
)
_TYPE_OF_VERB = {"fix": "fix", "refactor": "refactor", "document": "docs", "test": "test"}
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w -]*")
_LABEL = re.compile(r"^(?:#+ +)?(?:\**(?:commit message|subject):\** *)?", re.IGNORECASE)
_WRAPPED = re.compile(r"""(`{1,3}|\*\*|"|')((?:(?!\1).)+)\1""", re.DOTALL)
_INDENT = re.compile(r" {0,8}(?:[-*+] |\d{1,2}[.)] )?")
_URL = re.compile(r"\bhttps?://\S")


def conventional_message(written: str, *, fallback: str, default_type: str = "feat") -> str:
    """The text as a Conventional Commit, without the trailers that only Daedalus may write."""
    first, *body = _unwrapped(written) or _unwrapped(fallback) or [""]
    if match := _CONVENTIONAL.fullmatch(first):
        kind, scope, subject = match[1].lower(), (match[2] or "").strip(), match[4]
        scope = f"({scope})" if 0 < _length(scope) <= _LONGEST_SCOPE else ""
        lead = f"{_SPELLINGS.get(kind, kind)}{scope}{match[3]}: "
    else:
        subject = first
        lead = f"{_TYPE_OF_VERB.get(first.partition(' ')[0].lower(), default_type)}: "
    subject = _subject(subject) or _subject(fallback.strip().partition("\n")[0])
    header = lead + (subject or "apply the approved change")
    if _length(header) > _LONGEST_LINE:
        body = [subject, "", *kept_lines("\n".join(body))]
        header = f"{lead}{_wrapped(subject, _LONGEST_LINE - len('...') - _length(lead))[0]}..."
    lines = kept_lines("\n".join(part for line in body for part in _body_lines(line)))
    return "\n".join([header, "", *lines]).strip()


def _unwrapped(written: str) -> list[str]:
    """The lines of the message itself, without the Markdown or the remarks around it."""
    lines = kept_lines(written)
    fences = [number for number, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if fences and not _CONVENTIONAL.fullmatch(lines[0]):
        inside = lines[fences[0] + 1 : fences[-1] if fences[1:] else None]
        if not fences[0] or (inside and _CONVENTIONAL.fullmatch(inside[0])):
            lines = inside
    lines = kept_lines(_bare(_LABEL.sub("", "\n".join(lines).strip()).strip()))
    return [_bare(lines[0]).strip(), *lines[1:]] if lines else []


def _bare(text: str) -> str:
    return match[2] if (match := _WRAPPED.fullmatch(text)) else text


def _subject(text: str) -> str:
    # Parsers take the last "): " for the end of the scope.
    words = re.sub(r"\)!?: ", "), ", " ".join("".join(kept_lines(text)).split()))
    first, space, rest = words.strip(f". {BYTE_ORDER_MARK}").partition(" ")
    if first[1:] == first[1:].lower():
        first = first.lower()
    if first[:1].istitle() or (first[:1].islower() and first[0].upper() == first[0]):
        first = f"`{first}`"  # A name such as HTTP keeps its capitals only in quotes.
    return f"{first}{space}{rest}"


def _body_lines(line: str) -> list[str]:
    if _length(line) <= _LONGEST_LINE:
        return [line]
    line = line.expandtabs(4)
    lead = _INDENT.match(line)[0]  # type: ignore[index]
    parts = _wrapped(line[len(lead) :].strip(), _WRAPPED_AT, whole_words=True)
    # Only a line with a link may stay long.
    parts = [
        piece for p in parts for piece in ([p] if _URL.search(p) else _wrapped(p, _WRAPPED_AT))
    ]
    return [f"{' ' * len(lead) if number else lead}{part}" for number, part in enumerate(parts)]


def _wrapped(text: str, width: int, *, whole_words: bool = False) -> list[str]:
    width = width if _length(text) == len(text) else width // 2
    return textwrap.wrap(text, width, break_long_words=not whole_words, break_on_hyphens=False)


def _length(text: str) -> int:
    """The length as commitlint's JavaScript counts it, where an emoji is two."""
    return len(text) + sum(character > "\uffff" for character in text)


def edited_message(written: str) -> str:
    """A message that a person wrote. Unlike a model's, it is never reworded. Raises Refusal."""
    for line in written.splitlines():
        seen = UNSEEN.sub("", line)
        if seen.strip() and not kept_lines(seen):
            raise Refusal(
                f'Only Daedalus writes the trailer "{headline(seen, 60)}": '
                "remove that line from the commit message."
            )
    if not (lines := kept_lines(written)):
        raise Refusal("The commit message is empty: write at least a subject line.")
    return "\n".join(lines)
