import subprocess

import pytest

from checkpoints.store import Store
from tests.support import trees
from tests.support.ddl_project import DDL


def act(project, files):
    project.hook("Bash", command="an action")
    project.write(files)


def test_each_undo_goes_back_over_one_action_that_changed_files(project):
    act(project, {"src/app.py": "two"})
    act(project, {})
    act(project, {"src/app.py": "three", "new": ""})
    act(project, {})

    assert "remove  new" in project.ddl("undo", "--dry-run").stdout
    assert project.text("src/app.py") == "three"
    redo = project.ddl("undo").stdout.splitlines()[0].partition("To redo: ddl ")[2]
    assert project.text("src/app.py") == "two"
    act(project, {"src/app.py": "another try"})
    for expected in ("two", "one\n"):
        project.ddl("undo")
        assert project.text("src/app.py") == expected
    assert "Nothing to undo" in project.ddl("undo", code=1).stderr
    project.ddl(*redo.split())
    assert project.text("src/app.py") == "three"
    project.ddl("undo")
    assert project.text("src/app.py") == "one\n"


def test_a_folder_that_cannot_be_removed_does_not_stop_the_next_undo(project):
    act(project, {"src/app.py": "two"})
    act(project, {"web/index.js": "", "web/node_modules/x": ""})

    assert "web/node_modules" in project.ddl("undo").stderr
    project.ddl("undo")

    assert project.text("src/app.py") == "one\n"


@pytest.mark.parametrize("lost", ["vendor/.git", "vendor/node_modules"])
def test_undo_stops_once_at_what_it_cannot_put_back(project, lost):
    project.write({"vendor/lib.py": "", "vendor/node_modules/x": ""})
    trees.commit_all(project.root / "vendor")
    trees.git(project.root / "vendor", "rm", "-r", "--cached", "node_modules")
    act(project, {"src/app.py": "two"})
    project.ddl("shell", "--", "rm", "-rf", lost)

    assert lost in project.ddl("undo").stderr
    assert project.text("src/app.py") == "two"
    project.ddl("undo")
    assert project.text("src/app.py") == "one\n"


def test_a_database_that_stays_as_it_is_fails_a_restore_and_stops_no_later_undo(project):
    project.configure(max_file_mb=0.001)
    project.write({"db": "x" * 2000, "db-wal": "one"})
    act(project, {"src/app.py": "two"})
    act(project, {"db-wal": "two"})

    assert "Nothing was restored" in project.ddl("restore", project.log()[0]["id"], code=1).stdout
    assert "part of a database" in project.ddl("undo", code=1).stderr
    project.ddl("undo", code=1)
    assert (project.text("src/app.py"), project.text("db-wal")) == ("one\n", "two")


def test_a_long_action_is_undone_whole_though_ddl_also_watched_it(project):
    store = Store(project.state / "store", project.root)
    for trigger, text in (
        ("changes", "two"),
        ("hook", "half"),
        ("changes", "all"),
        ("changes", "all"),
    ):
        store.snapshot(details={"trigger": trigger, "run": "r"})
        project.write({"src/app.py": text})

    for expected in ("two", "one\n"):
        project.ddl("undo")
        assert project.text("src/app.py") == expected


def test_undo_brings_back_the_folder_itself(project):
    script = f'"{DDL}" shell -- rm -r "$PWD" && "{DDL}" undo'

    subprocess.run(script, shell=True, cwd=project.root, env=project.environment, check=True)

    assert project.text("src/app.py") == "one\n"


def test_status_says_what_is_protected_and_what_is_not(project):
    assert "nothing yet" in project.ddl("status").stdout
    saved = project.save()
    project.write({"new": "", "node_modules/x": ""})

    lines = " ".join(project.ddl("status", cwd=project.root / "src").stdout.split())

    assert f"Latest: {saved}" in lines and "Changed since: +new" in lines
    assert "Protected: 2 files, with 1 checkpoint" in lines
    assert "Not protected: Left out (regenerable directory): node_modules" in lines
    assert "Hook: No agent" in lines
    assert project.checkpoint_count() == 1


def test_diff_stat_counts_lines(project):
    first = project.save()
    project.write({"src/app.py": "two\nthree\n", "logo": b"\0", "a\x1b[2J": "x\n"})
    second = project.save()

    assert project.ddl("diff", first, "--stat", second).stdout.splitlines() == [
        " a\\x1b[2J   |     1 +",
        " logo       |   Bin",
        " src/app.py |     3 ++-",
        " 3 files changed, 3 insertions(+), 1 deletion(-)",
    ]
    assert "1 file changed" in project.ddl("diff", "--stat", first, "--", "src").stdout
    assert project.ddl("diff", "--stat").stdout == ""


def test_a_restore_names_what_other_programs_must_be_told(project):
    project.write({"app.log": "one", "build/app.o": "one"})
    saved = project.save()
    project.write({"app.log": "two", "build/app.o": "two"})
    (project.root / "src/twin").hardlink_to(project.root / "src/app.py")
    project.write({"src/twin": "two"})
    with (project.root / "app.log").open("a") as log:
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log)

    notes = project.ddl("restore", saved).stderr
    writer.communicate()

    assert f"Restart cat (process {writer.pid}), which still uses the former: app.log" in notes
    assert "hard links: src/app.py" in notes
    assert "newer than their sources: build/app.o" in notes
    assert trees.read(project.root / "src").keys() == {"app.py"}
