import contextlib
import shutil
import sqlite3

import pytest

from checkpoints.store import Exclusions, Store
from checkpoints.store.objects import Objects
from tests.support import trees


@pytest.fixture
def database(workspace):
    with contextlib.closing(sqlite3.connect(workspace / "app.db", isolation_level=None)) as open_:
        open_.executescript("pragma journal_mode=wal; create table rows (data)")
        add_rows(open_, 100)
        open_.execute("pragma wal_checkpoint(truncate)")
        add_rows(open_, 5)
        yield open_


def add_rows(database, number):
    database.executemany("insert into rows values (randomblob(?))", [(3000,)] * number)


def rows_in(workspace):
    with contextlib.closing(sqlite3.connect(workspace / "app.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        return database.execute("select count(*) from rows").fetchone()[0]


@pytest.mark.parametrize("paths", [[], ["app.db"], ["app.db-wal"]])
def test_a_database_and_its_log_are_restored_together(store, workspace, database, paths):
    snapshot = store.snapshot()
    add_rows(database, 200)
    database.close()

    store.restore(snapshot.id, paths)

    assert rows_in(workspace) == 105


def test_a_program_that_has_it_open_cannot_write_into_the_restored_one(store, workspace, database):
    snapshot = store.snapshot()
    add_rows(database, 200)  # Only the log changes.

    store.restore(snapshot.id)
    database.execute("pragma wal_checkpoint(truncate)")
    database.close()

    assert rows_in(workspace) == 105


def test_no_log_is_restored_beside_a_database_that_was_left_out(tmp_path, workspace, database):
    store = Store(tmp_path / "store", workspace, None, Exclusions(max_file_bytes=200_000))
    snapshot = store.snapshot()
    assert list(snapshot.left_out) == ["app.db"]
    add_rows(database, 200)
    database.close()
    trees.write(workspace, {"other": "new"})

    restored = store.restore(snapshot.id)

    assert (restored.held, [change.path for change in restored.changes]) == (["app.db"], ["other"])
    assert rows_in(workspace) == 305


def write_during_reads(monkeypatch, database, times):
    """Commit rows, and move them out of the log, just after the database's file is read."""
    write_file, left = Objects.write_file, iter(range(times))

    def racing(self, fd, size):
        object_id = write_file(self, fd, size)
        if size > 200_000 and next(left, None) is not None:
            add_rows(database, 10)
            database.execute("pragma wal_checkpoint(truncate)")
        return object_id

    monkeypatch.setattr(Objects, "write_file", racing)


def test_a_database_that_changes_while_it_is_read_is_read_again(
    store, workspace, database, monkeypatch
):
    write_during_reads(monkeypatch, database, times=1)
    snapshot = store.snapshot()
    database.close()

    store.restore(snapshot.id)

    assert rows_in(workspace) == 115


def test_one_that_never_rests_is_named_and_not_stored_torn(store, database, monkeypatch):
    write_during_reads(monkeypatch, database, times=99)

    assert store.snapshot().left_out == {"app.db": "a database that changed during every read"}


def test_a_data_directory_is_restored_whole_or_not_at_all(tmp_path, workspace):
    store = Store(tmp_path / "store", workspace, None, Exclusions(max_file_bytes=20))
    trees.write(workspace, {"pg/PG_VERSION": "16", "pg/global/control": "1", "pg/base/1": "1"})
    before, whole = trees.read(workspace), store.snapshot()
    trees.write(workspace, {"pg/global/control": "2", "pg/base/1": "x" * 21})
    with_a_gap = store.snapshot()
    trees.write(workspace, {"pg/global/control": "3"})

    assert store.restore(with_a_gap.id).held == ["pg"]
    assert (workspace / "pg/global/control").read_text() == "3"
    store.restore(whole.id, ["pg/global"])
    assert trees.read(workspace) == before
    shutil.rmtree(workspace / "pg")
    assert store.restore(with_a_gap.id).missing == ["pg/base/1"]


@pytest.mark.parametrize("is_running", [True, False])
def test_a_data_directory_that_was_copied_under_its_server_is_named(store, workspace, is_running):
    trees.write(workspace, {"pg/PG_VERSION": "16", "pg/global/control": "1"})
    trees.write(workspace, {"pg/postmaster.pid": "7"} if is_running else {})
    snapshot = store.snapshot()
    shutil.rmtree(workspace / "pg")

    assert ("pg" in store.restore(snapshot.id).side_effects) is is_running
