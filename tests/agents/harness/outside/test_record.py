"""What is kept of a program's reports, however they come."""

import pytest
from acp import schema

from agents.adapters.outside.calls import Call
from agents.harness.outside.record import split_last_words


@pytest.mark.parametrize(
    "line",
    [
        "Commit message: fix: round up",
        "**Commit message:** `fix: round up`",
        "`commit message: fix: round up`",
    ],
)
def test_the_last_line_can_be_the_commit_message(line):
    assert split_last_words(f"It rounds.\n\n{line}") == ("It rounds.", "fix: round up")
    assert split_last_words(line) == ("", "fix: round up")
    assert split_last_words(f"{line}\nIt rounds.") == (f"{line}\nIt rounds.", "")


def call_of(*updates):
    call = Call(updates[0].get("toolCallId", "call_1"))
    for update in updates:
        call.take(schema.ToolCallProgress.model_validate({"toolCallId": call.id} | update))
    return call


def test_a_call_is_known_only_once_its_command_is():
    announced = {"name": "Bash", "title": "Terminal", "kind": "execute", "status": "pending"}
    described = {"rawInput": {"description": "Tidy up"}}

    assert not call_of(announced, described).is_known
    assert str(call_of(announced, {"rawInput": {"command": ["rm", "a b"]}})) == "Bash rm 'a b'"


def test_output_that_comes_in_pieces_is_joined():
    pieces = ({"_meta": {"terminal_output_delta": {"data": data}}} for data in ("a\n", "b\n"))

    assert call_of(*pieces, {"status": "completed"}).result == "a\nb\n"


@pytest.mark.parametrize(
    ("update", "is_ours"),
    [
        ({"name": "mcp__daedalus__ask_human"}, True),
        ({"title": "daedalus: ask_human", "rawInput": {"server": "daedalus"}}, True),
        ({"toolCallId": "mcp_daedalus_ask_human__mcp_daedalus_ask_human_17_0"}, True),
        ({"title": "daedalus_ask_human"}, True),
        ({"name": "Bash", "title": "daedalus_check"}, False),
    ],
)
def test_each_program_has_its_own_way_to_name_our_server(update, is_ours):
    assert call_of(update).goes_to("daedalus") == is_ours
