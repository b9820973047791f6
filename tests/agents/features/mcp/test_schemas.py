import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agents.adapters.chat.tool_names import portable_name
from agents.features.mcp.schemas import LONGEST_SCHEMA, portable_schema, short_text

KEYWORDS = """type properties required items anyOf oneOf allOf $ref $defs enum const default minimum
description a $filter""".split()  # noqa: SIM905
WORDS = ["object", "array", "string", "null", "integer", "#", "#/$defs/a", "#/properties/a", "a"]
JSON = st.recursive(
    st.sampled_from([*WORDS, None, True, 1, float("inf"), 10**400, ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
    max_leaves=25,
)

NAMES = st.text("a_-. é", max_size=80)


def portable(schema):
    return portable_schema(schema, lambda text: text.replace("hunter2", "[secret]"))


def assert_plain(part):
    allowed = {"type", "description", "properties", "required", "items", "enum", "anyOf", "minimum"}
    assert part.keys() <= allowed and ("type" in part) != ("anyOf" in part)
    assert ("items" in part) == (part.get("type") == "array")
    assert all(isinstance(each, str) for each in part.get("enum", ()))
    assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in part.get("properties", ()))
    for inner in (*part.get("properties", {}).values(), *part.get("anyOf", ())):
        assert_plain(inner)
    if "items" in part:
        assert_plain(part["items"])


@settings(max_examples=60)
@given(JSON, JSON)
def test_any_schema_becomes_a_small_plain_one(top, inner):
    for schema in (top, {"properties": {"a": inner, "b": top}, "$defs": {"a": top}}):
        plain = portable(schema)

        assert_plain(plain)
        assert plain["type"] == "object" and "properties" in plain
        assert len(json.dumps(plain, allow_nan=False)) <= LONGEST_SCHEMA
        Draft202012Validator({"properties": {"x": plain}}).is_valid({"x": {"a": 1}})


def test_references_alternatives_and_odd_names_keep_their_meaning():
    schema = {
        "$defs": {"Who": {"properties": {"id": {"type": "integer"}}, "required": ["id"]}},
        "properties": {
            "who": {"allOf": [{"$ref": "#/$defs/Who"}], "description": "Say hunter2."},
            "size": {"type": "integer", "enum": [1, 2], "default": 1},
            "label": {"type": ["string", "null"]},
            "$filter": {"type": "string"},
        },
        "required": ["who", "$filter"],
        "oneOf": [{"properties": {"state": {"enum": ["open"]}}, "required": ["state"]}],
    }

    assert portable(schema) == {
        "type": "object",
        "properties": {
            "state": {"type": "string", "enum": ["open"]},
            "who": {
                "type": "object",
                "properties": {"id": {"type": "integer"}},
                "required": ["id"],
                "description": "Say [secret].",
            },
            "size": {"type": "integer", "description": "One of [1, 2]. Default: 1."},
            "label": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["who"],
        "description": 'It also takes ["$filter"].',
    }


def test_a_schema_that_refers_to_itself_many_times_ends():
    schema = {"properties": {f"p{n}": {"$ref": "#"} for n in range(30)}}

    assert portable(schema)["properties"]["p29"] == {"type": "object"}


def test_a_description_is_cut_and_hides_nothing():
    assert (
        short_text("Reads\N{TAG LATIN SMALL LETTER A}\r it" + "!" * 50, str, 12) == "Reads  it!!…"
    )


@settings(max_examples=30)
@given(NAMES, NAMES)
def test_names_become_portable_and_stay_apart(one, other):
    names = {portable_name(f"mcp__a__{each}") for each in (one, other)}

    assert len(names) == len({one, other})
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
