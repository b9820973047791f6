"""JSON through the standard library's C scanner, because importing `json` costs a hook 10 ms."""

from __future__ import annotations

from _json import encode_basestring_ascii, make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    PairsHook = Callable[[list[tuple[str, Any]]], Any]


class _Options:
    strict = True
    object_hook = None
    parse_float = parse_constant = float
    parse_int = int

    def __init__(self, object_pairs_hook: PairsHook | None) -> None:
        self.object_pairs_hook = object_pairs_hook


def loads(text: str, object_pairs_hook: PairsHook | None = None) -> Any:
    document = text.strip(" \t\r\n")
    scan = make_scanner(_Options(object_pairs_hook))  # type: ignore[arg-type]
    try:
        value, end = scan(document, 0)
        if end == len(document):
            return value
    except (StopIteration, ValueError, SystemError):
        pass
    import json  # It words the error, with line and column.

    return json.loads(text, object_pairs_hook=object_pairs_hook)


def dumps(value: str | int | float | list[Any] | dict[str, Any]) -> str:
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    return encode_basestring_ascii(value) if isinstance(value, str) else repr(value)
