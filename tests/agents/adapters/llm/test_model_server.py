"""The stand-in must be as strict as the real servers, or other tests would prove nothing."""

import httpx
import pytest

from tests.support.model_server import call


def post(server, path, **body):
    headers = {"Authorization": f"Bearer {server.key}"}
    return httpx.post(server.url + path, json={"model": "m", **body}, headers=headers)


def asked(arguments):
    function = {"name": "read_file", "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}


RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([asked('{"path'), RESULT], "valid JSON"),
        ([asked("{}")], "no result"),
        ([RESULT], "answers no call"),
        ([asked("{}"), RESULT, asked("{}"), RESULT], "unique"),
    ],
)
def test_an_invalid_history_is_refused(server, messages, reason):
    response = post(server, "/v1/chat/completions", messages=messages)
    assert response.status_code == 400
    assert reason in response.json()["error"]["message"]


def test_each_wire_also_answers_without_streaming(server):
    server.script = lambda request: call("read_file", name="a")
    body = {"messages": [{"role": "user", "content": "Go."}], "stream": False, "max_tokens": 9}
    openai = post(server, "/v1/chat/completions", **body).json()["choices"][0]["message"]
    anthropic = post(server, "/v1/messages", **body).json()
    ollama = post(server, "/api/chat", **body).json()["message"]
    assert openai["tool_calls"][0]["function"]["arguments"] == '{"name": "a"}'
    assert anthropic["content"][0]["input"] == {"name": "a"}
    assert ollama["tool_calls"][0]["function"]["arguments"] == {"name": "a"}
