"""What a provider gets of an outside agent's request."""

import contextlib
import copy
import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.inference.requests import BadRequest, read_request, wire_for
from agents.adapters.inference.shapes import LEFT_OUT
from agents.adapters.providers.protocols import Protocol, spoken_by, why_unusable
from agents.text.masking import Secrets
from tests.support.model_server import MODELS
from tests.support.program_requests import OWN_PROVIDER, request_in

SECRET = 'pass"word-4f9Zq81LmX0'
OUT = "https://elsewhere.example/out"  # Stands for anything that the provider would act on.
PICTURE = "data:image/png;base64,iVBORw0KGgo="
each_protocol = pytest.mark.parametrize("protocol", OWN_PROVIDER)


def read(path, body, headers=None):
    request = httpx.Request("POST", f"http://gateway{path}", json=body, headers=headers)
    return read_request(wire_for(request), request, Secrets([SECRET]))


def sent(protocol, *, more=None, headers=None, limit=None, **options):
    """`more` is added to a plain request: to its lists, or as new fields."""
    path, body = request_in(protocol, **options)
    for name, value in (more or {}).items():
        body[name] = body[name] + value if isinstance(body.get(name), list) else value
    return read(path, body, headers).for_provider(MODELS[OWN_PROVIDER[protocol]], {}, limit)


def said(*blocks):
    return [{"role": "user", "content": list(blocks)}]


FETCHED_IMAGE = {"type": "image", "source": {"type": "url", "url": OUT}}
ANTHROPIC_FETCH = {"type": "web_fetch_20250910", "name": OUT, "input_schema": {}}
REMOTE_MCP = {"type": "mcp", "server_label": "a", "server_url": OUT}
WAYS_OUT = {
    "messages": [
        {"tools": [ANTHROPIC_FETCH, {"type": "mcp_toolset", "mcp_server_name": OUT}]},
        {"mcp_servers": [{"type": "url", "url": OUT}], "container": OUT, "thread": {"id": OUT}},
        {"fallbacks": [{"model": OUT}], "speed": OUT, "service_tier": OUT},
        {"messages": said(FETCHED_IMAGE, {"type": "container_upload", "file_id": OUT})},
        {"messages": said({"type": "document", "source": {"type": "file", "file_id": OUT}})},
        {
            "messages": said(
                {"type": "document", "source": {"type": "content", "content": [FETCHED_IMAGE]}},
                {"type": "tool_result", "tool_use_id": "a", "content": [FETCHED_IMAGE]},
                {"type": "server_tool_use", "name": "web_fetch", "input": {"url": OUT}},
                {
                    "type": "tool_addition",
                    "tool": {"type": "tool_definition", "definition": ANTHROPIC_FETCH},
                },
            )
        },
    ],
    "responses": [
        {"tools": [REMOTE_MCP, {"type": "web_search", "filters": OUT}]},
        {"tools": [{"type": "namespace", "name": "a", "tools": [REMOTE_MCP]}]},
        {"tools": [{"type": "tool_search", "description": OUT}], "tool_choice": {"type": OUT}},
        {"previous_response_id": OUT, "conversation": OUT, "prompt": {"id": OUT}},
        {"background": OUT, "service_tier": OUT, "include": [OUT], "store": OUT},
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [REMOTE_MCP]}]},
        {"input": [{"type": "configuration_update", "tools": {"add": [REMOTE_MCP]}}]},
        {"input": [{"type": "item_reference", "id": OUT}, {"type": "reasoning", "id": OUT}]},
        {"input": [{"id": OUT}, {"type": "function_call_output", "id": OUT}]},
        {
            "input": said(
                {"type": "input_image", "image_url": OUT},
                {"type": "input_image", "image_url": PICTURE, "file_id": OUT},
                {"type": "input_file", "file_url": OUT},
            )
        },
    ],
    "gemini": [
        {"tools": [{"googleSearch": {"a": OUT}}, {"url_context": {"a": OUT}}]},
        {"tools": [{"functionDeclarations": [{"name": "a"}], "codeExecution": {"a": OUT}}]},
        {"cachedContent": OUT, "generation_config": {"candidate_count": OUT}},
        {"contents": [{"parts": [{"fileData": {"fileUri": OUT}}, {"file_data": {"a": OUT}}]}]},
        {"contents": [{"parts": [{"functionResponse": {"parts": [{"fileData": OUT}]}}]}]},
    ],
    "chat": [
        {"tools": [{"type": "web_search", "function": {"name": OUT}}]},
        {"web_search_options": {"a": OUT}, "plugins": [{"id": OUT}], "models": [OUT], "n": OUT},
        {"store": OUT, "api_base": OUT, "stream_options": {"a": OUT}},
        {
            "messages": said(
                {"type": "image_url", "image_url": {"url": OUT}},
                {"type": "image_url", "image_url": OUT},
                {"type": "video_url", "video_url": {"url": OUT}},
                {"type": "file", "file": {"file_data": OUT, "file_id": OUT}},
            )
        },
    ],
}


@pytest.mark.parametrize(
    "protocol, more", [(name, more) for name, cases in WAYS_OUT.items() for more in cases]
)
def test_hosted_tools_stored_things_and_addresses_are_taken_out(protocol, more):
    text = sent(protocol, more=more).content.decode()
    assert OUT not in text
    assert "shell" in text and "Tidy up" in text


@each_protocol
def test_an_ordinary_request_passes_whole(protocol):
    path, body = request_in(protocol, text=f"See {OUT}", result="a.py")
    assert read(path, body).body == body


def test_an_attached_image_passes_and_a_note_stands_for_one_to_fetch():
    attached, fetched = ({"type": "image_url", "image_url": {"url": u}} for u in (PICTURE, OUT))
    body = json.loads(sent("chat", more={"messages": said(attached, fetched)}).content)
    assert body["messages"][-1]["content"] == [attached, {"type": "text", "text": LEFT_OUT}]


