"""What each release stored still opens, whole. `write_home.py` made the folders here."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from agents.engine.database.copying import sqlite_file
from agents.engine.database.formats import FORMAT, stored_format
from agents.engine.database.migrating import migrate
from agents.models import Installation, Task
from checkpoints.ddl.state import State
from tests.releases.archives import RELEASES, digest_of_folder, extract, stored_releases
from tests.support.repositories import trees_on
from tests.support.server import Api, Server
from tests.support.team import role_of

pytestmark = pytest.mark.slow


@pytest.fixture(params=stored_releases(), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def facts(release):
    return json.loads((release / "facts.json").read_text())


@pytest.fixture
def stored(release, tmp_path):
    return extract(release / "installation.tar.xz", tmp_path / "stored")


def test_a_stored_home_finishes_its_task(stored, facts, model):
    with Server(stored, model.environment()) as server:
        _finish_the_task(server, stored / "calc", facts, model)


def test_a_stored_backup_moves_to_postgresql_and_finishes_its_task(
    release, stored, facts, model, tmp_path
):
    on_sqlite, fresh_backup = Server(tmp_path / "sqlite"), tmp_path / "backup"
    on_sqlite.command("restore", release / "backup.tar.gz")
    on_sqlite.command("backup", fresh_backup)

    with Server(tmp_path / "postgres", model.environment(), backend="postgres") as server:
        server.command("restore", fresh_backup)
        _finish_the_task(server, stored / "calc", facts, model)
        assert not (server.home / "daedalus.sqlite3").exists()


def test_ddl_restores_stored_checkpoints(stored, facts, monkeypatch):
    server, notes = Server(stored), stored / "notes"
    monkeypatch.setenv("DAEDALUS_HOME", str(server.home))
    # A state is found by its folder's path, so it is moved along with the folder.
    state = Path(State(facts["ddl"]["root"]).directory).rename(State(str(notes)).directory)
    (state / "root").write_text(str(notes))

    listed = [each["id"] for each in json.loads(server.ddl(notes, "log", "--json"))]

    assert listed[::-1] == list(facts["ddl"]["texts"])
    for checkpoint, text in facts["ddl"]["texts"].items():
        server.ddl(notes, "restore", checkpoint)
        assert (notes / "notes.txt").read_text() == text
        if "digests" in facts["ddl"]:  # The facts of 0.1.0 are fewer.
            assert digest_of_folder(notes) == facts["ddl"]["digests"][checkpoint]


def test_a_stored_database_migrates_to_just_what_a_new_one_is(stored, facts, db, settings):
    """If not, a released migration was edited, or a new one came without a new format."""
    file = stored / "home" / "daedalus.sqlite3"
    settings.SECRET_KEY = (stored / "home" / "secret_key").read_text()
    with sqlite_file(file) as old:
        format_then, migrations_then = stored_format(old), _own_migrations(old)
        migrate(old.alias)

        assert format_then < FORMAT or migrations_then == _own_migrations(old)
        providers = Installation.objects.using(old.alias).get().providers
        assert providers == (facts.get("sealed") or {"ANTHROPIC_API_KEY": facts["provider_key"]})
        assert _columns(old) == _columns(connection)
        task = Task.objects.using(old.alias).get(pk=facts["status"]["task_id"])
        assert task.unpriced_tokens == facts["status"]["usage"]["total_tokens"] > 0
    with closing(sqlite3.connect(file)) as database:
        (hashed,) = database.execute("SELECT password FROM auth_user").fetchone()
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            database.execute("DELETE FROM agents_auditrecord")
    assert PBKDF2PasswordHasher().verify(facts["password"], hashed)


@pytest.mark.parametrize("release", [RELEASES / "0.1.0"], ids=["0.1.0"])
@pytest.mark.parametrize(
    ("step", "budget_request", "first_choice"),
    [
        ("code", {"question": "Go on?", "tokens": 500}, ["grant"]),
        ("code", {"question": "Go on?"}, ["check_again"]),
        ("push", {}, ["new_branch"]),
        ("code", {}, []),
    ],
)
def test_a_question_that_was_stored_without_choices_gets_them(
    stored, db, step, budget_request, first_choice
):
    file = stored / "home" / "daedalus.sqlite3"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(
            "UPDATE agents_task SET phase = 'waiting_for_input', question = 'Go on?', "
            "budget_request = ?, stored_cursor = json_set(stored_cursor, '$.step', ?)",
            [json.dumps(budget_request), step],
        )
    with sqlite_file(file) as old:
        migrate(old.alias)
        task = Task.objects.using(old.alias).first()
    assert [choice["id"] for choice in task.choices[:1]] == first_choice


def _finish_the_task(server, repository, facts, model):
    api, then = Api(server.url, facts["token"]), facts["status"]
    task = then["task_id"]
    server.start(workers=1)

    defaults = {"max_tokens": 5_000_000, "max_cost_usd": 10}  # For a task that had no budget.
    usage = then["usage"] | {name: then["usage"][name] or defaults[name] for name in defaults}
    _assert_kept(then | {"usage": usage}, api.status(task))
    _assert_kept(facts["logs"], api.logs(task))
    checkpoints = api.get(f"/api/v1/tasks/{task}/checkpoints/")["results"]
    _assert_kept(facts["checkpoints"], checkpoints)
    for route, reply in facts.get("replies", {}).items():
        _assert_kept(reply, api.get(route))
    for route, digest in facts.get("files", {}).items():
        assert hashlib.sha256(api.http.get(route).content).hexdigest() == digest

    (row,) = api.get("/api/v1/repositories/")["results"]
    moved = api.http.patch(f"/api/v1/repositories/{row['id']}/", json={"path": str(repository)})
    assert moved.is_success, moved.text
    approvals, status = api.approve_all(task)

    assert status["phase"] == "complete", status["error"]
    assert [len(approvals), approvals[0]["tree"]] == [2, then["pending_approval"]["tree"]]
    assert trees_on(repository, status["branch"]) == [each["tree"] for each in approvals]
    assert "planner" not in map(role_of, model.requests)
    server.command("verify", f"main..{status['branch']}", "--repo", repository)


def _assert_kept(then, now):
    """Later releases may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            _assert_kept(value, now[name])
    elif isinstance(then, list):
        for pair in zip(then, now, strict=True):
            _assert_kept(*pair)
    else:
        assert then == now


def _own_migrations(database):
    applied = MigrationRecorder(database).applied_migrations()
    return {key for key in applied if key[0] in ("agents", "checkpoints", "research")}


def _columns(database):
    describe = database.introspection.get_table_description
    with database.cursor() as cursor:
        return {
            table: {(column.name, column.null_ok) for column in describe(cursor, table)}
            for table in database.introspection.table_names()
        }
