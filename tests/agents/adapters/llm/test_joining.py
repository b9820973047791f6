"""A finely cut stream gives the same reply, and reaches litellm in few events."""

import json

import pytest

from agents.adapters.llm import joining
from agents.adapters.llm.stream import Stream
from tests.agents.adapters.llm.conftest import arguments_of
from tests.support.model_server import call, calls, say

WORDS = 'A "word" é\n😀 data: [DONE] ' * 30


def chat(delta):
    return b"data: %s\n\n" % json.dumps({"choices": [{"delta": delta}]}).encode()


def deltas_in(stream):
    events = b"".join(stream).decode().split("\n\n")[:-1]
    return [json.loads(each.removeprefix("data: "))["choices"][0]["delta"] for each in events]


@pytest.fixture
def from_the_start(monkeypatch):
    monkeypatch.setattr(joining, "_LINES_OF_A_SHORT_REPLY", 0)
    monkeypatch.setattr(joining, "_HELD_SECONDS", 600)


@pytest.mark.parametrize("wire", ["openai", "anthropic", "ollama", "responses", "gemini"])
def test_a_reply_of_single_characters_is_the_same(server, ask, wire, from_the_start, monkeypatch):
    added, add = [], Stream.add
    monkeypatch.setattr(Stream, "add", lambda self, chunk: (added.append(chunk), add(self, chunk)))
    twice = [call("read_file", path=WORDS)] * 2
    answer = calls(say(WORDS), *twice).but(thinking=WORDS, usage=(11, 22), piece_size=1)
    server.script = lambda request: answer
    reply = ask(wire)
    assert reply.message["content"].strip() == WORDS.strip()
    assert arguments_of(reply) == [{"path": WORDS}] * 2
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (11, 22)
    assert len(added) < 30


def test_only_pieces_of_the_same_text_are_joined(from_the_start):
    def piece(index, **function):
        return {"tool_calls": [{"index": index, "function": function}]}

    def thought(text):
        return {"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text}]}

    named = piece(0, name="ls", arguments="{}")
    apart = [
        *({"content": "", "reasoning": "a"}, {"content": "b", "reasoning": ""}),
        *(named, named, piece(0, arguments="c"), piece(1, arguments="d")),
    ]
    body = b"".join(map(chat, [*apart, thought("e"), thought("f")]))
    cut_anywhere = [body[at : at + 5] for at in range(0, len(body), 5)]
    assert deltas_in(joining.joined(cut_anywhere)) == [*apart, thought("ef")]


def test_ollamas_tags_for_reasoning_stay_pieces_of_their_own(from_the_start):
    pieces = ["<think>", "a", "b", "</think>", "c", "d"]
    lines = [
        json.dumps({"message": {"content": p}, "done": False}).encode() + b"\n" for p in pieces
    ]
    texts = [
        json.loads(line)["message"]["content"]
        for line in b"".join(joining.joined(lines)).splitlines()
    ]
    assert texts == ["<think>", "ab", "</think>", "cd"]


def test_what_is_held_is_handed_on_before_a_break(from_the_start):
    def breaking():
        yield from (chat({"content": "a"}), chat({"content": "b"}))
        raise ConnectionResetError

    stream = joining.joined(breaking())
    assert deltas_in([next(stream)]) == [{"content": "ab"}]
    with pytest.raises(ConnectionResetError):
        next(stream)


def test_a_slow_stream_is_not_held_until_its_end(from_the_start, monkeypatch):
    monkeypatch.setattr(joining, "_HELD_SECONDS", -1)
    stream = joining.joined(chat({"content": letter}) for letter in "abcd")
    assert deltas_in(stream) == [{"content": "ab"}, {"content": "cd"}]
