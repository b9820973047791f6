import os

import pytest

from checkpoints.store import Exclusions, Store, StoreError, flushing, objects
from checkpoints.store.watch import Watch
from tests.support import trees


@pytest.mark.parametrize("files", [3, 2 * flushing.MANY_PATHS, objects.LEAST_PACKED])
@pytest.mark.parametrize("compared_first", [False, True])
def test_a_checkpoint_survives_a_power_cut(disk, workspace, tmp_path, files, compared_first):
    store = Store(disk.path / "home/repos/store", workspace)
    empty = store.snapshot()
    trees.write(workspace, {f"{number % 3}/{number}": str(number) for number in range(files)})
    (workspace / "large").write_bytes(os.urandom(3 << 20))
    (tmp_path / "log").write_text("said")
    if compared_first:  # That stores the same objects, with no snapshot to pin them.
        assert store.is_behind(empty.id)
    snapshot = store.snapshot("before rm", attach={"log": str(tmp_path / "log")})

    disk.cut_power()

    store = Store(store.directory, tmp_path / "copy")
    assert [found.label for found in store.snapshots()] == ["before rm", ""]
    assert store.attached_file(snapshot.id, "log") == b"said"
    store.restore(snapshot.id)
    assert trees.read(tmp_path / "copy") == trees.read(workspace)
    trees.git(store.directory, "fsck", "--strict")


def test_a_pack_that_was_just_collected_survives_a_power_cut(disk, workspace, tmp_path):
    store = Store(disk.path / "store", workspace)
    trees.write(workspace, {str(number): str(number) for number in range(objects.LEAST_PACKED)})
    first = store.snapshot()
    (workspace / "0").unlink()
    kept = store.snapshot()
    store.forget([first.id])
    packs = set(disk.path.glob("store/objects/pack/*"))
    store.collect()

    disk.commit_journal()
    disk.cut_power()

    assert packs and not any(pack.exists() for pack in packs)
    Store(store.directory, tmp_path / "copy").restore(kept.id)
    assert trees.read(tmp_path / "copy") == trees.read(workspace)
    trees.git(store.directory, "fsck", "--strict")


def test_a_watched_checkpoint_with_a_large_file_survives_a_power_cut(disk, workspace, tmp_path):
    rules, watch = Exclusions(whole_bytes=1 << 20), Watch(workspace)
    store = Store(disk.path / "store", workspace, None, rules, watch=watch)
    store.snapshot()
    trees.write(workspace, {"a/small": "1", "large": os.urandom(3 << 20)})
    snapshot = store.snapshot()
    watch.close()

    disk.cut_power()

    assert (disk.path / "store/format").read_text() == "2\n"
    Store(store.directory, tmp_path / "copy").restore(snapshot.id)
    assert trees.read(tmp_path / "copy") == trees.read(workspace)


def test_what_a_restore_replaced_survives_a_power_cut(disk):
    store = Store(disk.path / "store", disk.path / "workspace")
    trees.write(store.workspace, {"a": "old"})
    old = store.snapshot()
    trees.write(store.workspace, {"a": "new", "b": "never saved"})
    expected = trees.read(store.workspace)
    undo = store.restore(old.id).undo

    disk.commit_journal()
    disk.cut_power()

    store.restore(undo.id)
    assert trees.read(store.workspace) == expected


def test_a_file_that_kept_its_stamp_and_lost_its_content_is_restored(disk, tmp_path):
    store = Store(tmp_path / "store", disk.path / "workspace")
    trees.write(store.workspace, {"a": "old"})
    flushing.flush_file_system(disk.path)
    with (disk.path / "workspace/a").open("r+") as file:
        file.write("new")
    snapshot = store.snapshot()

    disk.commit_journal()
    disk.cut_power()

    assert (disk.path / "workspace/a").read_text() == "old"
    with disk.rebooted():
        store.restore(snapshot.id)
    assert (disk.path / "workspace/a").read_text() == "new"


def test_a_snapshot_that_fills_the_disk_gives_its_space_back(disk, workspace):
    store = Store(disk.path / "store", workspace)
    store.snapshot()
    for number in range(7):
        (workspace / str(number)).write_bytes(os.urandom(7 << 20))

    with pytest.raises(StoreError, match="free some space"):
        store.snapshot()

    assert sum(file.stat().st_size for file in disk.path.rglob("*") if file.is_file()) < 1 << 20
