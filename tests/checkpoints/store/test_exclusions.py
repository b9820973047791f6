import shutil
import venv

import pytest

from checkpoints.store import Exclusions, Store, StoreError
from tests.support import trees


@pytest.fixture
def store(tmp_path, workspace, may_fork):
    return Store(
        tmp_path / "store", workspace, None, Exclusions(max_file_bytes=20), may_fork=may_fork
    )


def stored_names(store, snapshot):
    return trees.git(store.directory, "ls-tree", "-r", "--name-only", snapshot.tree).split()


def test_ignored_files_are_kept_and_only_the_regenerable_and_large_are_left_out(store, workspace):
    kept = [".env", ".gitignore", "db.sqlite3", "src/target/Goal.java"]
    regenerable = ["web/node_modules/a", "target/a", "py311/pyvenv.cfg", "x/target/CACHEDIR.TAG"]
    trees.write(workspace, dict.fromkeys(kept + regenerable, "*") | {"video": "x" * 21})
    trees.git(workspace, "init", "-q")

    for snapshot in (store.snapshot(), store.snapshot()):
        assert stored_names(store, snapshot) == kept
        assert snapshot.left_out == {
            "py311": "regenerable directory",
            "target": "regenerable directory",
            "video": "over the size limit",
            "web/node_modules": "regenerable directory",
            "x/target": "regenerable directory",
        }


@pytest.mark.parametrize(
    ("generated", "work"),
    [
        ("api/pyvenv.cfg", "api/main.py"),
        ("api/pyvenv.cfg", "api/handlers/users"),
        ("api/pyvenv.cfg", "api/lib/helpers.py"),
        ("api/pyvenv.cfg", "api/bin/deploy.sh"),
        ("api/conda-meta/history", "api/train.ipynb"),
        ("api/CACHEDIR.TAG", "api/src/main.rs"),
        ("api/maven-status/a", "api/Main.java"),
        ("target/built", "target/board.c"),
        ("venv/built", "venv/__init__.py"),
    ],
)
def test_work_beside_what_a_tool_generated_comes_back(store, workspace, generated, work):
    folder = generated.partition("/")[0]
    trees.write(workspace, {generated: ""})
    assert store.snapshot().left_out == {folder: "regenerable directory"}
    trees.write(workspace, {work: "new source"})
    before = trees.read(workspace)
    snapshot = store.snapshot()
    (workspace / work).unlink()
    assert [change.path for change in store.changes(snapshot.id)] == [work]
    shutil.rmtree(workspace / folder)

    store.restore(snapshot.id)

    assert trees.read(workspace) == before


def test_a_real_virtual_environment_is_left_out_under_any_name(store, workspace):
    venv.create(workspace / "tools")

    assert store.snapshot().left_out == {"tools": "regenerable directory"}


def test_exclusions_can_be_names_paths_or_globs(tmp_path, workspace):
    names = ["a/out/1", "b/out/1", "c/x.egg-info/1", "c/tmp/1", "node_modules/1"]
    trees.write(workspace, dict.fromkeys(names, ""))
    Store(tmp_path / "store", workspace).snapshot()
    store = Store(tmp_path / "store", workspace, None, Exclusions(["a/out/", "*.egg-info", "tmp"]))

    assert stored_names(store, store.snapshot()) == ["b/out/1", "node_modules/1"]


def test_a_file_is_kept_from_the_moment_that_git_tracks_it(store, workspace):
    trees.write(workspace, {"node_modules/a/1": "1", "node_modules/a/2": "2", "big": "x" * 21})
    trees.git(workspace, "init", "-q")
    assert stored_names(store, store.snapshot()) == []

    trees.git(workspace, "add", "node_modules/a/1", "big")

    assert stored_names(store, store.snapshot()) == ["big", "node_modules/a/1"]
    trees.git(workspace, "rm", "--cached", "big")
    assert stored_names(store, store.snapshot()) == ["node_modules/a/1"]


def test_with_a_list_of_tracked_files_the_workspaces_git_is_not_consulted(tmp_path, workspace):
    trees.write(workspace, {"target/listed": "1", "target/added": "2"})
    trees.commit_all(workspace)
    store = Store(tmp_path / "store", workspace, tracked=lambda: ["target/listed", "target/gone"])

    assert stored_names(store, store.snapshot()) == ["target/listed"]


def test_what_a_tool_is_about_to_edit_or_create_can_be_brought_back(store, workspace):
    trees.write(workspace, {"node_modules/a": "a", "node_modules/b": "b", "big": "x" * 21})
    before = trees.read(workspace)
    snapshot = store.snapshot(always=["node_modules/a", "node_modules/sub/new", "big"])
    trees.write(workspace, {"node_modules/a": "A", "node_modules/sub/new": "", "big": "y" * 21})

    store.restore(snapshot.id)

    (workspace / "node_modules/sub").rmdir()  # Nobody looked whether it was there before.
    assert trees.read(workspace) == before


