"""The count by which `benchmarks.peers` compares what each side pays for."""

import pytest

from benchmarks.peers.fix import require_same_turns
from benchmarks.peers.runs import SHORTEST_CACHED, Call, Run

LONG = "x" * SHORTEST_CACHED


def request(asked, *texts, tool="read", model="a"):
    messages = [{"role": "user", "content": text} for text in texts]
    return Call({"messages": messages, "tools": [{"name": tool}], "model": model}, asked, asked + 1)


def test_only_what_a_request_adds_to_an_answered_one_is_fresh():
    marked = [{"type": "text", "text": LONG, "cache_control": {"type": "ephemeral"}}]
    first, second = request(0, marked), request(2, LONG, "More")
    assert Run([first, second], 3).fresh == len(second.prompt)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (request(0, LONG), request(0.5, LONG)),
        (request(0, LONG), request(2, LONG, tool="write")),
        (request(0, LONG), request(2, LONG, model="b")),
        (request(0, "Short"), request(2, "Short")),
    ],
    ids=["at once", "other tools", "other model", "too short"],
)
def test_what_no_cache_could_serve_is_counted_twice(first, second):
    assert Run([first, second], 3).fresh == len(first.prompt) + len(second.prompt)


def test_a_side_whose_model_missed_an_output_is_refused():
    outputs = ["timed.py:12:from .encoding", "def want_bytes(", "+def test_int_out_of_range("]
    require_same_turns(Run([request(0, "A title?"), request(2, *outputs)], 3), "whole")
    with pytest.raises(AssertionError, match="lean's model never saw 'def want_bytes"):
        require_same_turns(Run([request(0, outputs[0], "cat: not found", outputs[2])], 1), "lean")
