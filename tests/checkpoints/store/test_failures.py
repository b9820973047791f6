import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from checkpoints.store import Store, StoreError
from tests.support import trees

KILLED_AT_A_RENAME = """
import os, signal, sys
from checkpoints.store import Store

directory, workspace, snapshot_id, countdown = *sys.argv[1:4], int(sys.argv[4])
rename = os.rename

def rename_or_die(*arguments, **options):
    global countdown
    if (countdown := countdown - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(*arguments, **options)

os.rename = rename_or_die
store = Store(directory, workspace)
store.restore(snapshot_id) if snapshot_id else store.snapshot()
"""


def was_killed(store, countdown, snapshot_id=""):
    arguments = [store.directory, store.workspace, snapshot_id, str(countdown)]
    code = subprocess.call([sys.executable, "-c", KILLED_AT_A_RENAME, *arguments])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def test_a_kill_at_any_step_of_a_snapshot_harms_nothing(workspace, tmp_path):
    trees.write(workspace, {"nested/a": "a"})
    trees.git(workspace / "nested", "init", "-q")
    before = trees.read(workspace, skip=())
    for step in range(1, 100, 2):
        store = Store(tmp_path / f"store{step}", workspace)
        if not was_killed(store, step):
            break
        assert trees.read(workspace, skip=()) == before
        Store(store.directory, tmp_path / f"copy{step}").restore(store.snapshot().id)
        assert (tmp_path / f"copy{step}/nested/a").read_text() == "a"
    assert step > 5


def test_a_restore_killed_at_any_step_can_be_run_again_and_loses_nothing(store, workspace):
    trees.write(workspace, {"a": "a", "b/c": "c", "d": "d"})
    before = trees.read(workspace)
    snapshot = store.snapshot()
    for step in range(1, 100):
        shutil.rmtree(workspace)
        trees.write(workspace, {"a": f"edit {step}", "b": "now a file", "d/e": "now a folder"})
        killed = was_killed(store, step, snapshot.id)

        store.restore(snapshot.id)

        assert trees.read(workspace) == before
        assert any(b"+edit %d" % step in store.diff(snapshot.id, s.id) for s in store.snapshots())
        if not killed:
            break
    assert step > 5


@pytest.mark.parametrize("remains", [b"", b"x\x01garbage", None])
def test_a_damaged_object_is_found_before_any_file_is_touched(store, workspace, remains):
    trees.write(workspace, {"a": "a", "z": "z"})
    snapshot = store.snapshot()
    damaged = trees.object_file(store.directory, f"{snapshot.tree}:z")
    damaged.unlink() if remains is None else damaged.write_bytes(remains)
    trees.write(workspace, {"a": "A", "z": "Z"})
    before = trees.read(workspace)

    with pytest.raises(StoreError, match="stored copy of 'z'"):
        store.restore(snapshot.id)

    assert trees.read(workspace) == before
    trees.write(workspace, {"z": "z"})
    later = store.snapshot()
    (workspace / "z").unlink()
    store.restore(later.id)
    assert (workspace / "z").read_text() == "z"


def test_after_a_crash_that_empties_any_one_file_later_checkpoints_are_whole(
    store, workspace, tmp_path
):
    trees.write(workspace, {"a/b/file": "file"})
    (workspace / "a/b/file").chmod(0o600)
    store.snapshot()
    files = sorted(path for path in Path(store.directory).rglob("*") if path.is_file())
    for number, path in enumerate(files):
        path.write_bytes(b"")

        Store(store.directory, tmp_path / str(number)).restore(store.snapshot().id)

        assert trees.read(tmp_path / str(number)) == trees.read(workspace)
    assert store.snapshots()
    assert store.collect() >= 0


def test_a_file_is_not_overwritten_on_the_strength_of_a_corrupt_copy(store, workspace):
    trees.write(workspace, {"a": "old"})
    old = store.snapshot()
    trees.write(workspace, {"a": "new"})
    trees.object_file(store.directory, f"{store.snapshot().tree}:a").write_bytes(b"garbage")

    store.restore(store.restore(old.id).undo.id)

    assert (workspace / "a").read_text() == "new"


def test_a_newer_format_is_refused(store):
    store.snapshot()
    Path(store.directory, "format").write_text("3\n")

    with pytest.raises(StoreError, match=r"format 3.*upgrade Daedalus"):
        store.snapshot()


def test_a_store_inside_its_workspace_is_refused(workspace):
    with pytest.raises(StoreError, match="inside the workspace"):
        Store(workspace / "store", workspace).snapshot()


@pytest.mark.parametrize("snapshot_id", ["0" * 12, "", "../../HEAD"])
def test_an_unknown_id_is_an_error_to_restore_and_harmless_to_forget(store, snapshot_id):
    with pytest.raises(StoreError, match="no checkpoint"):
        store.restore(snapshot_id)
    store.forget([snapshot_id])
    assert Path(store.directory, "HEAD").exists()


def test_snapshots_of_one_tree_are_pinned_separately(store, workspace):
    trees.write(workspace, {"a": "a"})
    first, second = store.snapshot(), store.snapshot()
    store.forget([first.id])
    store.collect()
    (workspace / "a").unlink()

    undo = store.restore(second.id).undo

    assert (workspace / "a").read_text() == "a"
    store.forget([second.id, undo.id])
    assert store.collect() > 0
    assert trees.object_files(store.directory) == set()


def test_the_index_never_vouches_for_collected_objects(store, workspace, tmp_path):
    trees.write(workspace, {f"{number % 9}/{number}": str(number) for number in range(600)})
    store.forget([store.snapshot().id])
    store.collect()

    Store(store.directory, tmp_path / "copy").restore(store.snapshot().id)

    assert trees.read(tmp_path / "copy") == trees.read(workspace)


def test_collecting_beside_many_workspaces_never_takes_a_needed_object(store, tmp_path):
    done = threading.Event()

    def work(name):
        own = Store(store.directory, tmp_path / name)
        for round_number in range(8):
            files = {f"d/{number}": f"{round_number % 2} {number}" for number in range(10)}
            trees.write(own.workspace, files)
            snapshot = own.snapshot()
            shutil.rmtree(own.workspace)
            own.forget([own.restore(snapshot.id).undo.id, snapshot.id])
            assert len(os.listdir(f"{own.workspace}/d")) == 10

    def collect():
        while not done.is_set():
            store.collect()

    with ThreadPoolExecutor(4) as pool:
        collector = pool.submit(collect)
        try:
            list(pool.map(work, ["one", "two", "three"]))
        finally:
            done.set()
        collector.result()


def test_a_growing_attachment_stores_each_byte_once(store, tmp_path):
    log = tmp_path / "log"
    versions = [b"first\n", b"first\nsecond\n", b"first\nsecond\n", b"first\nrewritten\n", b""]
    snapshots = []
    for content in versions:
        log.write_bytes(content)
        snapshots.append(store.snapshot(attach={"log": str(log)}))
    store.collect()

    assert [store.attached_file(snapshot.id, "log") for snapshot in snapshots] == versions
    everything = subprocess.check_output(
        ["git", "-C", store.directory, "cat-file", "--batch", "--batch-all-objects"]
    )
    assert (everything.count(b"first"), everything.count(b"second")) == (1, 1)
