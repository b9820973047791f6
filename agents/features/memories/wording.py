"""What counts as something learnt, and when two such things are the same."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from agents.text.cleaning import headline

LONGEST = {"text": 600, "mistake": 400, "enforcement": 200, "paths": 500}
MOST_PER_CALL = 5

_ARTICLES = frozenset({"a", "an", "the", "please"})
_ACKNOWLEDGEMENTS = frozenset(
    {"yes", "no", "ok", "okay", "go", "on", "ahead", "continue", "thanks", "thank", "you", "fine"}
    | {"good", "looks", "lgtm", "try", "again", "retry", "sure", "none", "nothing", "n/a"}
)


class Kind(StrEnum):
    ARCHITECTURE = "architecture"
    STYLE = "style"
    INSIGHT = "insight"
    LESSON = "lesson"


class Source(StrEnum):
    AGENT = "agent"
    REVIEW = "review"
    CHECK = "check"
    PERSON = "person"
    MAINTAINER = "maintainer"


@dataclass(frozen=True)
class Learnt:
    kind: Kind
    source: Source
    text: str  # Of a lesson, its rule.
    mistake: str = ""
    enforcement: str = ""

    def fit_to_store(self, clean: Callable[[str], str]) -> "Learnt":
        """A masked and shortened copy. Masking comes first, or a cut could leave half a secret."""
        fields: dict[str, Any] = {
            name: headline(single_line(clean(getattr(self, name))), LONGEST[name])
            for name in ("text", "mistake", "enforcement")
        }
        return replace(self, **fields)


def single_line(text: str) -> str:
    """The text on one line, so that a memory can never pose as a heading of a prompt."""
    return " ".join(text.split())


def fingerprint(text: str) -> str:
    """A digest that is equal for texts that differ only in case, spacing, punctuation, articles."""
    return hashlib.sha256(" ".join(_words(text)).encode()).hexdigest()


def says_something(text: str) -> bool:
    return any(word not in _ACKNOWLEDGEMENTS for word in _words(text))


def _words(text: str) -> list[str]:
    words = unicodedata.normalize("NFKC", text).casefold().split()
    bare = (word.lstrip("\"'`(").rstrip("\"'`).,;:!?\N{HORIZONTAL ELLIPSIS}") for word in words)
    return [word for word in bare if word and word not in _ARTICLES]


def learnt_by_model(given: Any) -> list[Learnt]:
    """What can be used of a closing call's `learnt`, whatever shape it came in."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return []
    found = (_one_learnt(each) for each in (given if isinstance(given, list) else [given]))
    return [each for each in found if each][:MOST_PER_CALL]


def _one_learnt(given: Any) -> Learnt | None:
    if not isinstance(given, dict):
        return None
    said = {name: value.strip() for name, value in given.items() if isinstance(value, str)}
    text, mistake = said.get("text") or said.get("rule", ""), said.get("mistake", "")
    if not says_something(text):
        return None
    try:
        kind = Kind(said.get("kind", "").lower())
    except ValueError:
        kind = Kind.LESSON if mistake else Kind.INSIGHT
    return Learnt(kind, Source.AGENT, text, mistake, said.get("enforcement", ""))


def with_fallbacks(by_model: Sequence[Learnt], fallbacks: Sequence[Learnt]) -> list[Learnt]:
    """Each of the model's lessons takes the place of one fallback, and fills its gaps from it.

    Never that of a person's words: the lesson may be about something else.
    """
    unused = [each for each in fallbacks if says_something(each.text)]
    learnt = []
    for each in by_model:
        cause = next((other for other in unused if other.source != Source.PERSON), None)
        if each.kind != Kind.LESSON or cause is None:
            learnt.append(each)
            continue
        unused.remove(cause)
        mistake, enforcement = each.mistake or cause.mistake, each.enforcement or cause.enforcement
        learnt.append(replace(each, mistake=mistake, enforcement=enforcement))
    return learnt + unused


def listed_paths(paths: Sequence[str]) -> str:
    """As many of the paths as fit in a memory, one to a line."""
    listed = ""
    for path in paths:
        if path.isprintable() and len(listed) + len(path) < LONGEST["paths"]:
            listed += f"{path}\n"
    return listed.strip()
