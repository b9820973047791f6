import json
import os
import shutil
import stat

import pytest

from tests.support import trees
from tests.support.ddl_project import wait_until


def test_init_from_a_subdirectory_protects_the_repository_and_writes_nothing_there(bare_project):
    project = bare_project
    project.write({"src/a": "a"})
    trees.commit_all(project.root)
    before = trees.read(project.root, skip=())

    project.ddl("init", cwd=project.root / "src")

    where = project.ddl("where", cwd=project.root / "src").stdout
    assert f"{project.root}\n" in where and f"{project.state}\n" in where
    assert project.ddl("config", "path").stdout == f"{project.state}/config.json\n"
    rules = "Edit(*) MultiEdit(*) Write(*) Bash(rm:*) Bash(mv:*) NotebookEdit(*) Bash(*) mcp__*"
    config = json.loads((project.state / "config.json").read_text())
    assert config == {"checkpointing": {"before": rules.split()}}
    assert stat.S_IMODE(project.state.stat().st_mode) == 0o700
    assert trees.read(project.root, skip=()) == before


def test_init_again_keeps_the_config(project):
    project.configure(before=["Write(*)"])

    assert "already initialized" in project.ddl("init", cwd=project.root / "src").stdout
    assert json.loads(project.ddl("config").stdout)["checkpointing"]["before"] == ["Write(*)"]


def test_init_refuses_the_home_directory_and_the_root(bare_project):
    project = bare_project
    trees.git(project.home, "init", "-q")
    (project.home / "notes").mkdir()

    for folder in (project.home, "/", project.home / "notes"):
        refusal = project.ddl("init", cwd=folder, code=1).stderr
        assert "home directory" in refusal
    assert not (project.home / "daedalus").exists()
    assert "--here" in refusal
    project.ddl("init", "--here", cwd=project.home / "notes")


def test_before_init_a_command_says_what_to_do(bare_project):
    assert "run `ddl init`" in bare_project.ddl("save", code=1).stderr


def test_config_edit_runs_the_editor_and_checks_the_result(project):
    project.add_program("editor", 'echo "$1" > "$2"')

    project.ddl("config", "edit", env={"EDITOR": "editor {}"})

    assert "line 2" in project.ddl("config", "edit", env={"EDITOR": "editor {"}, code=1).stderr
    assert "EDITOR is not set" in project.ddl("config", "edit", code=1).stderr


def test_save_log_diff_and_restore_from_a_subdirectory(project):
    project.write({"src/公共函数.cpp": "old\n", "top": "top", "node_modules/x": ""})
    saved = project.ddl("save", "-m", "first")
    first = saved.stdout.strip()
    assert "Left out (regenerable directory): node_modules" in saved.stderr
    project.write({"src/公共函数.cpp": "new\n"})
    second = project.save()
    project.write({"top": "changed"})
    src = project.root / "src"

    lines = project.ddl("log", cwd=src).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [second, first]
    assert lines[1].endswith("restore  first  [then ~src/公共函数.cpp]")
    assert "公共函数" not in project.ddl("diff", cwd=src).stdout
    assert "+changed" in project.ddl("diff", first[:6].upper(), cwd=src).stdout
    between = project.ddl("diff", first, second, "--", ".", cwd=src).stdout
    assert "+++ b/src/公共函数.cpp" in between and "+changed" not in between

    assert "revert  top" in project.ddl("restore", first, "--dry-run", "top").stdout
    assert project.checkpoint_count() == 2
    output = project.ddl("restore", first[:6], "公共函数.cpp", cwd=src).stdout
    assert (project.text("src/公共函数.cpp"), project.text("top")) == ("old\n", "changed")
    project.ddl(*output.splitlines()[0].partition("To undo: ddl ")[2].split())
    assert project.text("src/公共函数.cpp") == "new\n"


def test_diff_mentions_what_a_patch_cannot_hold(project):
    project.save()
    (project.root / "src/app.py").chmod(0o600)
    (project.root / "empty").mkdir()

    notes = project.ddl("diff").stderr

    assert "became 0600" in notes and "empty/: empty directory added" in notes


def test_restore_works_from_a_directory_that_was_deleted(project):
    saved = project.save()
    src = project.root / "src"

    project.ddl(
        "restore", saved, cwd=src, env={"PWD": str(src)}, preexec_fn=lambda: shutil.rmtree(src)
    )

    assert project.text("src/app.py") == "one\n"


