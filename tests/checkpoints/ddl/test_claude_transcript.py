import json
from datetime import UTC, datetime

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checkpoints.ddl.runtimes.claude import transcript as claude_transcript
from checkpoints.ddl.runtimes.claude.transcript import KEPT_KINDS, render


def use(call_id):
    return "assistant", [{"type": "tool_use", "id": call_id}]


def result(call_id):
    return "user", [{"type": "tool_result", "tool_use_id": call_id}]


ASK = ("user", "please\u2028do 公")
THINK = ("assistant", [{"type": "thinking"}])


def cut(stored, live, call_id, time=0):
    entries = claude_transcript.caught_up(stored, [live], call_id, time)
    return claude_transcript.cut(entries, call_id)


def transcript(*messages, start=0):
    """Its entries are made a second apart."""
    entries = [
        {
            "type": role,
            "uuid": f"u{at}",
            "parentUuid": f"u{at - 1}",
            "timestamp": datetime.fromtimestamp(start + at, UTC).isoformat(),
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


@pytest.mark.parametrize(
    ("call_id", "time", "expected"),
    [("task", 3.5, 3), ("inner", 3.5, 3), ("inner", 4.0005, 3), ("", 5.5, 6)],
    ids=["main call", "subagent's call", "same millisecond", "no call"],
)
def test_however_far_the_file_lagged_the_conversation_is_the_same(call_id, time, expected):
    earlier = [ASK, use("a"), result("a"), use("task"), result("task"), ("assistant", "Done")]
    live = transcript(*earlier, ASK, use("c"), result("c"))

    for size in range(len(transcript(*earlier[: int(time - 0.001) + 1])) + 1):
        assert kept(cut(live[:size], live, call_id, time)) == [f"u{n}" for n in range(expected)]


def test_a_parallel_call_that_finished_after_the_checkpoint_is_cut():
    out_of_order = b'{"type": "call-started", "timestamp": "1970-01-01T00:00:04Z"}\n'
    live = out_of_order + transcript(ASK, use("a"), use("b"), result("a"), result("b"))

    assert kept(cut(b"", live, "b", time=2.5)) == ["u0"]
    assert kept(cut(b"", live, "b", time=3.5)) == ["u0", "u1", "u3"]


def test_a_file_that_was_rewritten_since_is_not_used():
    other = transcript(("user", "other"), use("a"), result("a"))

    assert kept(cut(transcript(ASK), other, "inner", time=9)) == ["u0"]


@pytest.mark.parametrize("stored", [None, b""], ids=["missing", "empty"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_subagents_call_rewinds_though_nothing_was_written_by_then(project, stored, is_deleted):
    file = project.home / "claude/projects/p/old.jsonl"
    file.parent.mkdir(parents=True)
    if stored is not None:
        file.write_bytes(stored)
    session = {"session_id": "old", "transcript_path": str(file), "tool_use_id": "inner"}
    payload = json.dumps(json.loads(project.payload("Bash", command="true")) | session)
    project.ddl("hook", "claude", stdin=payload)
    (checkpoint,) = project.log()
    time = datetime.fromisoformat(checkpoint["created"]).timestamp()
    file.write_bytes(transcript(ASK, use("task"), result("task"), ASK, start=time - 1.5))
    if is_deleted:
        project.ddl("hook", "claude", stdin=payload)
        file.unlink()

    output = project.ddl("rewind", checkpoint["id"], "--no-resume").stdout

    assert kept([json.loads(file.with_stem(output.split()[-1]).read_bytes())]) == ["u0"]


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
