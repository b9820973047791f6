"""`ddl rewind` with the real agents, judged by what they send to the model afterwards."""

import json
import shlex
import shutil

import pytest

from tests.support import trees
from tests.support.ddl_project import wait_until
from tests.support.terminal_agents import HEADLESS, PROGRAMS, delegation, shell, write

SMALL_MODEL = {
    "claude": "claude-haiku-4-5",
    "codex": "gpt-6-luna",
    "gemini": "gemini-2.5-flash",
    "opencode": "scripted/small",
}
KEPT, DAMAGE = "echo $((6 * 7))th-answer", "rm -r notes.txt src"


def do_damage(project, agent, *arguments):
    calls = [write(agent, "notes.txt", "precious"), shell(agent, KEPT), shell(agent, DAMAGE)]
    assert "not live" not in project.run(agent, [[call] for call in calls], *arguments).stderr
    assert not (project.root / "src").exists()
    return project.checkpoint_before(DAMAGE)


def rewind(project, checkpoint, *arguments, turns=()):
    """What ddl printed, and the first request of the resumed agent."""
    project.script(*turns)
    output = project.ddl("rewind", checkpoint, "--", *arguments).stdout
    return output, json.dumps(project.requests()[0])


@pytest.mark.parametrize("agent", PROGRAMS)
def test_a_rewind_ends_before_the_call_and_can_be_rewound_and_undone(agents, agent):
    checkpoint = do_damage(agents, agent, "--model", SMALL_MODEL[agent])

    one_reply = [
        write(agent, "a", "finished-first"),
        shell(agent, "rm notes.txt"),
        shell(agent, "echo too-late"),
    ]
    output, request = rewind(agents, checkpoint[:6], "Second prompt", turns=[one_reply])

    assert agents.text("src/app.py") == "one\n"
    assert all(text in request for text in ("Tidy up", "precious", "42th-answer", "Second prompt"))
    assert DAMAGE not in request and "All done" not in request
    if agent != "gemini":  # Its model is named in the address.
        assert json.loads(request)["model"] == SMALL_MODEL[agent].removeprefix("scripted/")

    _, request = rewind(agents, agents.checkpoint_before("Bash rm notes.txt"), "Third prompt")

    assert agents.text("notes.txt") == "precious\n"
    assert all(text in request for text in ("42th-answer", "Second prompt", "Third prompt"))
    assert not any(text in request for text in (DAMAGE, "rm notes.txt", "too-late"))
    if agent == "claude":  # It runs these calls in turn, and keeps those that had finished.
        assert "finished-first" in request

    undo = output.splitlines()[0].partition("To undo: ddl rewind ")[2]
    _, request = rewind(agents, undo, "Fourth prompt")

    assert not (agents.root / "src").exists()
    assert DAMAGE in request and "All done" in request and "Second prompt" not in request


@pytest.mark.parametrize("agent", PROGRAMS)
def test_a_subagents_call_is_checkpointed_and_rewinds_the_main_conversation(agents, agent):
    agents.write({"notes.txt": "precious"})
    turns = [[shell(agent, KEPT)], *delegation(agent)]
    agents.run(agent, turns, subagent=[[shell(agent, DAMAGE)]])
    assert not (agents.root / "src").exists()

    _, request = rewind(agents, agents.checkpoint_before(DAMAGE), "Go on")

    assert agents.text("notes.txt") == "precious"
    assert "Tidy up" in request and "42th-answer" in request
    assert DAMAGE not in request and "All done" not in request


def test_claude_keeps_its_settings_and_the_abandoned_session_is_untouched(agents):
    settings = {"env": {"GREETING": "from-the-settings"}}
    checkpoint = do_damage(agents, "claude", "--settings", json.dumps(settings))
    (abandoned,) = agents.home.glob("claude/projects/*/*.jsonl")
    whole = abandoned.read_bytes()

    rewind(agents, checkpoint, "-p", "Go on", turns=[[shell("claude", "echo $GREETING > said")]])

    assert agents.text("said") == "from-the-settings\n"
    assert abandoned.read_bytes() == whole


def test_claudes_file_history_goes_to_the_new_session(project):
    transcript = project.home / "claude/projects/p/old.jsonl"
    files = {"projects/p/old.jsonl": '{"type": "user"}\n', "file-history/old/app@v1": "before"}
    trees.write(project.home / "claude", files)
    session = {"session_id": "old", "transcript_path": str(transcript)}
    payload = json.loads(project.payload("Bash", command="true")) | session
    project.ddl("hook", "claude", stdin=json.dumps(payload))
    shutil.rmtree(project.home / "claude")

    output = project.ddl("rewind", project.log()[0]["id"], "--no-resume").stdout

    assert (
        project.home / "claude/file-history" / output.split()[-1] / "app@v1"
    ).read_text() == "before"


def test_a_rewind_can_be_undone_even_after_claude_deleted_its_files(agents):
    output = agents.ddl("rewind", do_damage(agents, "claude"), "--no-resume").stdout
    shutil.rmtree(agents.home / "claude")
    agents.ddl("gc")

    _, request = rewind(agents, output.splitlines()[0].split()[-1], "Go on")

    assert not (agents.root / "src").exists()
    assert DAMAGE in request


def test_where_it_cannot_resume_it_changes_nothing(agents):
    checkpoint = do_damage(agents, "claude")
    before = trees.read(agents.root), trees.read(agents.home / "claude"), agents.checkpoint_count()
    (tree,) = (entry["tree"] for entry in agents.log() if entry["id"] == checkpoint)

    refusal = agents.ddl("rewind", checkpoint, "--", "--settings", "absent.json", code=1).stderr
    assert "absent.json" in refusal
    trees.object_file(agents.state / "store", f"{tree}:src/app.py").write_bytes(b"")
    assert "damaged" in agents.ddl("rewind", checkpoint, code=1).stderr
    (agents.bin / "claude").unlink()
    assert "Cannot find" in agents.ddl("rewind", checkpoint, code=127).stderr

    after = trees.read(agents.root), trees.read(agents.home / "claude"), agents.checkpoint_count()
    assert after == before


def test_it_refuses_while_an_agent_is_running_even_one_that_has_yet_to_call_a_tool(agents):
    checkpoint = do_damage(agents, "claude")
    count = agents.checkpoint_count()
    waiting_for_a_prompt = agents.start("run", "--", "codex", *HEADLESS["codex"])
    wait_until(lambda: agents.checkpoint_count() > count)

    refusal = agents.ddl("rewind", checkpoint, code=1).stderr

    waiting_for_a_prompt.communicate("Nothing")
    assert "still running" in refusal


def test_it_resumes_when_claude_keeps_its_sessions_in_the_workspace(agents):
    agents.environment["CLAUDE_CONFIG_DIR"] = str(agents.root / ".claude-home")

    output = agents.ddl("rewind", do_damage(agents, "claude"), "--no-resume", "--", "Go on").stdout
    agents.script()
    agents.ddl(*shlex.split(output.partition("To resume: ddl ")[2]))

    request = json.dumps(agents.requests()[0])
    assert "42th-answer" in request and DAMAGE not in request
