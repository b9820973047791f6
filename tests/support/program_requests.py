"""Small requests in the four protocols, as an outside agent would send them."""

import json

# The stand-in's kind of model that takes each protocol untranslated.
OWN_PROVIDER = {
    "messages": "anthropic",
    "responses": "responses",
    "gemini": "gemini",
    "chat": "openai",
}
_SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
_TOOL = {"name": "shell", "description": "Runs a command."}
_SYSTEM, _ARGUMENTS, _ID = "You write code.", {"command": "ls"}, "call_1"


def request_in(protocol, *, text="Tidy up", result=None, has_tools=True, streams=True):
    """The path and the body. With `result`, a call of the tool and that result come last."""
    path, body, field, turns = _BUILDERS[protocol](text, result, streams)
    body[field] = [*body.get(field, []), *(turns if result else turns[:1])]
    if not has_tools:
        del body["tools"]
    if protocol != "gemini":
        body |= {"model": "another-model", "stream": streams}
    return path, body


def _messages(text, result, streams):
    body = {"system": _SYSTEM, "max_tokens": 4000, "tools": [_TOOL | {"input_schema": _SCHEMA}]}
    use = {"type": "tool_use", "id": _ID, "name": "shell", "input": _ARGUMENTS}
    answer = {"type": "tool_result", "tool_use_id": _ID, "content": result}
    turns = [
        {"role": "user", "content": text},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [answer]},
    ]
    return "/v1/messages", body, "messages", turns


def _responses(text, result, streams):
    body = {"instructions": _SYSTEM, "tools": [_TOOL | {"type": "function", "parameters": _SCHEMA}]}
    use = {"call_id": _ID, "name": "shell", "arguments": json.dumps(_ARGUMENTS)}
    turns = [
        {"role": "user", "content": [{"type": "input_text", "text": text}]},
        {"type": "function_call", **use},
        {"type": "function_call_output", "call_id": _ID, "output": result},
    ]
    return "/v1/responses", body, "input", turns


def _gemini(text, result, streams):
    body = {
        "systemInstruction": {"parts": [{"text": _SYSTEM}]},
        "tools": [{"functionDeclarations": [_TOOL | {"parametersJsonSchema": _SCHEMA}]}],
    }
    answer = {"name": "shell", "response": {"output": result}}
    turns = [
        {"role": "user", "parts": [{"text": text}]},
        {"role": "model", "parts": [{"functionCall": {"name": "shell", "args": _ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": answer}]},
    ]
    method = "streamGenerateContent?alt=sse" if streams else "generateContent"
    return f"/v1beta/models/another-model:{method}", body, "contents", turns


def _chat(text, result, streams):
    body = {
        "messages": [{"role": "system", "content": _SYSTEM}],
        "tools": [{"type": "function", "function": _TOOL | {"parameters": _SCHEMA}}],
    }
    function = {"name": "shell", "arguments": json.dumps(_ARGUMENTS)}
    use = {"id": _ID, "type": "function", "function": function}
    turns = [
        {"role": "user", "content": text},
        {"role": "assistant", "content": "", "tool_calls": [use]},
        {"role": "tool", "tool_call_id": _ID, "content": result},
    ]
    return "/v1/chat/completions", body, "messages", turns


_BUILDERS = {"messages": _messages, "responses": _responses, "gemini": _gemini, "chat": _chat}
