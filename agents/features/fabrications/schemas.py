"""The JSON Schema of a fabrication's arguments.

Anyone may have written it, yet the server evaluates it and sends it with every request. So only
a part of JSON Schema is allowed: what ends quickly, fetches nothing, and providers accept.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import regex

from agents.adapters.chat.replies import storable_json
from agents.refusals import Refusal
from agents.text.decoding import without_mark
from agents.text.python_parsers import quietly

LONGEST_SCHEMA = 4000
_DEEPEST = 5
_DEEPEST_JSON = 20  # With the values of `default`, `const` and `examples`.
_LONGEST_PATTERN = 200
_MOST_REPEATS = 10_000
# A repeat's least count, which "+" leaves out, and the bracket if it repeats a group.
_REPEAT = re.compile(r"(\))?(?:\+|\{([0-9]+))")
_VERBOSE = re.compile(r"\(\?[A-Za-z0-9]*x")
_KEYWORDS = (
    *("type", "description", "title", "default", "examples", "enum", "const", "anyOf", "format"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minLength", "maxLength", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)
_AT_THE_TOP = ("type", "description", "title", "properties", "required", "additionalProperties")
_PROPERTY = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_EXAMPLE = '{"type": "object", "properties": {"path": {"type": "string"}}}'

Schema = dict[str, Any]


def checked_schema(given: Any) -> Schema:
    """A valid schema, from a mapping or from JSON text. Raises Refusal."""
    # Imported late: it takes a tenth of a second, and the models import this module.
    from jsonschema import Draft202012Validator, SchemaError

    schema = schema_data(given)
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise Refusal(f"parameters must be the JSON Schema of an object, such as {_EXAMPLE}.")
    schema.pop("$schema", None)
    schema = {"type": "object", "properties": {}} | schema
    if _nests_deeper(schema, _DEEPEST_JSON):
        raise Refusal("parameters is nested too deeply: flatten it.")
    _check_part(schema, "parameters", depth=0)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        place = f"parameters{error.json_path.removeprefix('$')}"
        raise Refusal(f"{place} is not valid JSON Schema: {error.message[-200:]}.") from None
    if unknown := [name for name in schema.get("required", ()) if name not in schema["properties"]]:
        raise Refusal(f"parameters requires {unknown[0]!r}: add it to the properties.")
    return schema


def schema_data(given: Any) -> Any:
    """JSON of a bearable length, not yet checked as a schema."""
    too_long = Refusal(f"parameters is over {LONGEST_SCHEMA:,} characters as JSON: shorten it.")
    try:
        if isinstance(given, str):
            if len(given) > 10 * LONGEST_SCHEMA:
                raise too_long
            given = json.loads(without_mark(given).strip() or "{}")
        text = json.dumps({} if given is None else given, allow_nan=False, ensure_ascii=False)
        if len(text) > LONGEST_SCHEMA:
            raise too_long
        return storable_json(json.loads(text))
    except (TypeError, ValueError) as error:
        raise Refusal(f"parameters is not JSON ({error}): write it like {_EXAMPLE}.") from None
    except RecursionError:
        raise Refusal("parameters is nested too deeply: flatten it.") from None


def _nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_deeper(each, levels - 1) for each in inner)


def _check_part(part: Any, place: str, depth: int) -> None:
    if depth > _DEEPEST:
        raise Refusal(f"{place} is nested over {_DEEPEST} deep: flatten it.")
    if not isinstance(part, dict) or not part.keys() & {"type", "anyOf", "enum", "const"}:
        raise Refusal(f'{place} needs a type, as in {{"type": "string"}}.')
    allowed = _KEYWORDS if depth else _AT_THE_TOP
    if unknown := [keyword for keyword in part if keyword not in allowed]:
        raise Refusal(f"{place} may not use {unknown[0]!r}: use only {', '.join(allowed)}.")
    kinds = part.get("type")
    if "array" in (kinds if isinstance(kinds, list) else [kinds]) and "items" not in part:
        raise Refusal(f'{place} is an array, so it needs "items".')
    choices = part.get("enum", [""])
    if not (isinstance(choices, list) and choices) or any(
        isinstance(choice, list | dict) for choice in choices
    ):
        raise Refusal(f"{place}.enum must list one or more strings or numbers.")
    if isinstance(part.get("pattern"), str):
        _check_pattern(part["pattern"], place)
    for name, inner in _inner_parts(part, place):
        _check_part(inner, f"{place}.{name}", depth + 1)


def _inner_parts(part: Schema, place: str) -> Iterator[tuple[str, Any]]:
    """The nested schemas. A keyword of the wrong shape is left for the validator to report."""
    if isinstance(properties := part.get("properties"), dict):
        for name, inner in properties.items():
            if not _PROPERTY.fullmatch(name):
                raise Refusal(
                    f"{place} has the property {name[:80]!r}: "
                    "name it with up to 64 ASCII letters, digits and underscores."
                )
            yield f"properties.{name}", inner
    if isinstance(choices := part.get("anyOf"), list):
        yield from ((f"anyOf[{number}]", inner) for number, inner in enumerate(choices))
    if "items" in part:
        yield "items", part["items"]
    if not isinstance(part.get("additionalProperties", True), bool):
        yield "additionalProperties", part["additionalProperties"]


def _check_pattern(pattern: str, place: str) -> None:
    if len(pattern) > _LONGEST_PATTERN or _VERBOSE.search(pattern) or _is_vast(pattern):
        raise Refusal(f"{place}.pattern is too intricate: check that in run instead.")
    try:
        with quietly():
            re.compile(pattern)
        regex.compile(pattern)
    except (re.error, regex.error, OverflowError, ValueError) as error:
        raise Refusal(f"{place}.pattern is no regular expression: {error}.") from None


def _is_vast(pattern: str) -> bool:
    """Guard against a pattern that is slow to compile: repeats are unrolled, with no time limit."""
    repeats = [(group, int(count or 1) + 1) for group, count in _REPEAT.findall(pattern)]
    of_a_character = max((copies for group, copies in repeats if not group), default=1)
    return of_a_character * math.prod(copies for group, copies in repeats if group) > _MOST_REPEATS
