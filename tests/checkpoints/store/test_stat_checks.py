import os
import random
import shutil

import pytest

from checkpoints.store import Store, stat_checks
from tests.support import trees


@pytest.fixture
def store(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(stat_checks, "FILES_PER_PROCESS", 10)
    monkeypatch.setattr(stat_checks, "_cores", lambda: 3)
    trees.write(workspace, {f"{n % 3}/{n % 5}/{n % 7}/{n}": "0000" for n in range(120)})
    return Store(tmp_path / "store", workspace, may_fork=True)


def edit_keeping_size_and_mtime(path):
    status = path.stat()
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def swap_with_a_copy(path):
    shutil.copytree(path.parent, f"{path.parent}.copy")
    path.unlink()
    os.rename(path.parent, f"{path.parent}.old")
    os.rename(f"{path.parent}.copy", path.parent)


def test_checking_on_several_cores_finds_what_a_first_scan_finds(store, workspace):
    chooser = random.Random(3)
    changes = [
        edit_keeping_size_and_mtime,
        swap_with_a_copy,
        lambda path: path.unlink(),
        lambda path: path.chmod(0o600),
        lambda path: path.parent.chmod(0o700),
        lambda path: path.with_suffix(".empty").mkdir(),
        lambda path: trees.write(path.parent, {"new/file": "new", "__pycache__/x": "x"}),
        lambda path: path.with_name("pyvenv.cfg").touch(),
    ]
    store.snapshot()
    for number, change in enumerate(changes * 2):
        change(chooser.choice(sorted(p for p in workspace.glob("?/?/?/*") if p.is_file())))
        snapshot = store.snapshot()

        copy = shutil.copytree(workspace, workspace.with_name(f"copy{number}"))
        fresh = Store(store.directory, copy).snapshot()
        assert store.changes(snapshot.id, fresh.id) == []
        assert (snapshot.tree, snapshot.left_out) == (fresh.tree, fresh.left_out)


def test_a_helper_that_dies_causes_no_miss(store, workspace, monkeypatch):
    first = store.snapshot()
    monkeypatch.setattr(stat_checks, "write_all", lambda *_: os._exit(1))
    for path in workspace.glob("0/*/*/*"):
        edit_keeping_size_and_mtime(path)

    assert len(store.changes(first.id, store.snapshot().id)) == 40
