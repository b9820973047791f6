"""A server's description of a tool, cut down to what is small and what every provider accepts.

The server checks arguments by its own schema, so what is left out here only informs less.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from agents.text.cleaning import UNSEEN

LONGEST_DESCRIPTION = 1500
LONGEST_SCHEMA = 6000

# How deep a schema goes, and how much it says of each part. The first that fits is taken.
_DETAILS = ((6, 500), (4, 150), (2, 60), (1, 0))
_MOST_PARTS = 400
_MOST_OPTIONS = 50
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_PROPERTY = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
_BOUNDS = {"number": ("minimum", "maximum"), "integer": ("minimum", "maximum")}
_ANY = [{"type": each} for each in ("string", "number", "boolean", "object")]

Schema = dict[str, Any]
Clean = Callable[[str], str]


def short_text(text: Any, clean: Clean, longest: int = LONGEST_DESCRIPTION) -> str:
    """Masked text without the characters that a model reads and a person cannot see."""
    if not isinstance(text, str) or not longest:
        return ""
    seen = UNSEEN.sub(lambda found: " " * found[0].isspace(), text[: 10 * LONGEST_DESCRIPTION])
    seen = clean(seen).strip()
    return seen if len(seen) <= longest else f"{seen[: longest - 1]}\N{HORIZONTAL ELLIPSIS}"


def portable_schema(given: Any, clean: Clean) -> Schema:
    for depth, longest in _DETAILS:
        schema = _Rewriter(given, clean, longest).top(depth)
        if len(json.dumps(schema)) <= LONGEST_SCHEMA:
            return schema
    return {"type": "object", "properties": {}}


class _Rewriter:
    def __init__(self, root: Any, clean: Clean, longest: int) -> None:
        self._root, self._clean, self._longest = root, clean, longest
        self._parts_left = _MOST_PARTS

    def top(self, depth: int) -> Schema:
        """Providers want a plain object here, so alternatives become optional properties."""
        given = self._resolved(self._root)
        properties = _mapping(given.get("properties"))
        for option in self._options(given):
            properties = _mapping(self._resolved(option).get("properties")) | properties
        return {"properties": {}} | self._typed(given | {"properties": properties}, "object", depth)

    def _part(self, raw: Any, depth: int) -> Schema:
        given = self._resolved(raw)
        if (options := self._options(given)) and "properties" not in given and depth > 0:
            parts = [self._part(each, depth - 1) for each in options]
            kinds = [inner for each in parts for inner in each.get("anyOf", [each])]
        else:
            kinds = [self._typed(given, kind, depth) for kind in _types_of(given)]
        if all(each["type"] == "null" for each in kinds):
            kinds = [*_ANY, *kinds[:1]]
        part = dict(kinds[0]) if len(kinds) == 1 else {"anyOf": kinds}
        said = [given.get("description"), part.get("description")]
        if isinstance(default := given.get("default"), str | int | float):
            said.append(f"Default: {json.dumps(default, ensure_ascii=False)}.")
        told = " ".join(each for each in said if isinstance(each, str))
        if description := short_text(told, self._clean, self._longest):
            part["description"] = description
        return part

    def _typed(self, given: Schema, kind: str, depth: int) -> Schema:
        part: Schema = {"type": kind}
        if kind == "array":
            has_items = depth > 0 and self._parts_left > 0
            part["items"] = self._part(given.get("items") if has_items else None, depth - 1)
        elif kind == "object" and depth > 0:
            part |= self._properties(given, depth)
        elif kind != "null" and (values := self._values(given)):
            # Gemini takes only texts as the values of an enum.
            if kind == "string" and all(isinstance(each, str) and each for each in values):
                part["enum"] = values
            else:
                part["description"] = f"One of {json.dumps(values, ensure_ascii=False)}."
        for bound in _BOUNDS.get(kind, ()):
            value = given.get(bound)
            if type(value) in (int, float) and abs(given[bound]) < 2**31:
                part[bound] = value
        return part

    def _properties(self, given: Schema, depth: int) -> Schema:
        named = _mapping(given.get("properties"))
        usable = [name for name in named if _PROPERTY.fullmatch(self._clean(name))]
        properties = {name: self._part(named[name], depth - 1) for name in usable[:_MOST_PARTS]}
        part: Schema = {"properties": properties} if properties else {}
        wanted = _list(given.get("required"))
        if required := [name for name in properties if name in wanted]:
            part["required"] = required
        if odd := [name for name in named if name not in properties]:
            also = f"It also takes {json.dumps(odd[:_MOST_OPTIONS], ensure_ascii=False)}."
            part["description"] = short_text(also, self._clean, 500)
        return part

    def _values(self, given: Schema) -> list[Any]:
        values = [given["const"]] if "const" in given else _list(given.get("enum"))
        plain = [each for each in values if isinstance(each, str | int | float)]
        texts = (each for each in plain if isinstance(each, str))
        is_exact = all(short_text(each, self._clean, 100) == each for each in texts)
        return list(dict.fromkeys(plain)) if len(plain) <= _MOST_OPTIONS and is_exact else []

    def _options(self, given: Schema) -> list[Any]:
        return (_list(given.get("anyOf")) or _list(given.get("oneOf")))[:_MOST_OPTIONS]

    def _resolved(self, raw: Any, hops: int = 5) -> Schema:
        """The schema merged with what it refers to. Only references within it are followed."""
        self._parts_left -= 1
        if not isinstance(raw, dict) or self._parts_left < 0 or not hops:
            return {}
        merged = raw
        referred = [self._target(raw["$ref"])] if "$ref" in raw else []
        for each in (*referred, *_list(raw.get("allOf"))[:_MOST_OPTIONS]):
            other = self._resolved(each, hops - 1)
            joined: Schema = {
                "required": _list(other.get("required")) + _list(merged.get("required"))
            }
            if both := _mapping(other.get("properties")) | _mapping(merged.get("properties")):
                joined["properties"] = both
            merged = other | merged | joined
        return merged

    def _target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        found = self._root
        for step in reference.split("/")[1:]:
            found = _mapping(found).get(step.replace("~1", "/").replace("~0", "~"))
        return found


def _types_of(given: Schema) -> list[str]:
    named = given.get("type")
    if kinds := [each for each in _TYPES if each == named or each in _list(named)]:
        return kinds
    if "properties" in given or "items" in given:
        return ["object" if "properties" in given else "array"]
    values = [given["const"]] if "const" in given else _list(given.get("enum"))
    return ["string"] if values and all(isinstance(each, str) for each in values) else []


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
