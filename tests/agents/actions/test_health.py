from itertools import takewhile

import pytest

from agents.actions.health import check_redis, own_version
from agents.engine.messaging import redis_link
from agents.faults import Fault
from agents.flow.table import Phase
from agents.management.commands import doctor
from agents.management.worker_state import marked_as_starting
from agents.models import Role
from tests.support.rows import a_step, a_task, a_user, a_worker
from tests.support.services import Redis

NO_WORKER = "No worker is running"


@pytest.fixture
def admin(db):
    return a_user("admin", Role.ADMIN)


def findings():
    found = {}
    for name, check in takewhile(lambda each: each[0] != "git", doctor._checks()):
        try:
            found[name] = check()
        except Fault as fault:
            found[name] = f"PROBLEM {fault}"
    return found


def test_page_api_and_doctor_tell_of_the_same_workers(admin, client):
    task = a_task(admin, text="Add <b>subtract</b>")
    a_step(task, a_worker("alpha", memory_bytes=300 * 2**20), seconds_ago=3 * 3600)
    a_worker("beta", version="0.0.1", is_draining=True)
    a_worker("gamma", version="0.0.2", silent=True)
    a_step(a_task(admin, Phase.QUEUED), seconds_ago=5 * 3600)
    client.force_login(admin)

    page = client.get("/workers/").text.replace("\N{NO-BREAK SPACE}", " ")
    workers = client.get("/api/v1/workers/").json()["results"]
    summary = client.get("/api/v1/workers/summary/").json()
    found = findings()

    for shown in "1 of 4", "300.0 MB", "code, 3 h", "<dd>5 h", "&lt;b&gt;subtract", "Silent":
        assert shown in page
    assert NO_WORKER not in page
    assert [worker["state"] for worker in workers] == ["working", "draining", "silent"]
    assert [step["task_id"] for step in workers[0]["steps"]] == [task.pk]
    assert (summary["queue"]["depth"], summary["redis_answers"]) == (1, None)
    assert "but beta runs 0.0.1: install" in summary["version_warning"]
    assert summary["version_warning"] in page
    assert found["versions"] == f"PROBLEM {summary['version_warning']}"
    total, alpha, _, gamma = found["workers"].splitlines()
    assert total == "2 running; steps queued: 1"
    assert "alpha (process 7): working, 1 of 4 slots" in alpha and "silent since" in gamma


def test_the_doctor_waits_for_a_worker_that_is_starting(db, settings, tmp_path, monkeypatch):
    settings.DAEDALUS_HOME = tmp_path
    assert NO_WORKER in findings()["workers"]

    monkeypatch.setattr(doctor, "sleep", lambda seconds: a_worker())
    with marked_as_starting():
        assert findings()["workers"].startswith("1 running")


def test_whoever_has_a_task_under_way_is_told_that_no_worker_runs(admin, client):
    a_worker(silent=True)
    developer = a_user("developer")
    waiting = a_task(developer, Phase.WAITING_FOR_INPUT)
    client.force_login(developer)
    assert NO_WORKER not in client.get("/").text + client.get(waiting.get_absolute_url()).text

    url = a_task(developer, Phase.QUEUED).get_absolute_url()
    pages = ["/", "/tasks/live/", url, f"{url}live/"]
    assert all(NO_WORKER in client.get(page).text for page in pages)
    client.force_login(admin)
    assert "<code>daedalus worker</code>" in client.get("/workers/").text
    assert findings()["workers"].startswith(f"PROBLEM {NO_WORKER}")

    a_worker()
    assert not any(NO_WORKER in client.get(page).text for page in pages)
    assert findings()["versions"] == own_version()


def test_each_trouble_with_redis_is_named_with_its_fix_and_without_the_password(
    admin, client, settings
):
    def problem(password):
        settings.DAEDALUS_REDIS_URL = server.url.replace("//", f"//:{password}@")
        with pytest.raises(Fault) as raised:
            check_redis()
        assert password not in str(raised.value)
        return str(raised.value)

    client.force_login(admin)
    with Redis() as server, redis_link.connect(server.url) as operator:
        settings.DAEDALUS_REDIS_URL = server.url
        assert findings()["Redis"].startswith(f"Redis at 127.0.0.1:{server.port}, version ")
        operator.config_set("maxmemory", 1)
        operator.config_set("requirepass", "right-word")
        assert problem("wrong-word").endswith("correct the password in DAEDALUS_REDIS_URL.")
        assert problem("right-word").endswith("raise its maxmemory.")

    assert "start it" in problem("right-word")
    page = client.get("/workers/").text
    assert "No answer" in page and "right-word" not in page
