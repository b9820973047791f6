import os
import random
import shutil

import pytest

from checkpoints.store import Exclusions, Store, StoreError, chunks
from checkpoints.store.objects import Objects
from tests.support import trees

MB = 1 << 20


def store_with(tmp_path, workspace, **limits):
    return Store(tmp_path / "store", workspace, None, Exclusions(**{"whole_bytes": MB} | limits))


@pytest.fixture
def store(tmp_path, workspace):
    return store_with(tmp_path, workspace)


def noise(size):
    return random.Random(size).randbytes(size)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_each_version_comes_back_and_costs_only_what_changed(store, workspace):
    path = workspace / "data/big"
    trees.write(workspace, {"data/big": noise(6 * MB + 1)})
    path.chmod(0o640)
    versions = []
    for offset in (0, 3 * MB, 6 * MB + 1):
        overwrite(path, offset, b"changed")
        versions.append((store.snapshot(), trees.read(workspace)))
    unchanged = store.snapshot()
    shutil.rmtree(workspace / "data")
    store.collect()

    sizes = store.sizes([*(snapshot.id for snapshot, _ in versions), unchanged.id])
    assert [round(size / MB) for size in sizes] == [6, 1, 0, 0]
    assert len({snapshot.tree for snapshot, _ in versions}) == 3
    for snapshot, files in versions:
        assert not snapshot.left_out
        assert not store.restore(snapshot.id).moved_aside
        assert trees.read(workspace) == files
    assert b"Binary files a/data/big and b/data/big differ" in store.diff(versions[0][0].id)


def test_a_sparse_file_comes_back_sparse(store, workspace):
    trees.write(workspace, {"disk": b"start"})
    os.truncate(workspace / "disk", 8 * MB)
    snapshot = store.snapshot()
    (workspace / "disk").unlink()

    store.restore(snapshot.id)

    assert (workspace / "disk").read_bytes() == b"start".ljust(8 * MB, b"\0")
    assert (workspace / "disk").stat().st_blocks * 512 <= 2 * MB


def test_large_files_share_a_limit_and_can_be_excluded_by_name(tmp_path, workspace):
    store = store_with(tmp_path, workspace, directories=["*.ckpt"], max_large_bytes=5 * MB)
    trees.write(workspace, dict.fromkeys(["a/1", "a/x.ckpt", "b/2", "c/3"], bytes(2 * MB)))
    trees.write(workspace, {"small.ckpt": "kept"})

    for snapshot in (store.snapshot(), store.snapshot()):
        assert snapshot.left_out == {
            "a/x.ckpt": "a large file that is excluded by name",
            "c/3": "over the size limit",
        }


def test_a_large_file_that_would_fill_the_disk_is_left_out(store, workspace, monkeypatch):
    trees.write(workspace, {"big": bytes(2 * MB), "small": "1"})
    nearly_full = os.statvfs_result((4096, 4096, 0, 0, 3 * MB // 4096, 0, 0, 0, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: nearly_full)

    assert store.snapshot().left_out == {"big": "too large for the free disk space"}


def test_a_damaged_chunk_stops_a_restore_and_is_stored_again(store, workspace):
    trees.write(workspace, {"big": noise(2 * MB)})
    first = store.snapshot()
    overwrite(workspace / "big", 0, b"changed")
    store.snapshot()
    before = trees.read(workspace)
    objects = Objects(store.directory)
    tree = trees.git(store.directory, "rev-parse", f"refs/snapshots/{first.id}:layout/=big")
    with open(objects.path(chunks.ids(objects, tree)[1]), "wb") as shared_chunk:
        shared_chunk.write(b"rot")

    with pytest.raises(StoreError, match="stored copy of 'big'"):
        store.restore(first.id)

    assert trees.read(workspace) == before
    store.snapshot()
    store.restore(first.id)
    assert (workspace / "big").read_bytes() == noise(2 * MB)


def test_a_file_that_was_stored_whole_is_the_same_file_in_chunks(store, tmp_path, workspace):
    trees.write(workspace, {"big": noise(2 * MB)})
    whole = store_with(tmp_path, workspace, whole_bytes=9 * MB).snapshot()
    version = tmp_path / "store/format"
    assert version.read_text() == "1\n"
    assert (store.restore(whole.id).changes, store.diff(whole.id)) == ([], b"")
    assert version.read_text() == "2\n"  # A version that knows no chunks must refuse it.
    overwrite(workspace / "big", 5, b"changed")

    store.restore(whole.id)

    assert (workspace / "big").read_bytes() == noise(2 * MB)
