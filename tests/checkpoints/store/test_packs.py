import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from checkpoints.store import Store, StoreError, collect, objects
from checkpoints.store.packs import Packs
from tests.support import trees

FILES = {f"{number % 3}/{number}": f"content {number}\n" * (number + 1) for number in range(30)}
KILLED_AT_A_CHANGE_TO_PACKS = """
import os, signal, sys
from checkpoints.store import Store, objects

directory, workspace, method, countdown = *sys.argv[1:4], int(sys.argv[4])

def count_down(event, arguments):
    global countdown
    if event in ("os.rename", "os.remove") and "/objects/pack/" in str(arguments):
        if (countdown := countdown - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count_down)
objects.LEAST_PACKED = 20
getattr(Store(directory, workspace), method)()
"""


@pytest.fixture
def packed(store, workspace, monkeypatch):
    """A snapshot whose objects are all in one pack."""
    monkeypatch.setattr(objects, "LEAST_PACKED", 20)
    trees.write(workspace, FILES)
    snapshot = store.snapshot()
    assert trees.object_files(store.directory) == set()
    return snapshot


def pack_files(store, ending=""):
    return sorted(Path(store.directory, "objects/pack").glob(f"*{ending}"))


def restored(store, snapshot, place):
    Store(store.directory, place).restore(snapshot.id)
    return trees.read(place)


def test_many_new_files_share_a_pack_that_git_reads(store, workspace, packed, tmp_path):
    assert len(pack_files(store)) == 2
    assert Path(store.directory, "format").read_text() == "2\n"
    trees.git(store.directory, "fsck", "--strict")
    assert restored(store, packed, tmp_path / "copy") == trees.read(workspace)

    trees.write(workspace, {"0/0": "edited\n"})
    assert b"-content 0\n+edited" in store.diff(packed.id)
    assert 0 < store.sizes([packed.id])[0] < pack_files(store, ".pack")[0].stat().st_size
    assert len(pack_files(store)) == 2


def test_collecting_takes_only_the_unneeded_out_of_a_pack(store, workspace, packed, tmp_path):
    (workspace / "0/0").unlink()
    later = store.snapshot()
    store.forget([packed.id])

    store.collect()

    left = trees.git(store.directory, "cat-file", "--batch-all-objects", "--batch-check")
    assert left.count("blob") == len(FILES) - 1
    assert restored(store, later, tmp_path / "copy") == trees.read(workspace)
    trees.git(store.directory, "fsck", "--strict")
    store.forget(each.id for each in store.snapshots())
    assert store.collect() > 0 and pack_files(store) == []


def test_a_store_that_was_open_does_not_count_on_a_collected_pack(
    store, workspace, packed, tmp_path
):
    store.snapshot()
    other = Store(store.directory, tmp_path / "other")
    other.forget([each.id for each in other.snapshots()])
    other.collect()

    assert restored(store, store.snapshot(), tmp_path / "copy") == trees.read(workspace)


def test_a_pack_stays_if_its_garbage_comes_to_be_needed_while_it_is_copied(
    store, workspace, packed, tmp_path, monkeypatch
):
    (workspace / "0/0").unlink()
    store.snapshot()
    store.forget([packed.id])
    copy, meanwhile = collect._copy_without_garbage, []

    def copy_and_snapshot(*arguments):
        copies = copy(*arguments)
        trees.write(workspace, FILES)
        meanwhile.append(Store(store.directory, workspace).snapshot())
        return copies

    monkeypatch.setattr(collect, "_copy_without_garbage", copy_and_snapshot)
    store.collect()

    assert len(pack_files(store)) == 2
    assert restored(store, meanwhile[0], tmp_path / "copy") == trees.read(workspace)


@pytest.mark.parametrize(
    ("method", "step"), [("snapshot", 1), ("snapshot", 2), *(("collect", n) for n in range(1, 5))]
)
def test_a_kill_at_any_change_to_the_packs_loses_nothing_and_leaves_no_waste(
    store, workspace, packed, tmp_path, method, step
):
    (workspace / "0/0").unlink()
    kept, expected = store.snapshot(), trees.read(workspace)
    store.forget([packed.id])
    trees.write(workspace, {name: f"new {text}" for name, text in FILES.items()})
    killed = [sys.executable, "-c", KILLED_AT_A_CHANGE_TO_PACKS, store.directory, workspace]

    assert subprocess.call([*killed, method, str(step)]) == -signal.SIGKILL

    trees.git(store.directory, "fsck", "--strict")
    assert restored(store, kept, tmp_path / "kept") == expected
    later = store.snapshot()
    store.collect()
    assert restored(store, kept, tmp_path / "kept again") == expected
    assert restored(store, later, tmp_path / "later") == trees.read(workspace)
    assert len(pack_files(store)) == 4 and not os.listdir(f"{store.directory}/drafts")


def test_damage_in_a_pack_costs_one_object_which_is_stored_again(
    store, workspace, packed, tmp_path
):
    [pack] = Packs(store.directory).all()
    blob = bytes.fromhex(trees.git(store.directory, "rev-parse", f"{packed.tree}:1/7"))
    with open(f"{pack.name}.pack", "r+b") as file:
        os.pwrite(file.fileno(), b"rot", pack.span(pack.position(blob))[0] + 5)

    with pytest.raises(StoreError, match="stored copy of '1/7'"):
        Store(store.directory, tmp_path / "copy").restore(packed.id)
    store.snapshot()

    assert len(trees.object_files(store.directory)) == 1
    assert restored(store, packed, tmp_path / "copy") == trees.read(workspace)


@pytest.mark.parametrize("collected_first", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: os.truncate(path, 1100),
        lambda path: path.write_bytes(path.read_bytes()[:1100] + b"rot" + path.read_bytes()[1103:]),
    ],
)
def test_a_damaged_index_costs_nothing(store, workspace, packed, tmp_path, damage, collected_first):
    damage(pack_files(store, ".idx")[0])
    if collected_first:
        store.collect()
    assert restored(store, packed, tmp_path / "copy") == trees.read(workspace)


@pytest.mark.parametrize("size", [None, 0, 300])
def test_after_a_pack_is_cut_off_later_checkpoints_are_whole(
    store, workspace, packed, tmp_path, size
):
    [file] = pack_files(store, ".pack")
    file.unlink() if size is None else os.truncate(file, size)

    later = store.snapshot()
    store.collect()

    assert restored(store, later, tmp_path / "copy") == trees.read(workspace)


def test_a_restore_is_undone_from_a_pack(store, workspace, packed):
    shutil.rmtree(workspace)
    trees.write(workspace, {name: f"unsaved {text}" for name, text in FILES.items()})
    expected = trees.read(workspace)

    store.restore(store.restore(packed.id).undo.id)

    assert trees.read(workspace) == expected and len(pack_files(store, ".pack")) == 2
