import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.chat.replies import repair

PROPERTIES = {"path": {"type": "string"}, "limit": {"type": "integer"}}
TOOLS = [{"function": {"name": "read_file", "parameters": {"properties": PROPERTIES}}}]
CALL = '{"name": "read_file", "arguments": {"path": "a.py"}}'


def from_text(text, tools=TOOLS):
    return repair({"content": text}, history=[], tools=tools)


def from_call(arguments, name="read_file"):
    raw = {"tool_calls": [{"id": "one", "function": {"name": name, "arguments": arguments}}]}
    message, problems = repair(raw, history=[], tools=TOOLS)
    return message["tool_calls"][0]["function"], problems.get("one")


def arguments_in(message):
    return [json.loads(call["function"]["arguments"]) for call in message.get("tool_calls", [])]


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"[{CALL}]",
        CALL[:-1],
        f"```json\n{CALL}\n```",
        f"I will read it.\n\n```\n{CALL}\n```\n",
        f"The test does not pass. I will read the file:\n{CALL}",
        f"Let me check if the function is there.\n{CALL}",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"I can't tell yet, so I will look. <tool_call>{CALL}</tool_call>",
        f"<tool_call>{CALL}</tool_call>\nThe file says hello.",
        f"{CALL}]</tool_call>",
        f"[TOOL_CALLS] [{CALL}]",
        f"<think>I could use {CALL}</think>{CALL}",
        '{"type": "function", "function": {"name": "read_file", "arguments": {"path": "a.py"}}}',
        '{"name": "read_file", "parameters": {"path": "a.py"}}',
        '<function=read_file>{"path": "a.py"}</function>',
        '<function=read_file>{"path": "a.py"}',
        "<tool_call><function=read_file>\n<parameter=path>\na.py\n</parameter>\n</function>",
    ],
)
def test_a_call_written_as_text_becomes_a_call(text):
    message, problems = from_text(text)
    assert (arguments_in(message), problems) == ([{"path": "a.py"}], {})


@pytest.mark.parametrize(
    "text",
    [
        f"You can send `{CALL}` to read it.",
        f"{CALL} is what the log shows.",
        f"For example:\n```json\n{CALL}\n```",
        f"I will not run this:\n{CALL}",
        f"The README contains this:\n<tool_call>{CALL}</tool_call>",
        f"A call:\n```json\n{CALL}\n```\nShall I make it?",
        f"> {CALL}",
        f"> <tool_call>{CALL}</tool_call>",
        f"<think>Perhaps\n{CALL}",
        "Use `<function=read_file>` for that.",
        "The tag <function=read_file> starts a call.",
        '{"name": "rm_rf", "arguments": {}}',
        '{"name": "read_file", "description": "Reads.", "parameters": {}}',
        '{"name": "read_file"}',
    ],
)
def test_a_quoted_or_unoffered_call_stays_text(text):
    assert from_text(text) == ({"role": "assistant", "content": text}, {})


def test_text_is_never_a_call_when_no_tool_was_offered():
    assert "tool_calls" not in from_text(CALL, tools=[])[0]


def test_several_calls_in_text_are_all_taken_and_the_prose_is_kept():
    message, _ = from_text(f"Both.\n<tool_call>{CALL}</tool_call>\n<tool_call>{CALL}</tool_call>")
    assert (message["content"], len(message["tool_calls"])) == ("Both.", 2)


def test_tagged_parameters_get_the_types_of_the_schema():
    parameters = "<parameter=path>7</parameter><parameter=limit>7</parameter>"
    message, _ = from_text(f"<function=read_file>{parameters}</function>")
    assert arguments_in(message) == [{"path": "7", "limit": 7}]


@pytest.mark.parametrize(
    "text",
    [CALL[:-5], CALL[:-2], "<function=read_file><parameter=path>a", "<function=read_file>{'a': 1}"],
)
def test_a_broken_call_in_text_is_corrected_and_not_taken_for_an_answer(text):
    message, problems = from_text(text)
    assert list(problems) == [message["tool_calls"][0]["id"]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", {}),
        (None, {}),
        ({"path": "a"}, {"path": "a"}),
        (json.dumps('{"path": "a"}'), {"path": "a"}),
        ('{"path": "a\nb"}', {"path": "a\nb"}),
        ('{"path": "\\ud83d\\ude42"}', {"path": "🙂"}),
    ],
)
def test_arguments_with_only_one_meaning_run(arguments, expected):
    function, problem = from_call(arguments)
    assert (json.loads(function["arguments"]), problem) == (expected, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{"command": "ls', 'near `{"command": "ls`'),
        ("[1]", "one JSON object"),
        ('{"limit": NaN}', "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ('{"path": "a\\u0000"}', "NUL"),
        ('{"path": "\\ud83d"}', "surrogate"),
    ],
)
def test_other_arguments_get_a_correction(arguments, words):
    assert words in from_call(arguments)[1]


def test_a_leaked_template_is_taken_off_the_name():
    function, problem = from_call("{}", name="functions.read_file<|channel|>commentary")
    assert (function["name"], problem) == ("read_file", None)


def test_an_illegal_name_never_runs_as_a_tool_that_it_resembles():
    assert "no tool named 'read file'" in from_call("{}", name="read file")[1]


characters = st.characters() | st.sampled_from(["\x00", "\ud83d", "\ude42"])
fragments = [CALL, CALL[:30], "<tool_call>", "<function=read_file>", "```", "\n", "{", "\\u0000"]
texts = st.lists(st.text(characters, max_size=8) | st.sampled_from(fragments), max_size=5).map(
    "".join
)
values = st.recursive(
    st.none() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
raw_calls = st.fixed_dictionaries(
    {
        "id": st.none() | st.just("taken") | texts,
        "function": st.fixed_dictionaries(
            {
                "name": st.none() | st.just("read_file") | texts,
                "arguments": texts | values | values.map(json.dumps),
            }
        ),
    }
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.none() | texts, st.lists(raw_calls, max_size=3), st.booleans())
def test_any_reply_becomes_a_message_that_is_valid_and_needs_no_more_repair(content, calls, cut):
    history = [{"role": "assistant", "tool_calls": [{"id": "taken"}]}]
    raw = {"content": content, "tool_calls": calls}
    message, problems = repair(raw, history=history, tools=TOOLS, cut=cut)

    repaired = message.get("tool_calls", [])
    ids = [call["id"] for call in repaired]
    assert len({"taken", *ids}) == len(ids) + 1 and set(problems) <= set(ids)
    assert len(repaired) >= len(calls)
    assert repaired or message["content"].strip()
    for call in repaired:
        assert re.fullmatch(r"[\w-]{1,40}", call["id"], re.A)
        assert re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.A)
    assert all(isinstance(arguments, dict) for arguments in arguments_in(message))
    everything = [message["content"], problems, arguments_in(message)]
    stored = json.dumps(everything, ensure_ascii=False, allow_nan=False).encode()
    assert b"\\u0000" not in stored.replace(b"\\\\", b"")
    assert repair(message, history=history, tools=TOOLS) == (message, {})
