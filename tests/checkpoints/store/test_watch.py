import contextlib
import errno
import mmap
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from checkpoints.store import Store, StoreError, listings, reading, watch
from checkpoints.store.watch import Watch
from tests.support import trees

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_spot_checks(monkeypatch):
    """They would find by luck what the events had missed."""
    monkeypatch.setattr(watch, "SPOT_CHECKS", 0)


@contextlib.contextmanager
def watched(scratch, workspace):
    with contextlib.closing(Watch(str(workspace))) as events:
        yield Store(scratch / "store", workspace, watch=events), events


@pytest.fixture
def store(tmp_path, workspace):
    trees.write(workspace, {"a/b/one": "1", "a/two": "2", "c/d/three": "3"})
    with watched(tmp_path, workspace) as (store, _):
        store.snapshot()
        yield store


def assert_nothing_is_missed(store):
    snapshot = store.snapshot()
    with tempfile.TemporaryDirectory() as fresh:
        full = Store(fresh, store.workspace).snapshot()
        assert snapshot.left_out == full.left_out
        roots = [
            Path(where, "refs/snapshots", taken.id).read_text()
            for where, taken in ((store.directory, snapshot), (fresh, full))
        ]
    assert roots[0] == roots[1]


paths = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
kinds = st.sampled_from(["write", "write", "directory", "rename", "out", "in", "remove", "mode"])
changes = st.tuples(kinds, paths, paths)


def make(change, workspace, outside):
    kind, path, other = change[0], workspace / change[1], workspace / change[2]
    with contextlib.suppress(OSError):
        if kind == "write":
            with (path / "file").open("ab") as file:
                file.write(b"x")
        elif kind == "directory":
            trees.write(path, {"file": os.urandom(4), "a/file": os.urandom(4)})
        elif kind == "rename":
            path.rename(other)
        elif kind == "out":
            path.rename(outside / path.name)
        elif kind == "in":
            trees.write(outside / path.name, {"a/file": os.urandom(4)})
            (outside / path.name).rename(other)
        elif kind == "remove":
            shutil.rmtree(path)
        else:
            path.chmod(path.stat().st_mode ^ 0o010)


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(
        st.tuples(st.lists(changes, max_size=3), st.lists(st.none() | changes, max_size=10)),
        min_size=2,
        max_size=4,
    )
)
def test_no_change_is_missed_wherever_it_falls_in_a_scan(rounds):
    with tempfile.TemporaryDirectory() as scratch:
        workspace, outside = Path(scratch, "workspace"), Path(scratch, "outside")
        outside.mkdir()
        trees.write(workspace, {f"{a}/{b}/a/file": a + b for a in "ab" for b in "ab"})
        with watched(Path(scratch), workspace) as (store, events):
            racing, add = [], events.add

            def race():
                if racing and (change := racing.pop()):
                    make(change, workspace, outside)

            def add_amid_changes(path, fd):
                race()
                add(path, fd)
                race()

            events.add = add_amid_changes
            for before, during in rounds:
                for change in before:
                    make(change, workspace, outside)
                racing[:] = during
                store.snapshot()
                racing.clear()
                assert_nothing_is_missed(store)


def test_only_directories_with_an_event_are_looked_at(store, workspace, monkeypatch):
    trees.write(workspace, {"c/d/__pycache__/x": ""})
    trees.commit_all(workspace / "a")
    store.snapshot()
    store.snapshot()
    looked_at, is_unchanged, add = [], listings.is_unchanged, Watch.add
    opened = []
    monkeypatch.setattr(Watch, "add", lambda *given: opened.append(given[1]) or add(*given))
    monkeypatch.setattr(
        listings,
        "is_unchanged",
        lambda *given: looked_at.append(given[1][1]) or is_unchanged(*given),
    )
    trees.write(workspace, {"a/b/one": "changed"})

    assert_nothing_is_missed(store)

    assert (looked_at, opened) == (["one"], ["", "a", "a/b"])


