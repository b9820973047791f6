import json

import pytest

from agents.adapters.llm import ModelFault, check_model
from agents.adapters.providers.traits import ToolCalls, Traits
from tests.support.model_server import call, calls, http_error, say

READ = '<tool_call>{"name": "read_file", "arguments": {"path": "a.py"}}</tool_call>'
IN_TEXT = {"openai/stand-in": Traits(ToolCalls.TEXT)}


def refusing_tools(words="stand-in does not support tools", status=400):
    return lambda request: http_error(status, words) if request.tools else say(READ)


def called(reply):
    return [each["function"]["name"] for each in reply.message.get("tool_calls", [])]


@pytest.mark.parametrize(
    ("wire", "status", "words"),
    [
        ("ollama", 400, "registry.ollama.ai/library/tiny:latest does not support tools"),
        ("openai", 400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        ("openai", 500, "tools param requires --jinja flag"),
        ("openai", 404, "No endpoints found that support tool use."),
        ("openai", 400, "Unsupported parameter: 'tools' is not supported with this model."),
        ("openai", 400, "`tool calling` is not supported with this model"),
        ("openai", 400, "Function calling is not enabled for this model"),
    ],
)
def test_a_refusal_of_tools_leads_to_calls_as_text(server, ask, wire, status, words):
    server.script, refused = refusing_tools(words, status), []

    reply = ask(wire, on_tools_refused=refused.append)

    assert (called(reply), refused) == (["read_file"], [reply.model])
    assert server.requests[1].system.startswith("Be brief.")
    assert "## read_file\nRead a file." in server.requests[1].system


def test_a_model_that_is_set_to_native_calls_fails_instead(server, ask):
    server.script = refusing_tools()
    with pytest.raises(ModelFault, match="Model profiles"):
        ask(traits={"openai/stand-in": Traits(ToolCalls.NATIVE)})


def test_checking_accepts_a_model_with_no_tool_calling(server):
    server.script = refusing_tools()
    check_model("ollama:stand-in", environment=server.environment())
    assert [request.tools for request in server.requests] == [["ready"], []]


def test_a_native_history_is_sent_as_text_in_strict_turns(server, ask, opening):
    server.script = lambda request: calls(*[call("read_file", path="a.py")] * 2)
    reply = ask().message
    results = [
        {"role": "tool", "tool_call_id": c["id"], "content": "x"} for c in reply["tool_calls"]
    ]
    idle = [{"role": "assistant", "content": "Hm."}, {"role": "user", "content": "No call."}]

    ask(messages=[*opening, reply, *results, opening[1], *idle], traits=IN_TEXT)

    sent = server.requests[-1].body["messages"]
    assert [each["role"] for each in sent] == ["system", *["user", "assistant"] * 2, "user"]
    assert sent[2] == {"role": "assistant", "content": f"{READ}\n{READ}"}
    assert sent[3]["content"].count('<tool_result name="read_file">\nx\n') == 2
    assert "Write a call as: <tool_call>" in sent[5]["content"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"Let me check if it exists:\n{READ}", ["read_file"]),
        (f"I will read it.\n{READ}\n<tool_result>made up</tool_result>\n{READ}", ["read_file"]),
        (READ.replace("read_file", "teleport"), ["teleport"]),
        ('{"name": "read_file", "arguments": {"path": "a.py"}}]</tool_call>', ["read_file"]),
        (f"The file contains:\n{READ}\nThat is odd.", []),
        (f"Look at this\n```\n{READ}\n```\nand tell me.", []),
        (f"<think>Perhaps\n{READ}", []),
    ],
)
def test_a_tagged_call_counts_unless_it_is_quoted(server, ask, text, names):
    server.script = lambda request: say(text)
    assert called(ask(traits=IN_TEXT)) == names


def test_a_broken_call_in_text_is_stored_valid_with_its_correction(server, ask):
    server.script = lambda request: say('<tool_call>{"name": "read_file", "arguments": {"path": "a')
    reply = ask(traits=IN_TEXT)
    [stored] = reply.message["tool_calls"]
    assert json.loads(stored["function"]["arguments"]) == {}
    assert "not valid JSON" in reply.problems[stored["id"]]
