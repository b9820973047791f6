"""What the wire formats share."""

import functools
import json
import uuid
from importlib.util import find_spec
from pathlib import Path

from tests.support.pins import pinned_on


class Refused(Exception):
    """A request that the real provider would not take."""

    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status, self.code = status, code


class Wire:
    stream_type = "text/event-stream"

    def frame(self, event):
        return f"data: {json.dumps(event)}\n\n".encode()

    def tools(self, body):
        return [tool.get("function", tool)["name"] for tool in body.get("tools") or []]

    def is_streamed(self, request):
        return request.body.get("stream", False)

    def check(self, request):
        """Raises Refused for what the provider does not take of this model."""

    def shaped(self, request, answer):
        """The answer as this provider would give it to this request."""
        return answer

    def stream_error(self, message, code):
        return self.error(529, message, code)


@functools.cache
def _table():
    file = Path(find_spec("litellm").origin).with_name(
        "model_prices_and_context_window_backup.json"
    )
    return json.loads(file.read_bytes())


def living_row(name, provider):
    """What litellm's table, the nearest record of the providers, says of one of theirs."""
    row = {} if "stand-in" in name else _table().get(name, {})
    if not row.get("litellm_provider", "").startswith(provider):
        return {}
    if row.get("deprecation_date", "9") <= pinned_on().isoformat():
        raise Refused(f"The model `{name}` does not exist.", 404, "model_not_found")
    return row


def require_within_limit(row, field, asked):
    if asked and asked > row.get("max_output_tokens", asked):
        raise Refused(f"{field} is too large: {asked} > {row['max_output_tokens']}")


def text_of(content):
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block["type"] == "text")
    return content or ""


def tool_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def with_ids(answer, prefix):
    return [(answer.call_id or prefix + uuid.uuid4().hex[:24], *each) for each in answer.calls]


def object_or_text(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def in_words(code, message):
    """Only OpenAI has error codes. The others say the same in the message."""
    words = {
        "context_length_exceeded": "prompt is too long",
        "insufficient_quota": "credit balance is too low",
    }
    return f"{words[code]}: {message}" if code in words else message


def check_history(messages):
    waiting, seen = set(), set()
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                raise ValueError("a tool result answers no call of the message before it")
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise ValueError(f"tool calls have no result: {', '.join(sorted(waiting))}")
        for each in message.get("tool_calls") or []:
            if not isinstance(object_or_text(each["function"]["arguments"]), dict):
                raise ValueError("the arguments of a tool call are not a valid JSON object")
            if each["id"] in seen:
                raise ValueError("tool call ids must be unique")
            seen.add(each["id"])
            waiting.add(each["id"])