def test_a_file_is_kept_from_the_moment_that_git_tracks_it(store, workspace):
    trees.write(workspace, {"c/d/node_modules/patched": "1"})
    trees.git(workspace, "init", "-q")
    store.snapshot()
    store.snapshot()

    trees.git(workspace, "add", "c/d/node_modules")

    assert_nothing_is_missed(store)


def test_an_overflow_of_the_queue_leads_to_a_full_pass(store, workspace):
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    for number in range(room + 1):
        os.utime(workspace / ("a/two", "a/b/one")[number % 2])
    trees.write(workspace, {"c/d/three": "after the queue was full"})

    assert_nothing_is_missed(store)


def test_directories_that_get_no_watch_are_checked_each_time(tmp_path, workspace, monkeypatch):
    add_watch = watch.INotify.add_watch

    def with_a_limit(self, path, mask):
        if os.readlink(path).endswith("/a"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return add_watch(self, path, mask)

    monkeypatch.setattr(watch.INotify, "add_watch", with_a_limit)
    trees.write(workspace, {"a/b/one": "1"})
    with watched(tmp_path, workspace) as (store, events):
        store.snapshot()
        (workspace / "a/b").rename(tmp_path / "away")
        trees.write(workspace, {"a/b/one": "another"})

        assert_nothing_is_missed(store)
        assert not events.is_complete


def test_a_file_system_that_others_can_change_is_not_trusted(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(watch, "LOCAL_FILE_SYSTEMS", set())
    monkeypatch.setattr(watch.INotify, "read", lambda *_, **__: [])
    trees.write(workspace, {"a/one": "1"})
    with watched(tmp_path, workspace) as (store, _):
        store.snapshot()
        trees.write(workspace, {"a/one": "from another host"})

        assert_nothing_is_missed(store)


def test_a_workspace_that_was_swapped_for_another_is_read_anew(store, workspace, tmp_path):
    workspace.rename(tmp_path / "former")
    shutil.copytree(tmp_path / "former", workspace)
    trees.write(workspace, {"a/b/one": "in the copy"})

    assert_nothing_is_missed(store)


@pytest.mark.parametrize("other_name", ["c/d/link", "../outside"])
def test_a_write_through_another_hard_link_is_seen(store, workspace, other_name):
    os.link(workspace / "a/b/one", workspace / other_name)
    if other_name == "../outside":
        os.utime(workspace / "a/b/one")
        store.snapshot()

    for content in ("first", "second"):
        (workspace / other_name).write_text(content)
        assert_nothing_is_missed(store)


def test_spot_checks_find_even_a_change_that_raised_no_event(store, workspace, monkeypatch):
    monkeypatch.setattr(watch, "SPOT_CHECKS", 2)
    os.link(workspace / "a/b/one", workspace / "../outside")
    (workspace / "../outside").write_text("changed")

    store.snapshot()
    store.snapshot()

    assert_nothing_is_missed(store)


def test_writes_through_a_memory_map_are_seen(store, workspace):
    with (workspace / "a/b/one").open("r+b") as file, mmap.mmap(file.fileno(), 1) as memory:
        for byte in (b"x", b"y"):  # The second finds the page dirty, and moves no time either.
            memory[:] = byte
            assert_nothing_is_missed(store)
        memory[:] = b"z"
    assert_nothing_is_missed(store)


def test_a_scan_that_fails_or_pins_nothing_uses_up_no_event(store, workspace, monkeypatch):
    first = store.snapshot()
    trees.write(workspace, {"a/b/one": "changed"})
    assert store.is_behind(first.id)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(reading.extras, "read", lambda *_: os.close(-1))
        store.snapshot()
    store.collect()

    assert_nothing_is_missed(store)
    assert trees.git(store.directory, "fsck", "--no-dangling") == ""


def test_what_another_process_was_asked_to_keep_stays_kept(store, workspace):
    trees.write(workspace, {"c/d/node_modules/edited": "1"})
    store.snapshot()

    theirs = Store(store.directory, workspace).snapshot(always=["c/d/node_modules/edited"])

    assert store.snapshot().tree == theirs.tree
