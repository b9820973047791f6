import signal
import subprocess

from tests.support.ddl_project import wait_until


def test_any_program_is_checkpointed_at_its_start_and_after_each_burst(project):
    script = "echo two > src/app.py; echo new > new; read go; rm -r src; exit 5"
    process = project.start("run", "--", "sh", "-c", script)
    wait_until(lambda: project.checkpoint_count() == 2)
    process.communicate("go\n")

    assert process.returncode == 5
    last, middle, start = project.log()
    assert (start["label"], last["label"]) == ("start of sh", "after changes by sh")
    assert "cannot be rewound" in project.ddl("rewind", middle["id"], code=1).stderr
    assert not (project.root / "src").exists()
    project.ddl("restore", middle["id"])
    assert project.text("src/app.py") == "two\n"


def test_a_file_that_shrinks_below_the_size_limit_is_checkpointed_as_a_change(project):
    project.configure(max_file_mb=0.001)
    project.write({"db": "x" * 2000})

    project.ddl("run", "--", "sh", "-c", "echo small > db")

    assert [list(entry["left_out"]) for entry in project.log()] == [[], ["db"]]


def test_a_signal_to_ddl_reaches_the_agent(project):
    script = "trap 'exit 9' TERM; echo ready; while true; do sleep 0.05; done"
    process = project.start("run", "--", "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"

    process.send_signal(signal.SIGTERM)

    assert process.wait() == 9


def test_a_missing_agent_is_named(project):
    assert "'absent'" in project.ddl("run", "--", "absent", code=127).stderr
    assert project.checkpoint_count() == 0


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_a_new_checkout_is_initialized_and_so_is_a_worktree_inside_it(bare_project):
    project = bare_project
    project.write({"src/app.py": "one\n"})
    assert "ddl init" in project.ddl("run", "--", "true", code=1).stderr
    git(project.root, "init")
    git(project.root, "commit", "--allow-empty", "-m", "First")
    git(project.root, "worktree", "add", "trees/second")
    git(project.root, "init", "vendored")

    for start, root in (("src", ""), ("trees/second", "trees/second"), ("vendored", "")):
        result = project.ddl("run", "--", "sh", "-c", "pwd", cwd=project.root / start)

        assert result.stdout == f"{project.root / root}\n"
        assert ("Initialized" in result.stderr) is (start != "vendored")


def test_a_program_that_does_not_answer_as_its_agent_would_is_watched(project):
    project.add_program("wrapper", "case $1 in app-server) echo Unknown >&2;; *) rm -r src;; esac")

    warning = project.ddl("run", "--agent", "codex", "--", "wrapper").stderr

    assert "not live: `wrapper app-server` gave no answer (Unknown)" in warning
    assert [entry["trigger"] for entry in project.log()] == ["changes", "start"]


def test_cursor_users_are_shown_how_to_add_the_hook_until_they_have(project):
    project.add_program("cursor-agent", "true")
    assert "ddl config hook cursor" in project.ddl("run", "--", "cursor-agent").stderr

    project.write({".cursor/hooks.json": project.ddl("config", "hook", "cursor").stdout})

    assert "ddl config hook" not in project.ddl("run", "--", "cursor-agent").stderr
