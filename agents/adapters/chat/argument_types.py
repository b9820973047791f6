"""Reads a tool call's arguments by their schema, since many servers send every value as text."""

import json
from collections.abc import Mapping
from typing import Any

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_PYTHON_WORDS = {"true": "true", "false": "false", "null": "null", "none": "null"}


def read_by_schema(value: Any, schema: Any) -> Any:
    """`value` in the type that `schema` wants, where that has one meaning. Else it is unchanged."""
    if not isinstance(schema, Mapping):
        return value
    options = [each for key in ("anyOf", "oneOf") for each in schema.get(key, ())]
    if wanted := _types_in(schema) or [kind for each in options for kind in _types_in(each)]:
        value = _converted(value, wanted)
    schema = next((each for each in options if type(value) in _types_in(each)), schema)
    if isinstance(value, list):
        return [read_by_schema(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        return {key: read_by_schema(item, properties.get(key)) for key, item in value.items()}
    return value


def _types_in(schema: Any) -> list[type]:
    named = schema.get("type", []) if isinstance(schema, Mapping) else []
    names = [named] if isinstance(named, str) else named
    return [kind for name in names for kind in _TYPES.get(name, ())]


def _converted(value: Any, wanted: list[type]) -> Any:
    if type(value) in wanted:
        return value
    if type(value) is int and str in wanted:  # Not a float, which may have lost a zero, as 3.10.
        return str(value)
    read = value
    if isinstance(value, str):
        try:
            read = json.loads(_PYTHON_WORDS.get(value.strip().lower(), value), strict=False)
        except ValueError:
            return value
    if isinstance(read, float) and float not in wanted and read.is_integer():
        read = int(read) if int in wanted else read
    # Null stands for an option that is left out.
    return read if type(read) in wanted or read is None else value