def test_restore_leaves_alone_what_either_side_left_out(store, workspace):
    trees.write(workspace, {"was-big": "x" * 21, "target/old": "old"})
    snapshot = store.snapshot()
    trees.write(workspace, {"was-big": "small", "new/big": "x" * 21, "new/node_modules/a": "a"})
    trees.commit_all(workspace / "target")
    before = trees.read(workspace)

    restored = store.restore(snapshot.id)

    assert trees.read(workspace) == before
    assert restored.left_alone == ["new/big", "new/node_modules"]
    assert store.diff(snapshot.id) == b""


def test_a_file_that_outgrew_the_limit_is_copied_before_it_is_overwritten(store, workspace):
    trees.write(workspace, {"db": "small"})
    snapshot = store.snapshot()
    trees.write(workspace, {"db": "x" * 21})

    undo = store.restore(snapshot.id).undo

    assert (workspace / "db").read_text() == "small"
    store.restore(undo.id)
    assert (workspace / "db").read_text() == "x" * 21


def test_a_directory_that_became_regenerable_gets_its_files_back(store, workspace):
    trees.write(workspace, {"lib/a": "a", "lib/deep/b": "b"})
    snapshot = store.snapshot()
    trees.write(workspace, {"lib/a": "A", "lib/deep/b": "B", "lib/CACHEDIR.TAG": ""})

    undo = store.restore(snapshot.id).undo

    assert (workspace / "lib/deep/b").read_text() == "b"
    store.restore(undo.id)
    assert (workspace / "lib/deep/b").read_text() == "B"


def test_a_restore_into_a_left_out_directory_does_not_vouch_for_its_other_files(store, workspace):
    trees.write(workspace, {"lib/a": "a"})
    first = store.snapshot()
    trees.write(workspace, {"lib/unseen": "unseen", "lib/CACHEDIR.TAG": ""})
    store.restore(first.id)
    second = store.snapshot()
    (workspace / "lib/CACHEDIR.TAG").unlink()

    store.restore(second.id)

    assert (workspace / "lib/unseen").read_text() == "unseen"


@pytest.mark.parametrize("inside", ["node_modules/a", ".git/HEAD"])
def test_what_is_in_the_way_and_has_no_copy_is_moved_aside(store, workspace, inside):
    trees.write(workspace, {"thing": "a file"})
    snapshot = store.snapshot()
    (workspace / "thing").unlink()
    trees.write(workspace, {f"thing/{inside}": "precious"})

    aside = store.restore(snapshot.id).moved_aside["thing"]

    assert (workspace / "thing").read_text() == "a file"
    assert (workspace / aside / inside).read_text() == "precious"


def test_restore_says_what_it_cannot_bring_back(store, workspace):
    trees.write(workspace, {"node_modules/a": "a"})
    snapshot = store.snapshot()
    shutil.rmtree(workspace / "node_modules")

    assert store.restore(snapshot.id).missing == ["node_modules"]
    with pytest.raises(StoreError, match="was left out of that checkpoint"):
        store.restore(snapshot.id, ["node_modules/a"])


def test_files_tracked_by_a_repository_above_the_workspace_are_kept(store, workspace, tmp_path):
    trees.write(workspace, {"target/tracked": "1", "target/built": "2"})
    trees.git(tmp_path, "init", "-q")
    trees.git(tmp_path, "add", "workspace/target/tracked")

    assert stored_names(store, store.snapshot()) == ["target/tracked"]


@pytest.mark.parametrize("nested", ["target", "node_modules/patched"])
def test_a_submodule_in_a_left_out_directory_keeps_its_tracked_files(store, workspace, nested):
    trees.write(workspace, {f"{nested}/tracked": "1"})
    trees.commit_all(workspace / nested)
    trees.commit_all(workspace)
    trees.write(workspace, {f"{nested}/built": "2"})

    for snapshot in (store.snapshot(), store.snapshot()):
        assert stored_names(store, snapshot) == [f"{nested}/tracked"]


def test_tracked_files_are_still_kept_once_the_repository_is_deleted(store, workspace):
    trees.write(workspace, {"target/a": "a", "big": "x" * 21})
    trees.commit_all(workspace)
    store.snapshot()

    shutil.rmtree(workspace / ".git")

    for snapshot in (store.snapshot(), store.snapshot()):
        assert stored_names(store, snapshot) == ["big", "target/a"]


@pytest.mark.parametrize("linked", [False, True])
def test_a_git_directory_under_another_name_is_never_written(tmp_path, workspace, linked):
    store = Store(tmp_path / "store", workspace)
    trees.write(workspace, {"a": "1"})
    trees.git(workspace, "init", "-q", "--separate-git-dir=.bare")
    if linked:
        (workspace / ".git").unlink()
        (workspace / ".git").symlink_to(".bare")
    snapshot = store.snapshot()
    trees.write(workspace, {"a": "2"})
    trees.git(workspace, "add", "a")
    trees.git(workspace, "commit", "-m", "Later")
    before = trees.read(workspace / ".bare")

    store.restore(snapshot.id)

    assert (workspace / "a").read_text() == "1"
    assert trees.read(workspace / ".bare") == before
    assert snapshot.left_out == {".bare": "git directory"}
