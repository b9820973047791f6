"""CSV that a spreadsheet shows as it is, whoever wrote the text in it."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain

# Some spreadsheets read the full-width signs as the plain ones.
_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_CONTROLS = ("\t", "\r", "\n")


def csv_lines(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Yield CSV records one at a time, each with its line ending. None is an empty cell."""
    for row in chain([header], rows):
        line = io.StringIO()
        # Text is always quoted: where cells are split at ";", one could otherwise start inside it.
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_cell, row))
        yield line.getvalue()


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value).replace("\0", "\ufffd")
    could_run = text.startswith(_CONTROLS) or text.lstrip().startswith(_FORMULA_SIGNS)
    return f"'{text}" if could_run else text
