"""A call that is answered from memory, so that litellm loads what it puts off until the first."""

import json
from itertools import islice
from typing import Any

import httpx

_CALL = {"index": 0, "id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
_DELTAS = ({"role": "assistant", "content": "Yes."}, {"tool_calls": [_CALL]})


def rehearse(litellm: Any) -> None:
    """It stops short of the stream's end, where litellm would start a thread that no fork has."""
    chunks = ({"id": "1", "choices": [{"index": 0, "delta": delta}]} for delta in _DELTAS)
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    transport = httpx.MockTransport(lambda request: httpx.Response(200, text=body))
    messages = [{"role": "user", "content": "Ready?"}]
    with httpx.Client(transport=transport) as litellm.client_session:
        # The key is in no real call, so none is given the client that litellm keeps for it.
        options = {"api_key": "rehearsal", "api_base": "http://rehearsal.invalid", "stream": True}
        with litellm.completion("openai/rehearsal", messages, max_retries=0, **options) as stream:
            heard = list(islice(stream, len(_DELTAS)))
    litellm.stream_chunk_builder(heard, messages=messages)
    litellm.get_supported_openai_params("claude-sonnet-5-5", "anthropic")  # It reads a large table.
