"""Python's own parsers, on text that a stranger wrote and from any thread."""

import ast
import configparser
import re
import threading
import tomllib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# All threads share the warning filters and, in early releases of 3.11, the depth count of `ast`.
_one_at_a_time = threading.Lock()

# The time that tomllib and configparser take grows with the square of each of these.
_MOST_KEY_PARTS = 50
_MOST_INI_LINES = 20_000
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_LONG_KEY = re.compile(rf"(?:^|[{{,\[])(?:[ \t]*+{_KEY_PART}){{{_MOST_KEY_PARTS}}}", re.MULTILINE)
_LONG_GAP = re.compile(r"(?<=\S)[^\S\n]{20,}")


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a parser's warnings, which would fill the log. This holds a lock, so do not wait."""
    with _one_at_a_time, warnings.catch_warnings(action="ignore"):
        yield


def parse_python(source: str) -> ast.Module:
    with quietly():
        return ast.parse(source)


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML in bounded time. Raises ValueError."""
    if _LONG_KEY.search(text):
        raise ValueError(f"a key has over {_MOST_KEY_PARTS} parts")
    return tomllib.loads(text)


def parse_ini(text: str) -> dict[str, Any]:
    """Parse INI in bounded time. Raises ValueError or configparser.Error."""
    if text.count("\n") > _MOST_INI_LINES:
        raise ValueError(f"it has over {_MOST_INI_LINES:,} lines")
    parser = configparser.RawConfigParser(strict=False)
    # .editorconfig has settings before its first section.
    parser.read_string("[ ]\n" + _LONG_GAP.sub(" ", text))
    if len(parser.defaults()) * len(parser) > _MOST_INI_LINES:
        raise ValueError("it has too many defaults for so many sections")
    return {section: dict(parser.items(section)) for section in parser.sections()}
