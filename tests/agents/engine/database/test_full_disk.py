import pytest
from django.db import connection, connections
from django.db.utils import load_backend

from daedalus_site import services


@pytest.fixture
def database_on_disk(transactional_db, disk):
    configured = connections.configure_settings({"default": services.database({}, disk.path)})
    backend = load_backend(configured["default"]["ENGINE"])
    database = backend.DatabaseWrapper(configured["default"], "on_disk")
    yield database
    database.close()


def test_sqlite_commits_though_its_disk_is_full(database_on_disk, disk):
    def commit(sql):
        database_on_disk.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)
        database_on_disk.cursor().execute(sql)
        database_on_disk.commit()
        database_on_disk.set_autocommit(True)

    commit("CREATE TABLE notes (text)")
    disk.fill(disk.path / "filler")
    for _ in range(100):
        commit("INSERT INTO notes VALUES (randomblob(100000))")

    disk.lose_power()
    database_on_disk.close()
    disk.start_again()
    (disk.path / "filler").unlink()
    assert database_on_disk.cursor().execute("SELECT count(*) FROM notes").fetchone() == (100,)


def test_healthz_fails_while_postgresql_is_read_only(db, client):
    if connection.vendor != "postgresql":
        pytest.skip("PostgreSQL only")
    connection.cursor().execute("SET LOCAL transaction_read_only = on")

    assert client.get("/healthz").status_code == 503
