"""Backups between SQLite and PostgreSQL, compared value by value."""

import json
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import psycopg
import pytest
from django.contrib.auth.models import Group, Permission, User
from django.db import connection
from django_q.models import OrmQ
from dotenv import dotenv_values

from agents.actions.backup import DATABASE, MANIFEST, write_backup
from agents.actions.restore import restore_backup
from agents.engine.database.wording import title
from agents.faults import Fault
from agents.models import Approval, Check, Entry, Event, Step, Task, Worker
from agents.refusals import Refusal
from tests.releases.archives import extract, stored_releases
from tests.support.server import Server
from tests.support.services import shared_postgres
from tests.support.waiting import wait_until
from tests.support.world import build_world

pytestmark = pytest.mark.slow

_NOT_CARRIED = ("agents_worker", "django_q_ormq")
_AWKWARD = {"z": [1e22, 0.1, -0.0, 2**70, None], "a": "\0 \udcff \U0001f600 %s \\u0000", "": {}}


def _add_awkward_rows(user):
    task = Task.objects.earliest("id")
    Entry.objects.create(task=task, kind="message", message=_AWKWARD)
    Event.objects.bulk_create(
        Event(task=task, seq=2**40 + number, actor="long" * 99 + " ", message="%s 'é'\r\n")
        for number in range(250)
    )
    check = Check.objects.create(task=task, kind="tests", outcome="passed")
    Approval.objects.earliest("id").checks.add(check)
    group = Group.objects.create(name="readers")
    group.permissions.add(Permission.objects.get(codename="view_event"))
    user.groups.add(group)
    worker = Worker.objects.create(host="old", pid=1, slots=1)
    Step.objects.create(task=task, name="code", epoch=0, state="done", worker=worker)
    OrmQ.objects.create(key="daedalus", payload="for a worker that is gone")


