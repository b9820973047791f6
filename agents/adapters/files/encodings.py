"""The encoding that a file is said to have: by .gitattributes, or by a declaration of its own."""

import io
import string
import tokenize
from contextlib import suppress

from agents.text.decoding import BYTE_ORDER_MARK

_ASCII = string.printable


def as_python_names(working_tree_encoding: str) -> tuple[str, bytes]:
    """Python's codec for a git encoding (empty if it has none), and the mark that git requires."""
    name = working_tree_encoding.lower()
    name = f"utf-{name[-2:]}le-bom" if name in ("utf-16", "utf16", "utf-32", "utf32") else name
    codec = name.removesuffix("-bom")
    try:
        "a".encode(codec)
    except (LookupError, ValueError):
        return "", b""
    return codec, BYTE_ORDER_MARK.encode(codec) if codec != name else b""


def declared_in(path: str, start: bytes) -> str:
    """The encoding that a coding comment, XML declaration or HTML meta tag names, or UTF-8."""
    from bs4.dammit import EncodingDetector  # Slow to load: see text/decoding.py.

    is_html = path.lower().endswith((".html", ".htm"))
    name = EncodingDetector.find_declared_encoding(start[:2048], is_html)
    with suppress(SyntaxError):
        name = name or tokenize.detect_encoding(io.BytesIO(start[:2048]).readline)[0]
    # What declares UTF-16 in plain ASCII is not in it.
    return name if name and name != "utf-8-sig" and extends_ascii(name) else "utf-8"


def extends_ascii(encoding: str) -> bool:
    try:
        return _ASCII.encode(encoding) == _ASCII.encode()
    except (LookupError, ValueError):
        return False
