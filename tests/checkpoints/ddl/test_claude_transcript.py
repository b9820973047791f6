import json

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checkpoints.ddl.runtimes.claude_transcript import KEPT_KINDS, cut, render


def use(call_id):
    return "assistant", [{"type": "tool_use", "id": call_id}]


def result(call_id):
    return "user", [{"type": "tool_result", "tool_use_id": call_id}]


ASK = ("user", "please\u2028do 公")
THINK = ("assistant", [{"type": "thinking"}])


def transcript(*messages):
    entries = [
        {
            "type": role,
            "uuid": f"u{at}",
            "parentUuid": f"u{at - 1}",
            "message": {"content": content},
        }
        for at, (role, content) in enumerate(messages)
    ]
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries).encode()


def kept(entries):
    return [entry["uuid"] for entry in entries]


def test_the_pending_call_its_thinking_and_a_half_written_line_are_cut():
    stored = transcript(ASK, use("a"), result("a"), THINK, use("b")) + b'{"type": "as'

    assert kept(cut(stored, b"", "b")) == ["u0", "u1", "u2"]


def test_of_parallel_calls_the_finished_stay_and_the_chain_is_mended():
    stored = transcript(ASK, use("a"), use("b"), use("c"), result("a"))

    entries = cut(stored, b"", "b")

    assert kept(entries) == ["u0", "u1", "u4"]
    assert entries[2]["parentUuid"] == "u1"


def test_a_transcript_that_lagged_is_completed_from_the_live_one():
    live = transcript(ASK, use("a"), result("a"), use("b"), result("b"), ASK, use("c"))

    assert kept(cut(transcript(ASK, use("a")), live, "b")) == ["u0", "u1", "u2"]


def test_a_later_turn_never_leaks_in_even_if_the_call_was_never_answered():
    live = transcript(ASK, use("a"), ASK, use("b"), result("b"))

    assert kept(cut(transcript(ASK), live, "a")) == ["u0"]


def test_a_subagents_call_cuts_before_the_call_that_started_the_subagent():
    assert kept(cut(transcript(ASK, use("task")), b"", "inner")) == ["u0"]


def test_text_survives_and_only_the_session_id_changes():
    line = '{"type":"user","sessionId":"old","message":{"content":"old\u2028公\\ud83d"}}\n'

    assert render(cut(line.encode(), b"", ""), "new") == line.replace('"old",', '"new",').encode()


@given(st.text(), st.integers(0, 4), st.booleans(), st.booleans())
@settings(derandomize=True, max_examples=60)
def test_no_record_of_any_other_kind_carries_the_call_over(kind, at, chained, names_the_call):
    assume(names_the_call or kind not in KEPT_KINDS)
    lines = transcript(ASK, use("a"), result("a"), use("b")).split(b"\n")
    record = {"type": kind, "input": "rm notes.txt", "toolUseId": "b" if names_the_call else ""}
    lines.insert(at, json.dumps(record | ({"uuid": "x"} if chained else {})).encode())

    assert kept(cut(b"\n".join(lines), b"", "b")) == ["u0", "u1", "u2"]
