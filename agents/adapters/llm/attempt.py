"""One streamed request, on a thread of its own so that the caller can give it up at once."""

import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from agents.adapters.chat.replies import Draft, Reply, Usage, repair
from agents.adapters.llm.connection import Connection
from agents.adapters.llm.explanations import Explainer
from agents.adapters.llm.faults import TransientFault, TruncatedStream
from agents.adapters.llm.library import load_litellm
from agents.adapters.llm.request import Question, build_request
from agents.adapters.llm.stream import KEPT_OF_A_RUNAWAY, LARGEST_REPLY, Stream
from agents.adapters.llm.usage import usage_of_reply, usage_so_far
from agents.adapters.providers import names
from agents.adapters.providers.traits import BYTES_PER_TOKEN, estimate_tokens
from agents.faults import Cancelled
from agents.log_context import for_current_task

POLL_SECONDS = 0.1


def attempt(
    question: Question,
    environment: Mapping[str, str],
    cancelled: Callable[[], bool],
    on_draft: Callable[[Draft], None],
    on_unfinished: Callable[[Usage], None],
) -> Reply:
    """Send one request. If it gives no reply, `on_unfinished` gets its cost before the error."""
    request = build_request(question, environment)
    if cancelled():
        raise Cancelled
    has_address = bool(names.url_of(question.model, environment))
    connection, stream = Connection(may_reach_openai=has_address, joins_pieces=True), Stream()
    outcome: Future[Any] = Future()
    thread = threading.Thread(
        target=for_current_task(_receive),
        args=(request, connection, stream, outcome),
        name="model-call",
        daemon=True,
    )
    thread.start()
    try:
        while not wait([outcome], POLL_SECONDS).done:
            if cancelled():
                raise Cancelled
            on_draft(stream.draft())
    except Cancelled:
        connection.cut()
        if connection.may_be_charged:
            on_unfinished(usage_so_far(question, stream, connection))
        raise
    finally:
        connection.cut()
        thread.join(POLL_SECONDS)
    explainer = Explainer(question.model, environment, question.shows_images)
    if error := outcome.exception():
        fault = explainer.failure(error, connection)
        # Some providers send a refusal as the first event of a stream, and charge nothing for it.
        has_begun = (
            stream.size or isinstance(fault, TransientFault) or connection.last_with("usage")
        )
        if connection.may_be_charged and has_begun:
            on_unfinished(usage_so_far(question, stream, connection))
        raise fault from None  # The cause stays out of logs: providers quote the key in errors.
    reply = _reply(question, outcome.result(), stream, connection)
    choice = outcome.result().choices[0]
    if choice.finish_reason == "content_filter" or not choice.message.tool_calls:
        text = choice.message.content or ""
        if declined := explainer.declined(choice.finish_reason, text, connection.tail):
            on_unfinished(reply.usage)
            raise declined
    return reply


def _reply(question: Question, response: Any, stream: Stream, connection: Connection) -> Reply:
    choice = response.choices[0]
    raw = choice.message.model_dump(exclude_none=True, warnings=False)
    raw["reasoning_details"] = stream.reasoning_details
    raw["phase"] = raw.get("provider_specific_fields", {}).get("phase")
    written = estimate_tokens([raw])
    ran_away = max(stream.size, written * BYTES_PER_TOKEN) > LARGEST_REPLY
    cut = ran_away or choice.finish_reason == "length"
    message, problems = repair(
        _beginning_of(raw) if ran_away else raw,
        history=question.messages,
        tools=question.tools,
        cut=cut,
        text_protocol=question.in_text,
    )
    usage = usage_of_reply(question, response, written, connection)
    return Reply(message, problems, usage, question.model, cut)


def _beginning_of(raw: dict[str, Any]) -> dict[str, Any]:
    """A runaway reply's first words, and its first call without arguments, so none of it runs."""
    calls = [
        {"id": call.get("id"), "function": {"name": call["function"].get("name")}}
        for call in raw.get("tool_calls", [])[:1]
    ]
    return {"content": raw.get("content", "")[:KEPT_OF_A_RUNAWAY], "tool_calls": calls}


def _receive(
    request: dict[str, Any], connection: Connection, stream: Stream, outcome: Future[Any]
) -> None:
    try:
        with connection:
            response = _read(request, connection, stream)
    except BaseException as error:
        outcome.set_exception(error)
    else:
        outcome.set_result(response)


def _read(request: dict[str, Any], connection: Connection, stream: Stream) -> Any:
    try:
        _read_stream(request, connection, stream)
    except Exception:
        if connection.came_whole:
            return _read_whole(json.loads(connection.body), request, connection)
        if not (stream.size and _ended_in_good_order(connection.tail)):
            raise
    # Some servers that speak Responses send no pieces, only the finished items.
    if not stream.size and (last := connection.last_with("output")):
        with suppress(Exception):  # litellm raises if those are reasoning alone.
            return _read_whole(last, request, connection)
    return load_litellm().stream_chunk_builder(stream.chunks, messages=request["messages"])


def _read_whole(document: Any, request: dict[str, Any], connection: Connection) -> Any:
    """Have litellm parse a received document as an unstreamed reply, without a second request."""
    connection.replay = document or {}
    whole = {name: value for name, value in request.items() if not name.startswith("stream")}
    return load_litellm().completion(**whole)


def _read_stream(request: dict[str, Any], connection: Connection, stream: Stream) -> None:
    with load_litellm().completion(**request) as chunks:
        stream.counted_chunks = chunks.chunks
        for chunk in chunks:
            if connection.is_cut:
                raise Cancelled
            stream.add(chunk)
            if stream.size > LARGEST_REPLY:
                return
            if chunks.sent_stream_usage:  # The last. Asked again, litellm would join them all anew.
                break
        # For most providers litellm makes up a "stop" when the stream just ends.
        if not (chunks.received_finish_reason or chunks.intermittent_finish_reason):
            raise TruncatedStream


def _ended_in_good_order(tail: bytes) -> bool:
    """Whether the stream ended with [DONE] and no error. Some servers give no finish reason."""
    return tail.rstrip().endswith(b"[DONE]") and b'"error"' not in tail
