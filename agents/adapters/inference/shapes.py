"""Allow-lists for JSON. A shape returns what it allows of a value, or raises NotAllowed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

Shape = Callable[[Any], Any]

LEFT_OUT = "[Something that is not text or an attached file was left out here.]"


class NotAllowed(Exception):
    """Nothing of the value may be sent."""


def anything(value: Any) -> Any:
    """For what a provider only shows to its model, such as a schema or a call's arguments."""
    return value


def plain(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise NotAllowed
    return value


def one_of(*allowed: str) -> Shape:
    return _only_if(lambda value: value in allowed)


def data_url(value: Any) -> Any:
    """A provider would fetch any other URL."""
    return _only_if(lambda text: isinstance(text, str) and text.startswith("data:"))(value)


def fields(
    plain_ones: str = "",
    /,
    *,
    needs: str = "",
    spelling: Callable[[str], str] = str,
    **shaped: Shape,
) -> Shape:
    """An object, less its other fields. It is not allowed without those that it `needs`."""
    shapes = dict.fromkeys(plain_ones.split(), plain) | shaped

    def keep(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise NotAllowed
        kept = {}
        for written, item in value.items():
            if (name := spelling(written)) in shapes:
                with suppress(NotAllowed):
                    kept[name] = shapes[name](item)
        if any(kept.get(name) is None for name in needs.split()):
            raise NotAllowed
        return kept

    return keep


def each(shape: Shape) -> Shape:
    """A list, less the items that are not allowed."""

    def keep(value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise NotAllowed
        kept = []
        for item in value:
            with suppress(NotAllowed):
                kept.append(shape(item))
        return kept

    return keep


def either(*shapes: Shape) -> Shape:
    def keep(value: Any) -> Any:
        for shape in shapes:
            with suppress(NotAllowed):
                return shape(value)
        raise NotAllowed

    return keep


def by_type(shapes: Mapping[str, Shape], *, default: str = "") -> Shape:
    """An object whose `type` chooses its shape."""

    def keep(value: Any) -> dict[str, Any]:
        kind = (value.get("type") or default) if isinstance(value, dict) else None
        if not (isinstance(kind, str) and kind in shapes):
            raise NotAllowed
        return ({"type": kind} if value.get("type") else {}) | dict(shapes[kind](value))

    return keep


def content(block: Shape, text_type: str) -> Shape:
    """Text, or a list of blocks. A note takes the place of each that is not allowed."""
    return either(plain, each(either(block, lambda _: {"type": text_type, "text": LEFT_OUT})))


def _only_if(is_allowed: Callable[[Any], bool]) -> Shape:
    def keep(value: Any) -> Any:
        if not is_allowed(value):
            raise NotAllowed
        return value

    return keep
