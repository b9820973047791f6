"""Syntax colours, line by line."""

import time
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

from agents.web.rendering.text import plain

SECONDS_PER_DIFF = 1.0
_TOKENS_PER_LOOK_AT_THE_CLOCK = 32
# Some lexers take quadratic time over a long line, and minified code gains nothing from colour.
_LONGEST_COLOURED_LINE = 500
_CLASSES = (
    (Comment, "tok-comment"),
    (String, "tok-string"),
    (Number, "tok-constant"),
    (Keyword.Constant, "tok-constant"),
    (Keyword, "tok-keyword"),
    (Operator.Word, "tok-keyword"),
    (Name.Function, "tok-name"),
    (Name.Class, "tok-name"),
    (Name.Decorator, "tok-name"),
    (Name.Tag, "tok-name"),
    (Name.Builtin, "tok-constant"),
    (Generic.Heading, "tok-constant"),
    (Generic.Subheading, "tok-constant"),
)


class Highlighter:
    """Highlights one diff within a budget of CPU time. Any lines after that stay plain."""

    def __init__(self) -> None:
        self._deadline = time.thread_time() + SECONDS_PER_DIFF

    def lines(self, path: str, lines: list[str]) -> list[str]:
        """HTML for each line. Colour is dropped where a lexer would alter a single character."""
        source = "".join(f"{line}\n" for line in lines)
        fits = all(len(line) <= _LONGEST_COLOURED_LINE for line in lines)
        tokens = self._tokens(path, source) if fits else []
        if "".join(text for _, text in tokens) != source:
            return [plain(line) for line in lines]
        html = {token: _html(*token) for token in set(tokens)}
        return "".join(html[token] for token in tokens).split("\n")[:-1]

    def _tokens(self, path: str, source: str) -> list[tuple[Any, str]]:
        name = PurePosixPath(path)
        lexer = self._has_time() and _lexer_for(f"file{name.suffix}" if name.suffix else name.name)
        if not lexer:
            return []
        tokens = []
        for number, (_, kind, text) in enumerate(lexer.get_tokens_unprocessed(source)):
            if number % _TOKENS_PER_LOOK_AT_THE_CLOCK == 0 and not self._has_time():
                return []
            tokens.append((kind, text))
        return tokens

    def _has_time(self) -> bool:
        return time.thread_time() < self._deadline


def _html(kind: Any, text: str) -> str:
    html = plain(text)
    if not (name := _class_of(kind)):
        return html
    return "\n".join(part and f'<span class="{name}">{part}</span>' for part in html.split("\n"))


@lru_cache(maxsize=256)
def _lexer_for(filename: str) -> Lexer | None:
    found = find_lexer_class_for_filename(filename)
    return found() if found else None


@lru_cache(maxsize=256)
def _class_of(kind: Any) -> str:
    return next((name for family, name in _CLASSES if kind in family), "")