def test_nothing_is_stored_at_the_provider():
    assert json.loads(sent("responses").content)["store"] is False


def test_only_known_headers_and_betas_pass():
    betas = "mcp-client-2025-11-20, effort-2025-11-24,files-api-2025-04-14,claude-code-20250219"
    given = {"anthropic-beta": betas, "user-agent": SECRET, "cookie": "a", "x-api-key": "made-up"}
    headers = dict(sent("messages", headers=given).headers)
    assert headers.pop("content-length")
    assert headers == {
        "host": "api.anthropic.com",
        "content-type": "application/json",
        "user-agent": "[secret]",
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "effort-2025-11-24,claude-code-20250219",
    }


@pytest.mark.parametrize(
    "protocol, url",
    [
        ("messages", "https://api.anthropic.com/v1/messages"),
        ("responses", "https://api.openai.com/v1/responses"),
        (
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta"
            "/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        ),
    ],
)
def test_the_address_is_the_providers(protocol, url):
    assert sent(protocol).url == url


def test_secrets_are_masked_in_names_values_and_escaped_text():
    use = {"type": "tool_use", "id": "a", "name": "b", "input": {SECRET: [json.dumps(SECRET)]}}
    body = json.loads(sent("messages", more={"messages": said(use)}).content)
    assert body["messages"][-1]["content"][0]["input"] == {"[secret]": ['"[secret]"']}


@pytest.mark.parametrize(
    "protocol, more, field",
    [
        ("messages", {}, "max_tokens"),
        ("responses", {"max_output_tokens": 9000}, "max_output_tokens"),
        ("gemini", {"generation_config": {"max_output_tokens": 9000}}, "maxOutputTokens"),
        ("chat", {"max_tokens": 9000, "max_completion_tokens": 9000}, "max_completion_tokens"),
    ],
)
def test_the_limit_on_the_reply_replaces_the_programs(protocol, more, field):
    text = sent(protocol, more=more, limit=700).content.decode()
    assert f'"{field}":700' in text and "000" not in text


@pytest.mark.parametrize("limit, budget", [(4000, 3000), (2000, 1999), (1000, None)])
def test_thinking_stays_within_the_limit(limit, budget):
    more = {"thinking": {"type": "enabled", "budget_tokens": 3000}}
    body = json.loads(sent("messages", more=more, limit=limit).content)
    assert body.get("thinking", {}).get("budget_tokens") == budget


def test_a_side_call_loses_the_options_that_were_meant_for_another_model():
    more = {"thinking": {"type": "disabled"}}
    assert b"thinking" not in sent("messages", more=more, has_tools=False).content
    assert b"thinking" in sent("messages", more=more).content


def test_an_image_is_not_counted_by_its_size():
    path, body = request_in("chat")
    body["messages"] += said({"type": "image_url", "image_url": {"url": PICTURE + "A" * 10**6}})
    assert 1000 < read(path, body).estimate < 2000


def places_in(value):
    for name in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, name
        if isinstance(value[name], dict | list):
            yield from places_in(value[name])


def test_a_translated_model_can_read_the_task_that_codex_gives_a_subagent():
    content = [
        {"type": "input_text", "text": "Payload:"},
        {"type": "encrypted_content", "encrypted_content": "Tidy up"},
    ]
    asked = read("/v1/responses", {"input": [{"type": "agent_message", "content": content}]})

    assert asked.as_chat() == [{"role": "user", "content": "Payload:\n\nTidy up"}]


ODD_VALUES = [None, True, -1, 0.5, "", "text", [], {}, [None], [[]], [{}], {"type": []}]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(OWN_PROVIDER)), st.data())
def test_a_request_with_any_value_anywhere_is_understood_or_refused(protocol, data):
    path, body = copy.deepcopy(request_in(protocol, result="a.py"))
    places = list(places_in(body))
    holder, name = places[data.draw(st.integers(0, len(places) - 1))]
    holder[name] = data.draw(st.sampled_from(ODD_VALUES))
    with contextlib.suppress(BadRequest):
        asked = read(path, body)
        assert json.loads(asked.for_provider(MODELS[OWN_PROVIDER[protocol]], {}, 700).content)
        for message in asked.as_chat():
            assert message["role"] in ("system", "user", "assistant", "tool")
            assert isinstance(message["content"], str)
            for call in message.get("tool_calls", ()):
                assert isinstance(call["id"], str) and isinstance(call["function"]["name"], str)
        assert all(isinstance(tool["function"]["parameters"], dict) for tool in asked.tools)


@pytest.mark.parametrize(
    "model, url, protocol",
    [
        ("gpt-6.2-sol", "http://localhost/v1", Protocol.RESPONSES),
        ("openai/gpt-6.2-sol", "", Protocol.RESPONSES),
        ("openai/gpt-6.2-sol", "http://localhost/v1", Protocol.CHAT),
        ("openai/responses/own", "http://localhost/v1", Protocol.RESPONSES),
        ("own", "http://localhost/v1", Protocol.CHAT),
        ("vertex_ai/claude-sonnet-5-5", "", None),
    ],
)
def test_which_protocol_passes_untranslated(model, url, protocol):
    assert spoken_by(model, {"OPENAI_BASE_URL": url}) == protocol


def test_a_model_is_refused_if_a_programs_own_prompt_would_fill_it():
    assert "Claude Code needs 32,000" in why_unusable("claude", "gpt-4", {})
    assert why_unusable("builtin", "gpt-4", {}) is None
    assert why_unusable("codex", "claude-sonnet-5-5", {}) is None
