"""Known secrets among a file's bytes, whatever its text encoding."""

from collections import Counter
from contextlib import suppress
from encodings.aliases import aliases
from functools import cache, lru_cache
from mmap import mmap

from agents.text.masking import Secrets

_CONTEXT_BYTES = 4  # One character, in the widest encoding.


def count_secrets(data: bytes | mmap, secrets: Secrets) -> Counter[str]:
    """How often the bytes contain each piece of a known secret."""
    has_nul = data.find(b"\0") >= 0
    found: Counter[str] = Counter()
    for needle, (piece, encoding) in _encoded_pieces(secrets).items():
        at = data.find(needle) if has_nul or b"\0" not in needle else -1
        while at >= 0:
            end = at + len(needle)
            # A short secret counts only as a whole word, so its neighbours decide.
            before = data[max(0, at - _CONTEXT_BYTES) : at].decode(encoding, "replace")
            after = data[end : end + _CONTEXT_BYTES].decode(encoding, "replace")
            found[piece] += any(secrets.spans(before + piece + after))
            at = data.find(needle, end)
    return +found


@lru_cache(maxsize=2)
def _encoded_pieces(secrets: Secrets) -> dict[bytes, tuple[str, str]]:
    """Each secret piece in every text encoding. Most encodings agree, so there are few."""
    needles: dict[bytes, tuple[str, str]] = {}
    for piece in secrets.pieces:
        for encoding in _text_encodings():
            with suppress(UnicodeError):
                needles.setdefault(piece.encode(encoding, "surrogateescape"), (piece, encoding))
    return needles


@cache
def _text_encodings() -> list[str]:
    """Python's text encodings, except those that write a mark: each has a twin that does not."""
    found = []
    for encoding in ("utf_8", *sorted(set(aliases.values()))):
        with suppress(LookupError):
            if "aa".encode(encoding) == 2 * "a".encode(encoding):
                found.append(encoding)
    return found