def test_unknown_and_ambiguous_ids_change_nothing(project):
    refs = project.state / "store/refs/snapshots"
    saved = project.save()
    shutil.copy(refs / saved, refs / f"{saved[:4]}00000000")
    project.write({"src/app.py": "two\n"})

    for command in ("restore", "rewind", "diff"):
        assert "Unknown checkpoint 'zzz'" in project.ddl(command, "zzz", code=1).stderr
        assert "ambiguous" in project.ddl(command, saved[:4], code=1).stderr
    assert "Unknown checkpoint" in project.ddl("restore", "", code=1).stderr
    assert (project.text("src/app.py"), project.checkpoint_count()) == ("two\n", 2)


def test_names_and_labels_cannot_drive_the_terminal(project):
    saved = project.save("-m", "a\x1b]0;title\x07\nb")
    project.write({"evil\x1b[2J\n\udcff": ""})

    output = project.ddl("log").stdout + project.ddl("restore", saved).stdout

    assert "\x1b" not in output
    assert "a\\x1b]0;title\\x07\\nb" in output and "evil\\x1b[2J\\n\\xff" in output


def test_the_users_git_settings_neither_prompt_nor_fail(project):
    (project.home / ".gitconfig").write_text(
        "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[diff]\nexternal = false\n"
        "noprefix = true\n[core]\nautocrlf = true\n"
    )
    saved = project.save()
    project.write({"src/app.py": "two\n"})

    assert "--- a/src/app.py" in project.ddl("diff", env={"GIT_DIR": "/nowhere"}).stdout
    project.ddl("restore", saved)
    assert (project.root / "src/app.py").read_bytes() == b"one\n"


def test_shell_follows_the_rules_and_passes_on_the_exit_code(project):
    project.configure(before=["Bash(rm:*)"])

    assert project.ddl("shell", "--", "ls", cwd=project.root / "src").stdout == "app.py\n"
    assert project.checkpoint_count() == 0
    undo = project.ddl("shell", "--", "cd src && rm -- app.py; exit 7", code=7).stderr.split()[-1]
    project.ddl("restore", undo)
    assert project.text("src/app.py") == "one\n"
    assert "Cannot run" in project.ddl("shell", "--", "absent", "x", code=127).stderr


def test_shell_runs_nothing_without_its_checkpoint(project):
    project.configure(before=["Nonsense"])

    assert "Not run" in project.ddl("shell", "--", "rm", "src/app.py", code=1).stderr
    assert project.text("src/app.py") == "one\n"


@pytest.mark.parametrize(
    ("retention", "kept"),
    [
        ({}, 4),
        ({"max_age_days": 0, "keep_last": 2}, 2),
        ({"max_size_mb": 0.5, "keep_last": 0}, 3),
        ({"max_size_mb": 0, "keep_last": 0}, 1),
    ],
)
def test_gc_drops_the_oldest_by_age_and_size(project, retention, kept):
    contents = {}
    for _ in range(4):
        project.write({"data": (content := os.urandom(200_000))})
        contents[project.save()] = content
    project.configure(retention)

    assert f"kept {kept}, freed {0.2 * (4 - kept):.1f} MB" in project.ddl("gc").stdout

    survivors = [entry["id"] for entry in project.log()]
    assert survivors == list(contents)[::-1][:kept]
    project.ddl("restore", survivors[-1])
    assert (project.root / "data").read_bytes() == contents[survivors[-1]]


def test_retention_runs_by_itself(project):
    project.configure({"max_age_days": 0, "keep_last": 1})
    project.save()
    project.save()
    assert project.checkpoint_count() == 2
    os.utime(project.state / "last-gc", (0, 0))

    project.hook("Bash", command="ls")

    wait_until(lambda: project.checkpoint_count() == 1)
    assert project.log()[0]["trigger"] == "hook"


def test_restore_names_a_damaged_file_that_was_too_large_to_keep(project):
    project.configure(max_file_mb=0.001)
    project.write({"db": "x" * 2000})
    checkpoint = project.save()
    project.write({"db": ""})

    assert "left them out: db" in project.ddl("restore", checkpoint).stderr
    assert project.ddl("restore", checkpoint, "src").stderr == ""


def test_a_newer_state_is_refused_before_anything_is_written_or_run(project):
    project.save()
    (project.state / "store/format").write_text("3\n")
    (project.state / "config.json").unlink()
    before = sorted(project.state.rglob("*"))

    refusals = [
        project.ddl(*command, code=1)
        for command in (["init"], ["gc"], ["config"], ["shell", "--", "true"])
    ]
    refusals.append(project.hook("Bash", code=2, command="rm -r src"))

    for refusal in refusals:
        assert "has format 3 and this version of Daedalus reads format 2" in refusal.stderr
    assert sorted(project.state.rglob("*")) == before
