import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.adapters.chat.argument_types import read_by_schema
from agents.adapters.chat.replies import repair

ITEM = {"type": "object", "properties": {"title": {"type": "string"}, "size": {"type": "integer"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "limit": {"type": "integer"},
        "share": {"type": "number"},
        "all": {"type": "boolean"},
        "text": {"type": "string"},
        "items": {"type": "array", "items": ITEM},
        "either": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    },
}


@pytest.mark.parametrize(
    ("name", "sent", "read"),
    [
        ("limit", " 20", 20),
        ("limit", 20.0, 20),
        ("limit", "None", None),
        ("share", "0.5", 0.5),
        ("all", "True", True),
        ("text", 404, "404"),
        ("either", "3", 3),
        ("items", '[{"title": "7", "size": "7"}]', [{"title": "7", "size": 7}]),
        ("items", ['{"size": 1}'], [{"size": 1}]),
    ],
)
def test_a_value_is_read_as_the_type_that_its_schema_wants(name, sent, read):
    found = read_by_schema({name: sent}, SCHEMA)[name]
    assert (found, type(found)) == (read, type(read))


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        *[("limit", value) for value in ("twenty", "2.5", "true", "1,000")],
        *[("text", value) for value in ("20", "null", '{"a": 1}', 3.1, True)],
        *[("all", "1"), ("items", "a, b"), ("unknown", "20")],
    ],
)
def test_a_value_with_no_single_reading_is_left_to_be_refused(name, sent):
    assert read_by_schema({name: sent}, SCHEMA) == {name: sent}


_ITEMS = st.lists(st.fixed_dictionaries({"title": st.text(), "size": st.integers()}), max_size=3)
_FIELDS = {"limit": st.integers(), "all": st.booleans(), "text": st.text(), "items": _ITEMS}


@given(st.fixed_dictionaries({}, optional=_FIELDS))
def test_valid_arguments_read_the_same_whether_typed_or_as_text(arguments):
    as_text = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
    assert read_by_schema(arguments, SCHEMA) == read_by_schema(as_text, SCHEMA) == arguments


def test_a_call_is_stored_as_it_was_read():
    raw = {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": '{"limit": "20"}'}}]}
    tools = [{"function": {"name": "f", "parameters": SCHEMA}}]
    message, problems = repair(raw, history=[], tools=tools)
    assert (message["tool_calls"][0]["function"]["arguments"], problems) == ('{"limit": 20}', {})