def _tables(backup, folder):
    """Every row as SQLite holds it, and the last id of each table."""
    with closing(sqlite3.connect(extract(backup, folder) / DATABASE)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = {name: set(database.execute(f"SELECT * FROM {name}")) for (name,) in names}
    del rows["django_migrations"]
    counted = rows.pop("sqlite_sequence")
    return rows, {name: last for name, last in counted if last and name in rows}


@pytest.mark.skipif(connection.vendor != "sqlite", reason="it starts from this process's SQLite")
def test_every_value_survives_the_way_to_postgresql_and_back(transactional_db, settings, tmp_path):
    build_world(settings, tmp_path)
    _add_awkward_rows(User.objects.get(username="admin"))
    gone = User.objects.create(username="gone")
    last_user_id = gone.pk
    gone.delete()
    url = shared_postgres().new_database()
    (settings.DAEDALUS_HOME / ".env").write_text("DAEDALUS_REDIS_URL=redis://old\nMAP_TOKENS=9\n")
    first, spoilt, second = (tmp_path / name for name in ("first", "spoilt", "second"))
    write_backup(first)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE auth_user SET last_name = CAST(x'610062' AS text)")
    write_backup(spoilt)
    server = Server(tmp_path / "new", {"DAEDALUS_DATABASE_URL": url})

    refusal = server.command("restore", spoilt, check=False).stderr
    assert "auth_user.last_name holds a NUL character in row" in refusal
    assert server.query("SELECT count(*) FROM agents_task") == [(0,)]
    assert [path.name for path in server.home.iterdir()] == ["secret_key"]

    assert "DAEDALUS_REDIS_URL became a comment" in server.command("restore", first).stdout
    assert (server.home / ".env").read_text() == "# DAEDALUS_REDIS_URL=redis://old\nMAP_TOKENS=9\n"
    with pytest.raises(psycopg.IntegrityError, match="append-only"):
        server.query("DELETE FROM agents_auditrecord")
    another_home = Server(tmp_path / "another", {"DAEDALUS_DATABASE_URL": url})
    assert "create an empty database" in another_home.command("restore", first, check=False).stderr

    _back_up_during_a_write(server, second)

    rows, last_ids = _tables(first, tmp_path / "before")
    assert rows["agents_worker"] and rows["django_q_ormq"]
    rows |= {name: set() for name in _NOT_CARRIED}
    moved, moved_ids = _tables(second, tmp_path / "after")
    assert len(moved.pop("agents_step")) == len(rows.pop("agents_step"))
    assert server.query("SELECT DISTINCT worker_id FROM agents_step") == [(None,)]
    assert moved == rows
    assert moved_ids == last_ids
    assert server.query("SELECT nextval('auth_user_id_seq')") == [(last_user_id + 1,)]


def _back_up_during_a_write(server, file):
    """The write commits after the backup has begun, and before it reads that table."""
    with psycopg.connect(server.database_url) as writer:
        writer.execute("LOCK auth_user")
        writer.execute("UPDATE auth_user SET last_name = 'Too late'")
        backup = subprocess.Popen([server.program, "backup", file], env=server.environment)
        wait_until(lambda: server.query("SELECT 1 FROM pg_locks WHERE NOT granted"), "the backup")
    assert backup.wait() == 0


@pytest.fixture
def home(settings, tmp_path, django_db_blocker):
    if connection.vendor != "sqlite":
        pytest.skip("it restores into this process's kind of database")
    settings.DAEDALUS_HOME = tmp_path / "home"
    settings.DAEDALUS_HOME.mkdir()
    with django_db_blocker.unblock():
        yield settings.DAEDALUS_HOME


def _altered(tmp_path, alter):
    """A released backup, after `alter` has had its unpacked folder."""
    folder = extract(stored_releases()[-1] / "backup.tar.gz", tmp_path / "unpacked")
    alter(folder)
    with tarfile.open(tmp_path / "backup", "w:gz", compresslevel=1) as archive:
        for path in sorted(folder.iterdir(), key=lambda path: path.name != MANIFEST):
            archive.add(path, path.name)
    return tmp_path / "backup"


def _newer_archive(folder):
    (folder / MANIFEST).write_text(json.dumps({"format": 99}))


def _newer_database(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        database.execute("UPDATE daedalus_format SET version = 99")


def _newer_store(folder):
    next(folder.glob("stores/*/checkpoints/format")).write_text("99\n")


@pytest.mark.parametrize("alter", [_newer_archive, _newer_database, _newer_store])
def test_a_backup_of_a_later_release_is_refused(home, tmp_path, alter):
    with pytest.raises((Refusal, Fault), match=r"format 99 and .* format \d: upgrade Daedalus"):
        restore_backup(_altered(tmp_path, alter))

    assert not list(home.iterdir())


def test_stores_are_replaced_only_if_a_killed_restore_left_them(home):
    backup = stored_releases()[-1] / "backup.tar.gz"
    (home / "stores" / "present").mkdir(parents=True)

    with pytest.raises(Refusal, match="already holds an installation"):
        restore_backup(backup)
    assert (home / "stores" / "present").exists()

    # Killed after its rows were committed elsewhere, it left an installation that may be in use.
    (home / "restoring").mkdir()
    (home / "restoring" / "destination").write_text("The PostgreSQL database 'other'")
    with pytest.raises(Refusal, match="already holds an installation"):
        restore_backup(backup)

    (home / "restoring" / "destination").write_text(title(connection))
    restore_backup(backup)
    assert not (home / "stores" / "present").exists()
    assert not (home / "restoring").exists()


def test_a_new_home_keeps_its_own_settings_and_its_shared_volume(home, tmp_path):
    (tmp_path / "volume").mkdir()
    (home / "stores").symlink_to(tmp_path / "volume")
    (home / ".env").write_text("LOG_LEVEL=DEBUG\n")
    old = "\ufeffMAP_TOKENS=9\r\n\r\nexport daedalus_database_url='postgresql://old/live'\r\n"

    remarks = restore_backup(_altered(tmp_path, lambda folder: (folder / ".env").write_text(old)))

    assert list(tmp_path.glob("volume/*/checkpoints"))
    assert (home / ".env").read_text() == "LOG_LEVEL=DEBUG\n"
    assert dotenv_values(home / ".env.restored") == {"MAP_TOKENS": "9"}
    assert ".env.restored" in remarks[-1]
