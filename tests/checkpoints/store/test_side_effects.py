import os
import subprocess
import sys

import pytest

from tests.support import trees
from tests.support.programs import unavailable


@pytest.fixture
def path(workspace):
    trees.write(workspace, {"folder/file": "before"})
    return workspace / "folder/file"


def damage(path, how):
    if how == "deleted":
        path.unlink()
        path.parent.rmdir()
    else:
        path.write_text("after")


@pytest.mark.parametrize("how", ["deleted", "edited"])
def test_extended_attributes_come_back(store, path, how):
    for each in (path, path.parent):
        os.setxattr(each, "user.origin", b"\0somewhere")
    snapshot = store.snapshot()
    damage(path, how)

    assert store.restore(snapshot.id).side_effects == {}

    assert [os.getxattr(each, "user.origin") for each in (path, path.parent)] == [
        b"\0somewhere"
    ] * 2


def test_an_attribute_that_was_set_later_stays(store, path):
    snapshot = store.snapshot()
    os.setxattr(path, "user.tag", b"red")
    path.write_text("after")

    store.restore(snapshot.id)

    assert (path.read_text(), os.getxattr(path, "user.tag")) == ("before", b"red")


@pytest.mark.parametrize("how", ["deleted", "edited"])
def test_owners_come_back_or_are_named(store, path, how, monkeypatch):
    if os.geteuid() != 0:
        unavailable("Giving a file away takes root")
    for each in (path, path.parent):
        os.chown(each, 1234, 5678)
    snapshot = store.snapshot()
    damage(path, how)

    store.restore(snapshot.id)

    assert {(each.stat().st_uid, each.stat().st_gid) for each in (path, path.parent)} == {
        (1234, 5678)
    }
    damage(path, how)
    monkeypatch.setattr(os, "fchown", lambda *_: os.close(-1))
    assert "no longer has the owner 1234" in store.restore(snapshot.id).side_effects["folder/file"]


@pytest.mark.parametrize("how", ["deleted", "edited"])
def test_a_broken_hard_link_is_named(store, path, tmp_path, how):
    os.link(path, tmp_path / "outside")
    snapshot = store.snapshot()
    damage(path, how)

    (effect,) = store.restore(snapshot.id).side_effects["folder/file"]

    assert "hard links" in effect and path.read_text() == "before"


def test_a_fifo_that_had_to_go_is_named(store, path):
    snapshot = store.snapshot()
    path.unlink()
    os.mkfifo(path)

    assert "FIFO" in store.restore(snapshot.id).side_effects["folder/file"][0]


def test_python_does_not_run_the_bytecode_of_what_was_undone(store, workspace):
    def run():
        command = [sys.executable, "-S", "-c", "import app"]
        return subprocess.check_output(command, cwd=workspace, env={}, text=True)

    trees.write(workspace, {"app.py": "print(1)"})
    snapshot = store.snapshot()
    for _ in range(3):  # At least once, all of this falls within one second.
        trees.write(workspace, {"app.py": "print(2)"})
        for cached in workspace.glob("__pycache__/*"):
            cached.unlink()
        assert run() == "2\n"
        store.restore(snapshot.id)
        assert run() == "1\n"
