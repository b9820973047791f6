"""Streams the rows of a JSONL or JSON file.

`datasets` gives the lines of JSONL as text. Its JSON reader would infer one type for each column,
and so turn the version 1.10 into 1.1, fail the whole file on one broken line, and hold an array in
memory. So each row is parsed here, where an array is also cut into its rows.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from agents.text.decoding import without_mark
from research.suites.dataset_rows import text_lines
from research.suites.instances import BadRow
from research.suites.rows import bad_row

LONGEST_ROW = 20_000_000  # Characters.
_CHUNK = 65_536
_SIGN = re.compile(r'\\.?|["{}]', re.DOTALL)
_BETWEEN_ROWS = " \t\r\n[],"


def json_rows(path: Path) -> Iterator[tuple[int, object]]:
    """Each row with its number. One that cannot be parsed comes as a BadRow."""
    with _open(path) as file:
        by_line = _has_a_row_on_each_line(file)
        file.seek(0)
        texts = text_lines(path, file.encoding) if by_line else _objects(file)
        for number, text in enumerate(texts, 1):
            # Files that were joined have a BOM in the middle.
            if text := without_mark(text.strip()):
                yield number, _parse(number, text)


def is_one_row_a_line(path: Path) -> bool:
    """Whether a file is JSONL in UTF-8, so that a row can be appended."""
    with _open(path) as file:
        return file.encoding.startswith("utf-8") and _has_a_row_on_each_line(file)


def _open(path: Path) -> TextIO:
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return path.open(encoding=encoding, errors=errors)


def _has_a_row_on_each_line(file: TextIO) -> bool:
    """Tell JSONL from JSON by content, since each is often saved under the other's name."""
    start = file.read(_CHUNK).lstrip()
    return not re.match(r'\[\s*(?:[{\]]|$)|\{[ \t]*\n\s*"', start)


def _objects(file: TextIO) -> Iterator[str]:
    """Cut text at its outermost braces, without parsing, so that a fault spoils only its row."""
    depth, in_text, held, carried = 0, False, "", ""
    while chunk := file.read(_CHUNK):
        chunk, carried, start = carried + chunk, "", 0
        for sign in _SIGN.finditer(chunk):
            if sign[0] == "\\":  # What it escapes is in the next chunk.
                chunk, carried = chunk[:-1], "\\"
            elif sign[0] == '"':
                in_text = not in_text
            elif sign[0] == "{" and not in_text:
                if not depth:
                    if stray := (held + chunk[start : sign.start()]).strip(_BETWEEN_ROWS):
                        yield stray
                    held, start = "", sign.start()
                depth += 1
            elif sign[0] == "}" and not in_text and depth:
                depth -= 1
                if not depth:
                    yield held + chunk[start : sign.end()]
                    held, start = "", sign.end()
        if len(held) <= LONGEST_ROW:
            held += chunk[start:]
    yield held.strip(_BETWEEN_ROWS)


def _parse(number: int, text: str) -> object | BadRow:
    if len(text) > LONGEST_ROW:
        problem = f"is longer than {LONGEST_ROW:,} characters: shorten its patches."
    else:
        try:
            return json.loads(
                text.removesuffix(","),
                parse_int=str,  # Numbers stay as they were typed.
                parse_float=str,
                parse_constant=lambda name: None,  # pandas writes NaN in an empty cell.
                strict=False,
            )
        except json.JSONDecodeError as error:
            problem = f"is not valid JSON ({error.msg}, at character {error.pos + 1}): mend it."
        except RecursionError:
            problem = "is nested too deeply: write each instance as one flat object."
    name = re.search(r'"instance_id"\s*:\s*"([\w.+/-]{1,200})"', text)
    return bad_row(number, name[1] if name else "", problem)
