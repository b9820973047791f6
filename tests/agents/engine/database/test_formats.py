"""A database or a store that this release must not touch is refused, and left as it was."""

import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
from django.core.management import call_command
from django.db import connections
from django.db.backends.postgresql.base import DatabaseWrapper

from agents.engine.database.copying import sqlite_file
from agents.engine.database.formats import FORMAT, stamp
from agents.engine.database.migrating import migrate
from agents.faults import Fault
from agents.management.commands.migrate import Command as Migrate
from checkpoints.store.shadow import FORMAT as STORE_FORMAT
from daedalus_site.services import database
from tests.support.server import Server
from tests.support.services import run_sql, shared_postgres
from tests.support.waiting import free_port, wait_until

pytestmark = pytest.mark.slow

_NEWER = "has format {} and this version of Daedalus reads format {}: upgrade Daedalus"
NEWER = _NEWER.format(FORMAT + 1, FORMAT)


@contextmanager
def connected(url):
    values = {"default": database({"DAEDALUS_DATABASE_URL": url}, None)}
    connections["other"] = DatabaseWrapper(
        connections.configure_settings(values)["default"], "other"
    )
    try:
        yield connections["other"]
    finally:
        connections["other"].close()
        del connections["other"]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def empty(request, tmp_path, django_db_blocker):
    is_sqlite = request.param == "sqlite"
    opening = sqlite_file(tmp_path / "db") if is_sqlite else connected(_new_database())
    with django_db_blocker.unblock(), opening as opened:
        yield opened


def _new_database():
    return shared_postgres().new_database()


def _execute(database, *statements):
    with database.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def _by_manage_py(alias):
    call_command(Migrate(), database=alias, verbosity=0)


@pytest.mark.parametrize("migrating", [migrate, _by_manage_py])
def test_a_newer_database_is_not_migrated(empty, migrating):
    stamp(empty)
    _execute(empty, f"UPDATE daedalus_format SET version = {FORMAT + 1}")

    with pytest.raises(Fault, match=NEWER):
        migrating(empty.alias)

    assert empty.introspection.table_names() == ["daedalus_format"]


@pytest.mark.parametrize("migrating", [migrate, _by_manage_py])
def test_another_project_s_database_is_not_migrated(empty, migrating):
    _execute(empty, "CREATE TABLE shop_order (id integer)")

    with pytest.raises(Fault, match=r"such as shop_order.*another project's"):
        migrating(empty.alias)

    assert empty.introspection.table_names() == ["shop_order"]


def test_a_database_with_an_unknown_migration_is_not_migrated(empty):
    stamp(empty)
    _execute(
        empty,
        "CREATE TABLE django_migrations (id integer, app text, name text, applied timestamp)",
        "INSERT INTO django_migrations VALUES (1, 'agents', '9999_later', NULL)",
    )

    with pytest.raises(Fault, match=r"agents\.9999_later: upgrade Daedalus"):
        migrate(empty.alias)


def test_commands_refuse_a_newer_database_or_store_and_write_nothing(tmp_path):
    server = Server(tmp_path)
    server.add_user()
    server.query(f"UPDATE daedalus_format SET version = {FORMAT + 1}")
    file = server.home / "daedalus.sqlite3"
    before = file.read_bytes()

    refusals = [
        server.command("token", "admin", check=False),
        server.manage("flush", "--no-input", check=False),
    ]

    assert file.read_bytes() == before
    server.query(f"UPDATE daedalus_format SET version = {FORMAT}")
    store = server.home / "stores" / "any" / "checkpoints"
    store.mkdir(parents=True)
    (store / "format").write_text(f"{STORE_FORMAT + 1}\n")
    refusals.append(server.command("token", "admin", check=False))
    expected = [NEWER, NEWER, _NEWER.format(STORE_FORMAT + 1, STORE_FORMAT)]
    for refusal, sentence in zip(refusals, expected, strict=True):
        assert refusal.returncode == 1
        assert sentence in refusal.stderr
        assert len(refusal.stderr.splitlines()) == 1


@pytest.fixture(scope="module")
def guarded():
    """The address of a server on which the user `guarded` needs the password `right`."""
    url = shared_postgres().url("postgres")
    run_sql(url, "CREATE USER guarded PASSWORD 'right'")
    run_sql(url, "CREATE DATABASE ascii_only ENCODING 'SQL_ASCII' TEMPLATE template0")
    run_sql(url, "CREATE DATABASE not_owned")
    run_sql(shared_postgres().url("not_owned"), "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with open(run_sql(url, "SHOW hba_file")[0][0], "r+") as rules:
        others = rules.read()
        rules.seek(0)
        rules.write(f"host all guarded all scram-sha-256\n{others}")
    loaded = run_sql(url, "SELECT pg_conf_load_time()")
    run_sql(url, "SELECT pg_reload_conf()")
    wait_until(lambda: run_sql(url, "SELECT pg_conf_load_time()") != loaded, "the new rules")
    return f"127.0.0.1:{urlsplit(url).port}"


@pytest.mark.parametrize(
    ("url", "fix"),
    [
        ("guarded:right@127.0.0.1:{closed}/any", "start the server"),
        ("guarded:mistyped@{server}/postgres", "correct the user and the password"),
        ("nobody:right@{server}/postgres", "correct the user and the password"),
        ("guarded:right@{server}/passwords", "create it with 'createdb'"),
        ("guarded:right@{server}/not_owned", "its owner"),
        ("guarded:right@{server}/ascii_only", "--encoding UTF8"),
    ],
)
def test_an_unusable_server_is_explained_without_the_password(guarded, django_db_blocker, url, fix):
    url = "postgresql://" + url.format(server=guarded, closed=free_port())

    with django_db_blocker.unblock(), connected(url) as other, pytest.raises(Fault) as fault:
        migrate(other.alias)

    assert fix in str(fault.value)
    assert f"'{url.rpartition('/')[2]}' at 127.0.0.1:" in str(fault.value)
    assert urlsplit(url).password not in str(fault.value)


def test_hosts_that_start_at_once_migrate_one_after_another(tmp_path):
    url = _new_database()
    hosts = [Server(tmp_path / name, {"DAEDALUS_DATABASE_URL": url}) for name in "ab"]
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    with psycopg.connect(url) as earlier_host:
        earlier_host.execute("SELECT pg_advisory_lock(%s)", [int.from_bytes(b"migrate")])
        starting = [
            subprocess.Popen([host.program, "gc"], cwd=host.directory, env=host.environment)
            for host in hosts
        ]
        wait_until(lambda: run_sql(url, waiting) == [(2,)], "both to wait")
        assert not run_sql(url, "SELECT * FROM pg_tables WHERE schemaname = 'public'")

    assert [process.wait() for process in starting] == [0, 0]
    assert run_sql(url, "SELECT version FROM daedalus_format") == [(FORMAT,)]
