import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.forge_hosts import ForgeHost
from agents.adapters.workspace.origin import Origin
from agents.adapters.workspace.remote_target import RemoteTarget
from agents.adapters.workspace.target import Target
from agents.faults import Fault
from tests.support.git_http import GitServer, publish
from tests.support.repositories import commit_files, git

TOKEN = "the-forges-own-token"


@pytest.fixture
def forge(tmp_path, repository):
    with GitServer(tmp_path / "forge", TOKEN) as server:
        server.bare = publish(repository, server.root, "acme/calc")
        server.host = ForgeHost("github", server.url, server.url, TOKEN)
        yield server


@pytest.fixture
def take(tmp_path, forge):
    def take(branch="", url=forge.url, host=forge.host, **options):
        clone = PrivateClone(tmp_path / "store")
        origin = Origin(f"{url}/acme/calc.git", host, **options)
        return clone.take_head(RemoteTarget(clone.changes, branch, origin, tmp_path / "shared"))

    return take


@pytest.fixture
def operator(tmp_path, monkeypatch):
    """The home of an operator whose git stores every password that works."""
    home = tmp_path / "operator"
    home.mkdir()
    (home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    return home


def test_the_token_is_in_no_file_and_on_no_command_line(take, tmp_path, operator, monkeypatch):
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "commands"))
    take()

    assert "FORGE_TOKEN" in (tmp_path / "commands").read_text()
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in files if TOKEN.encode() in file.read_bytes()]


def test_the_token_goes_to_no_other_port_even_by_a_redirect(take, forge):
    with GitServer(forge.root, TOKEN) as other:
        with pytest.raises(Fault, match="Cannot read"):
            take(url=other.url)
        forge.moved_to = other.url
        with pytest.raises(Fault, match="it has moved"):
            take()

    assert set(other.passwords) == {None}


def test_a_strangers_url_gets_none_of_the_operators_credentials(take, forge, operator):
    (operator / ".git-credentials").write_text(forge.url.replace("//", f"//me:{TOKEN}@") + "\n")
    (operator / ".netrc").write_text(f"machine 127.0.0.1 login me password {TOKEN}\n")

    with pytest.raises(Fault, match="an admin must add it"):
        take(host=None, lends_credentials=False)
    assert set(forge.passwords) == {None}
    assert take(host=None) == git(forge.bare, "rev-parse", "main")


def test_a_wrong_token_and_a_missing_branch_are_named(take, forge):
    with pytest.raises(Fault, match="GITHUB_TOKEN is set and may use it"):
        take(host=ForgeHost("github", forge.url, forge.url, "expired"))
    with pytest.raises(Fault, match=r"no branch develop \(it has main\)"):
        take("develop")


def test_the_shared_clone_is_fetched_each_time_whatever_befell_it(
    take, forge, repository, tmp_path
):
    clone = tmp_path / "shared/clone.git"
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(take, ["", "main"]))) == 1

    for number, mishap in enumerate(
        [
            (clone / "refs/heads/main.lock").touch,
            lambda: shutil.rmtree(clone / "objects"),
            lambda: clone.rename(clone.with_name("draft.git")),
        ]
    ):
        newest = commit_files(repository, {"news": str(number)})
        git(repository, "push", "--quiet", forge.bare, "main")
        mishap()
        assert take() == newest


def test_other_branches_stay_out_of_what_a_sandbox_may_read(take, forge, tmp_path):
    other = git(forge.bare, "commit-tree", "main^{tree}", "-p", "main", "-m", "Not yet")
    git(forge.bare, "update-ref", "refs/heads/other", other)
    take()

    history = tmp_path / "store/history.git"
    assert other not in git(history, "cat-file", "--batch-all-objects", "--batch-check")


def test_a_checkout_pushes_with_the_token_if_its_owner_has_no_credentials(
    forge, repository, operator
):
    git(repository, "remote", "add", "origin", f"{forge.url}/acme/calc.git")
    commit = commit_files(repository, {"news": ""})
    Target(repository, origin=Origin(forge=forge.host)).push(commit, "feature/x")

    assert git(forge.bare, "rev-parse", "feature/x") == commit
    assert not (operator / ".git-credentials").exists()
