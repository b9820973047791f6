import shutil

import pytest

from tests.releases.archives import stored_releases
from tests.support.model_server import hang, in_turn
from tests.support.programs import require
from tests.support.repositories import commit_files, git, trees_on
from tests.support.server import Api, Server
from tests.support.team import REVIEWERS, Team, item, role_of, roles_in_order, two_items, write
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_a_new_home_finishes_what_was_running_or_waiting_at_the_backup(
    server, model, repository, tmp_path
):
    api = server.add_user()
    server.start()
    waiting = api.submit()
    approval = api.settle(waiting)["pending_approval"]
    model.requests.clear()
    model.script = two_items(overrides={"peer_reviewer": in_turn(hang(), None)})
    running = api.submit()
    wait_until(
        lambda: len(model.requests) == 6 and str(api.logs(running)).count("review: approved") == 2,
        "all but the peer review to end",
    )
    logs = api.logs(running)
    backup = tmp_path / "backup.tar.gz"
    (server.home / "repos.yaml").write_text("repos: []")

    server.command("backup", backup)

    assert backup.stat().st_mode & 0o077 == 0
    assert "already holds" in server.command("restore", backup, check=False).stderr
    server.kill()
    shutil.rmtree(server.home)
    settings = model.environment() | {"TARGET_REPO_PATH": repository}
    with Server(tmp_path / "new", settings) as restored:
        restored.command("restore", backup)
        assert (restored.home / "repos.yaml").read_text() == "repos: []"
        restored.start()
        api = Api(restored.url, api.token)
        assert api.status(waiting)["pending_approval"] == approval
        api.settle(running)
        assert roles_in_order(model.requests)[3:8] == ["peer_reviewer", *REVIEWERS, "coder"]
        assert api.logs(running)[: len(logs)] == logs

        first = api.get(f"/api/v1/tasks/{running}/checkpoints/")["results"][0]["id"]
        api.post(f"/api/v1/tasks/{running}/rewind/", checkpoint=first)
        for task in (waiting, running):
            approvals, status = api.approve_all(task)
            assert len(approvals) == 2
            assert trees_on(repository, status["branch"]) == [each["tree"] for each in approvals]


@pytest.mark.slow
def test_a_new_lfs_file_survives_a_kill_gc_and_a_restore(server, model, repository, tmp_path):
    require("git-lfs")
    git(repository, "lfs", "install", "--local")
    commit_files(repository, {".gitattributes": "*.csv filter=lfs -text\n", "old.csv": "a,1\n"})
    adding = item("Add rows", write("new.csv", "b,2\n"), verify="grep a,1 old.csv")
    model.script = Team([adding], overrides={"peer_reviewer": in_turn(hang(), None)})
    api = server.add_user()
    server.start()
    task = api.submit()
    wait_until(lambda: "peer_reviewer" in map(role_of, model.requests), "the review to begin")
    server.kill()

    server.command("gc")
    server.command("backup", backup := tmp_path / "backup.tar.gz")
    shutil.rmtree(server.home)
    with Server(tmp_path / "new", model.environment() | {"TARGET_REPO_PATH": repository}) as new:
        new.command("restore", backup)
        new.start()
        _, status = Api(new.url, api.token).approve_all(task)

    git(repository, "checkout", status["branch"])
    assert (repository / "new.csv").read_text() == "b,2\n"
    assert git(repository, "show", "HEAD:new.csv").endswith("size 4")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a backup",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-8] + bytes(8),
    ],
    ids=["other file", "cut short", "wrong checksum"],
)
def test_a_damaged_backup_is_refused_and_changes_nothing(tmp_path, damage):
    backup = tmp_path / "backup"
    backup.write_bytes(damage((stored_releases()[-1] / "backup.tar.gz").read_bytes()))
    new = Server(tmp_path / "new")

    assert "is not a whole backup" in new.command("restore", backup, check=False).stderr
    assert {path.name for path in new.home.iterdir()} == {"secret_key", "migrate.lock"}
