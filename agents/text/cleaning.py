"""Making outside text safe to store, show and send to a model."""

import re
from collections.abc import Sequence

import regex

UNSEEN = regex.compile(
    r"[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[ \t\n]]"
    r"(?<!\p{Extended_Pictographic}\ufe0f)",  # That one only gives an emoji its colours.
    regex.VERSION1,
)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")


def storable(text: str) -> str:
    """Replace what databases refuse: NUL, and the surrogates that stand for undecodable bytes."""
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\N{SYMBOL FOR NULL}")


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def with_unseen_named(text: str) -> str:
    return UNSEEN.sub(lambda found: f"<{code_point(found[0])}>", text)


def without_url_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)


def clipped(text: str, limit: int) -> str:
    """Keep a long text's head and tail, which say what it is and how it ended."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters left out ...]\n{text[-half:]}"


def headline(text: str, limit: int = 100) -> str:
    line = next(iter(text.strip().splitlines()), "")
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "\N{HORIZONTAL ELLIPSIS}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def fenced(text: str) -> str:
    """Put the text in a Markdown fence that nothing in the text can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}"
