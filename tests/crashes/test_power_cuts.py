"""Real processes on a disk that fails. `python -m benchmarks.crashes --power-cuts` has more."""

import pytest

from daedalus_site.env import secret_key
from tests.releases.archives import stored_releases
from tests.support import trees
from tests.support.crashes import POWER, crashing_installation
from tests.support.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):
    with crashing_installation(tmp_path_factory.mktemp("power"), may_lose_power=True) as crashes:
        yield crashes


def test_power_cuts_lose_and_double_nothing(crashes):
    moments = ["in a tool", "commit"]

    outcome = crashes.run_task([(moment, POWER) for moment in moments])

    assert [kill[0] for kill in outcome.kills] == moments
    assert outcome.repeated_calls == 0


def test_on_a_full_disk_people_can_still_decide_and_healthz_fails(crashes):
    api, disk = crashes.api, crashes.disk
    approved, stopped = api.submit(), api.submit()
    approval = api.settle(approved)["pending_approval"]
    api.settle(stopped)

    disk.fill(disk.path / "filler")
    health = api.http.get("/healthz")
    api.post(f"/api/v1/tasks/{stopped}/stop/")
    api.post("/api/approve", approved=True, approval_id=approval["id"])
    (disk.path / "filler").unlink()

    assert (health.status_code, "No space left" in health.json()["detail"]) == (503, True)
    assert api.status(stopped)["phase"] == "stopped"
    assert api.approve_all(approved)[1]["phase"] == "complete"
    assert api.is_serving()


def test_the_secret_key_survives(disk):
    key = secret_key(disk.path / "new/home")

    disk.cut_power()

    assert secret_key(disk.path / "new/home") == key


def test_a_restored_home_and_a_backup_survive(disk, tmp_path):
    server = Server(tmp_path / "server", {"DAEDALUS_HOME": disk.path / "home"})
    server.command("restore", stored_releases()[-1] / "backup.tar.gz")
    restored = trees.read(disk.path / "home")

    disk.cut_power()
    assert trees.read(disk.path / "home") == restored

    server.command("backup", disk.path / "backup.tar.gz")
    backup = (disk.path / "backup.tar.gz").read_bytes()

    disk.cut_power()
    assert (disk.path / "backup.tar.gz").read_bytes() == backup
