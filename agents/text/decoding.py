"""The one place where a file's bytes become text.

Beautiful Soup takes a tenth of a second to load, and every process reads settings. So it is loaded
only for other files.
"""

import codecs
import json
from collections.abc import Sequence
from dataclasses import dataclass

BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    mark: bytes
    is_guess: bool  # Then the text is fit to be read, and the encoding not to be written in.


def decoded(
    data: bytes, encodings: Sequence[str] = ("utf-8",), *, is_html: bool = False
) -> Decoded:
    """By the byte order mark, else in the first of `encodings` that fits, else by a guess."""
    from bs4.dammit import UnicodeDammit

    if data in (b"", codecs.BOM_UTF8):  # The library would log a failure.
        return Decoded("", "utf-8" if data else encodings[0], data, is_guess=False)
    # Johab is all but extinct, and a wrong guess of it swallows signs such as > and =.
    read = UnicodeDammit(
        data, user_encodings=encodings, is_html=is_html, exclude_encodings=["johab"]
    )
    encoding, marked = read.original_encoding or "", read.detector.sniffed_encoding
    is_known = encoding in map(read.find_codec, [marked] if marked else encodings)
    return Decoded(
        read.unicode_markup or "",
        encoding,
        mark=data[: len(data) - len(read.markup)],
        is_guess=read.contains_replacement_characters or not is_known,
    )


def exact_text(data: bytes) -> str:
    """For settings, where a wrong guess would be a wrong value. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, with or without a mark.


def has_mark(data: bytes) -> bool:
    from bs4.dammit import EncodingDetector

    return EncodingDetector.strip_byte_order_mark(data[:4])[1] is not None


def without_mark(text: str) -> str:
    """For text that arrives decoded, as when a file is pasted into a form."""
    return text.lstrip(BYTE_ORDER_MARK)
