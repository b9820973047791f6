import json
import os
import resource
import signal

import pytest

from checkpoints.store.files import Lock
from tests.support import trees
from tests.support.ddl_project import wait_until


def test_only_calls_that_match_a_rule_are_checkpointed(project):
    project.configure(before=["Edit(src/**)", "NotebookEdit(*.ipynb)", "Bash(rm:*)"])

    project.hook("Read", file_path="src/app.py")
    project.hook("Edit", file_path=str(project.root / "README.md"))
    project.hook("Bash", command="ls")
    project.hook("Edit", file_path=str(project.root / "src/app.py"))
    project.hook("NotebookEdit", notebook_path="a.ipynb")
    project.hook("Bash", command="cd src && rm app.py")

    assert [entry["label"] for entry in project.log()] == [
        "before Bash cd src && rm app.py",
        "before NotebookEdit a.ipynb",
        "before Edit src/app.py",
    ]


def test_by_default_an_mcp_tool_is_checkpointed_too(project):
    project.hook("mcp__files__delete_file", path="src/app.py")

    assert project.checkpoint_count() == 1


def test_the_target_is_kept_even_behind_a_link_into_a_left_out_folder(project):
    project.write({"node_modules/lib.js": "original"})
    (project.root / "lib.js").symlink_to("node_modules/lib.js")

    project.hook("Write", file_path=str(project.root / "lib.js"))
    project.write({"lib.js": "wrecked"})

    project.ddl("restore", project.log()[0]["id"])
    assert project.text("node_modules/lib.js") == "original"


def test_a_path_rule_covers_a_link_that_it_names(project):
    project.configure(before=["Edit(*.md)"])
    (project.root / "notes.md").symlink_to("src/app.py")

    project.hook("Edit", file_path=str(project.root / "notes.md"))

    assert project.checkpoint_count() == 1


def test_eight_hooks_at_once_each_take_their_checkpoint(project):
    hooks = [project.start("hook", "claude") for _ in range(8)]
    for number, hook in enumerate(hooks):
        hook.stdin.write(project.payload("Bash", command=f"job {number}"))
    for hook in hooks:
        hook.stdin.close()

    assert [hook.wait() for hook in hooks] == [0] * 8
    assert len({entry["label"] for entry in project.log()}) == 8
    assert trees.git(project.state / "store", "fsck") == ""


def test_a_lock_dies_with_its_process(project):
    project.save()
    (lock,) = (project.state / "store/workspaces").glob("*.lock")
    holder = project.start(
        "shell",
        "--",
        "python",
        "-c",
        f"import fcntl, os, time; f = open({str(lock)!r}); fcntl.flock(f, fcntl.LOCK_EX); "
        "print(os.getpid(), flush=True); time.sleep(200)",
    )
    holder_id = int(holder.stdout.readline())
    hook = project.start("hook", "claude")

    os.kill(holder_id, signal.SIGKILL)

    hook.communicate(project.payload("Bash", command="ls"))
    assert (hook.returncode, holder.wait()) == (0, 128 + signal.SIGKILL)


def test_a_hook_that_runs_out_of_time_blocks_rather_than_letting_the_tool_run(project):
    project.save()
    (lock,) = (project.state / "store/workspaces").glob("*.lock")
    with Lock(str(lock)):
        hook = project.start("hook", "claude")
        # More than a pipe holds, so this returns only once the hook is reading.
        hook.stdin.write(project.payload("Bash", command="ls") + " " * 2_000_000)
        hook.stdin.close()
        hook.send_signal(signal.SIGALRM)
        wait_until(lambda: hook.poll() is not None)

    assert hook.returncode == 2
    assert "took over" in hook.stderr.read()


@pytest.mark.parametrize("text", ["", "not json", "[1]", '{"cwd": 1}', '{"tool_name": "Bash"'])
def test_bad_input_blocks_with_a_reason_and_changes_nothing(project, text):
    before = trees.read(project.state)

    assert "hook's input" in project.ddl("hook", "claude", stdin=text, code=2).stderr
    assert trees.read(project.state) == before


def test_a_broken_config_blocks_edits_but_not_reading(project):
    (project.state / "config.json").write_text('{\n"checkpointing": {\n"before": [,]}}')

    assert "config.json, line 3" in project.hook("Edit", file_path="a", code=2).stderr
    project.hook("Read", file_path="a")
    assert project.log() == []


def test_a_full_disk_blocks_and_a_setting_makes_that_a_warning(project):
    project.save()
    project.write({"new": os.urandom(5000)})
    options = {
        "stdin": project.payload("Bash", command="rm new"),
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    }

    assert "free some space" in project.ddl("hook", "claude", code=2, **options).stderr

    project.configure(on_failure="warn")
    reply = json.loads(project.ddl("hook", "claude", **options).stdout)
    assert "without a checkpoint" in reply["systemMessage"]
    assert project.checkpoint_count() == 1
    assert os.listdir(project.state / "store/drafts") == []


def test_warn_holds_even_when_the_rest_of_the_config_is_broken(project):
    (project.state / "config.json").write_text('{"checkpointing": {"on_failure": "warn",')

    assert "not valid JSON" in project.hook("Bash", command="ls").stdout


def test_the_hook_loads_nothing_slow(project):
    project.save()
    payload = project.payload("Edit", file_path="src/app.py")

    report = project.ddl("hook", "claude", stdin=payload, env={"PYTHONPROFILEIMPORTTIME": "1"})

    after_start_up = report.stderr.partition("checkpoints.ddl.main")[2]
    loaded = {line.rpartition("|")[2].strip() for line in after_start_up.splitlines()}
    assert "checkpoints.store.scan" in loaded
    assert not loaded & {"json", "re", "typing", "subprocess", "pathlib", "argparse", "django"}


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "label"),
    [
        ("gemini", "replace", {"file_path": "src/app.py"}, "Edit src/app.py"),
        ("gemini", "write_file", {"file_path": "new"}, "Write new"),
        ("gemini", "run_shell_command", {"command": "rm x"}, "Bash rm x"),
        ("codex", "Bash", {"command": "rm x"}, "Bash rm x"),
        (
            "codex",
            "apply_patch",
            {"command": "*** Begin Patch\n*** Update File: a\n*** Move to: b\n+x\n*** End Patch"},
            "Edit a b",
        ),
        ("cursor", "Shell", {"command": "rm x"}, "Bash rm x"),
        ("cursor", "Delete", {"file_path": "src/app.py"}, "Write src/app.py"),
    ],
)
def test_other_agents_calls_are_put_in_the_rules_terms(project, agent, tool, arguments, label):
    payload = {"tool_name": tool, "tool_input": arguments, "transcript_path": None}
    if agent == "cursor":
        payload |= {"conversation_id": "s1", "workspace_roots": [str(project.root)]}
    else:
        payload |= {"session_id": "s1", "cwd": str(project.root)}

    reply = project.ddl("hook", agent, stdin=json.dumps(payload), cwd=project.home)

    assert json.loads(reply.stdout) == ({"permission": "allow"} if agent == "cursor" else {})
    (entry,) = project.log()
    assert (entry["label"], entry["session_id"]) == (f"before {label}", "s1")
    assert not entry["rewindable"]
