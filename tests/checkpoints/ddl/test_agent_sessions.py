"""Where the sessions of Codex, Gemini CLI and opencode are cut, and how all four are resumed."""

import contextlib
import json
import shlex
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkpoints.ddl import runtimes
from checkpoints.ddl.runs import Launch
from checkpoints.ddl.runtimes.claude import session as claude_session
from checkpoints.ddl.runtimes.codex import session as codex_session
from checkpoints.ddl.runtimes.gemini import session as gemini_session
from checkpoints.ddl.runtimes.opencode import session as opencode_session
from checkpoints.ddl.runtimes.queries import NoAnswer
from checkpoints.ddl.state import State

DAMAGE = "rm notes.txt"
unknown_kinds = st.lists(st.text("abc_-", min_size=1), max_size=3)
seeded = settings(derandomize=True, max_examples=40)


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def call(call_id):
    return item("function_call", call_id=call_id)


def output(call_id):
    return item("function_call_output", call_id=call_id)


PROMPT = item("message", role="user")


@seeded
@given(unknown_kinds, unknown_kinds, st.sampled_from(["second", "nested"]))
def test_codex_keeps_nothing_after_the_last_result(before, after, pending):
    def unknown(kinds):
        return [{"type": kind, "payload": {"type": kind, "cmd": DAMAGE}} for kind in kinds]

    settled = [PROMPT, call("first"), output("first")]
    records = [*settled, item("reasoning"), *unknown(before), call("second"), *unknown(after)]

    assert codex_session.cut(records, pending) == settled


def test_codex_leaves_no_call_open_but_gets_past_one_that_a_crash_left():
    earlier = [PROMPT, call("killed"), PROMPT]

    assert codex_session.cut([*earlier, call("one"), call("two"), output("one")], "x-1") == earlier


@seeded
@given(unknown_kinds, unknown_kinds)
def test_gemini_keeps_nothing_after_the_last_results(before, after):
    def reply(reply_id, status):
        return {"id": reply_id, "type": "gemini", "toolCalls": [{"status": status}]}

    prompt, results = {"id": "1", "type": "user"}, {"id": "3", "type": "user"}
    settled = [prompt, reply("2", "scheduled"), reply("2", "success"), results]
    pending = [{"id": "4", "type": "gemini"}, reply("4", "scheduled")]
    records = [*settled, *({k: DAMAGE} for k in before), *pending, *({k: DAMAGE} for k in after)]

    assert gemini_session.cut([*records, prompt]) == settled


@seeded
@given(unknown_kinds)
def test_opencode_keeps_only_the_finished_calls_of_a_reply_under_way(kinds):
    finished, running = ({"type": "tool", "state": {"status": s}} for s in ("completed", "running"))
    parts = [*({"type": kind, "text": DAMAGE} for kind in kinds), finished, running]
    reply = {"info": {"role": "assistant", "time": {"created": 1}}, "parts": parts}

    assert [message["parts"] for message in opencode_session.cut([reply])] == [[finished]]
    assert opencode_session.cut([reply | {"parts": [running]}]) == []


SESSIONS = {
    "claude": claude_session,
    "codex": codex_session,
    "gemini": gemini_session,
    "opencode": opencode_session,
}


@pytest.mark.parametrize(
    ("first", "extra", "resumed"),
    [
        ("claude --model=a --add-dir x y -c", "", "--model=a --add-dir x y --resume S"),
        ("claude -p old", "new", "-p --resume S new"),
        ("claude -p old", "--print new", "--resume S --print new"),
        ("codex -m a -a never old", "-m b new", "resume -a never S -m b new"),
        ("codex -a never --search", "exec new", "exec resume S new"),
        ("codex -m exec e -c a=1 old", "-c b=2 new", "exec -m exec -c a=1 resume S -c b=2 new"),
        ("codex exec -s x --json old", "-s y --json new", "exec -s y resume S --json new"),
        ("codex exec --skip-git-repo-check old", "", "resume S"),
        ("gemini -y -m a -i old", "-m b new", "-y --session-file S -m b new"),
        ("gemini -p old", "-o json new", "--session-file S -o json --prompt=new"),
        ("gemini -p old", "-p new", "--session-file S -p new"),
        ("opencode -m a --prompt old", "new", "-m a --session S --prompt new"),
        (
            "opencode --agent a run --variant v old",
            "new",
            "run --variant v --agent a --session S new",
        ),
        ("opencode run old", "run new", "run --session S new"),
    ],
)
def test_a_session_resumes_with_the_first_runs_options(
    tmp_path, monkeypatch, first, extra, resumed
):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    monkeypatch.delenv("OPENCODE_CONFIG_CONTENT", raising=False)
    agent, *arguments = shlex.split(first)
    run = Launch(State(str(tmp_path), str(tmp_path / "state")), agent, "/bin/true", arguments)
    with run.running(), contextlib.suppress(NoAnswer):
        runtimes.add_hook(run)
    conversation = SESSIONS[agent].Session(None, SimpleNamespace(details={"transcript": ""}), run)
    conversation.session = "S"

    arguments = conversation.resume_arguments(extra.split(), bool(run.headless and extra))

    assert " ".join(arguments) == resumed


def test_geminis_mcp_tools_are_named_as_rules_name_them(project):
    project.configure(before=["mcp__my_files"])
    context = {"mcp_context": {"server_name": "my_files", "tool_name": "wipe_all"}}
    payload = json.loads(project.payload("mcp_my_files_wipe_all")) | context

    project.ddl("hook", "gemini", stdin=json.dumps(payload))

    assert project.log()[0]["tool"] == "mcp__my_files__wipe_all"


def test_if_opencode_refuses_the_import_no_file_changes(project):
    project.add_program("opencode", "echo Database is locked >&2; exit 1")
    transcript = project.scratch / "session.jsonl"
    transcript.write_text('{"id": "s"}\n{"info": {"id": "m", "role": "user"}, "parts": []}\n')
    session = {"session_id": "s", "transcript_path": str(transcript)}
    payload = json.loads(project.payload("bash", command=DAMAGE)) | session
    project.ddl("hook", "opencode", stdin=json.dumps(payload))
    project.write({"src/app.py": "two"})

    refusal = project.ddl("rewind", project.log()[0]["id"], code=1).stderr

    assert "Database is locked" in refusal and "ddl restore" in refusal
    assert project.text("src/app.py") == "two"


@pytest.mark.parametrize(("agent", "tool"), [("gemini", "run_shell_command"), ("opencode", "bash")])
def test_a_rewinds_copy_of_the_session_expires_with_its_checkpoint(project, agent, tool):
    """With a permanent hook, so that no run's folder is there to take the copy with it."""
    message = {"type": "user", "info": {"id": "m", "role": "user"}, "parts": [], "text": "private"}
    project.add_program(agent, f"echo '{json.dumps({'info': {'id': 's'}, 'messages': [message]})}'")
    transcript = project.scratch / "session.jsonl"
    transcript.write_text(f'{{"id": "s"}}\n{json.dumps(message)}\n')
    session = {"session_id": "s", "transcript_path": str(transcript)}
    payload = json.loads(project.payload(tool, command=DAMAGE)) | session
    project.ddl("hook", agent, stdin=json.dumps(payload))
    project.ddl("rewind", project.log()[0]["id"], "--no-resume")
    project.save()
    project.ddl("gc")
    (copy,) = project.state.rglob("*.jsonl")
    assert "private" in copy.read_text()
    project.configure({"max_age_days": 0, "keep_last": 1})

    project.ddl("gc")

    assert not copy.exists()
