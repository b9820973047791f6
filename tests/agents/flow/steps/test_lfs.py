"""LFS files are real where commands run, and pointers in commits. The client is git-lfs."""

import hashlib
import shutil

import pytest

from agents.actions.backup import _refs_before_objects
from agents.actions.bases import update_from_base
from agents.actions.control import resume_task
from tests.support.git_http import GitServer, publish
from tests.support.programs import require
from tests.support.repositories import (
    add_origin,
    commit_files,
    feature_branches,
    git,
    remove_python,
)
from tests.support.team import Team, item, run, write

pytestmark = pytest.mark.slow

TOKEN = "the-forges-own-token"
KEY = "sk-9f8e7d6c5b4a39281706f5e4"
RULE = "data/** filter=lfs diff=lfs merge=lfs -text\n"
CONTENTS = {"data/rows.csv": b"a,1\nb,2\n", "data/model.bin": b"\0weights" * 500}
IS_REAL = "grep -q weights data/model.bin && grep -q b,2 data/rows.csv"


@pytest.fixture
def site(site):
    require("git-lfs")
    remove_python(site.repository)
    git(site.repository, "lfs", "install", "--local")
    commit_files(site.repository, {".gitattributes": RULE, **CONTENTS})
    return site


@pytest.fixture
def forge(site, tmp_path):
    with GitServer(tmp_path / "forge", TOKEN) as forge:
        forge.lfs.objects["acme/api"] |= {oid(each): each for each in CONTENTS.values()}
        listed = tmp_path / "repos.yaml"
        listed.write_text(f"repos:\n- name: my-api\n  url: {forge.url}/acme/api.git\n")
        site.environment |= {"GITHUB_API_URL": forge.url, "GITHUB_TOKEN": TOKEN}
        site.environment["REPOS_YAML_PATH"] = str(listed)
        yield forge


def oid(content):
    return hashlib.sha256(content).hexdigest()


def submit(site, *attempts, verify="", text="Change it in my-api"):
    return site.submit(Team([item("Change it", *attempts, verify=verify)]), text)


def reasons(approval):
    assert {check.outcome for check in approval.checks.all()} == {"passed"}
    return " ".join(trigger["reason"] for trigger in approval.triggers)


def test_a_checkout_gets_the_commit_that_git_lfs_would_have_made(site, tmp_path):
    origin = add_origin(site.repository)
    change = "echo c,3 >> data/rows.csv; printf '\\0new' > data/new.bin; : > data/empty"
    looking = run(f'{IS_REAL} && test -z "$(git status --porcelain)" && {change}')
    task = submit(site, looking, verify=f"{IS_REAL} && grep -q c,3 data/rows.csv", text="Change it")

    diff = site.gate(task).diff
    assert " b,2\n+c,3\n" in diff
    assert f"+oid sha256:{oid(bytes([0]) + b'new')}\n+size 4\n" in diff
    task = site.approve_all(task)

    git(site.repository, "-c", f"alias.change=!{change}", "change")
    git(site.repository, "add", "data")
    assert git(site.repository, "write-tree") == git(origin, "rev-parse", f"{task.branch}^{{tree}}")
    assert git(origin, "lfs", "fsck", "--objects", task.branch) == "Git LFS fsck OK"


def test_a_backup_holds_the_objects_of_a_change_that_waits(site, settings):
    task = submit(site, write("data/more.csv", "x,9\n"), text="Change it")
    site.gate(task)

    saved = _refs_before_objects(settings.DAEDALUS_HOME / "stores")
    assert oid(b"x,9\n") in [path.name for path in saved]


def test_an_update_is_tested_with_the_files_of_the_bases_new_rule(site):
    site.environment["TEST_COMMAND"] = "git diff --exit-code && cat *.txt"
    task = site.approve_all(submit(site, write("a.txt", "ours "), text="Change it"))
    commit_files(site.repository, {".gitattributes": f"{RULE}b.txt filter=lfs\n", "b.txt": "real"})

    update = update_from_base(site.admin, task.pk)

    assert site.gate(update).checks.get(kind="test").output == "ours real"
    branch = site.approve_all(update).branch
    assert git(site.repository, "show", f"{branch}:b.txt").endswith("size 4")


def test_a_moved_file_is_shown_as_a_rename(site):
    task = submit(site, run("mv data/rows.csv data/moved.csv"), text="Change it")

    assert [change["status"] for change in site.gate(task).changes] == ["renamed"]


def test_the_checkouts_store_has_the_objects_without_a_push(site):
    task = site.approve_all(submit(site, write("data/more.csv", "x,9\n"), text="Change it"))

    git(site.repository, "checkout", task.branch)
    assert (site.repository / "data/more.csv").read_text() == "x,9\n"
    assert git(site.repository, "show", "HEAD:data/more.csv").endswith("size 4")


@pytest.mark.parametrize("is_checkout", [False, True])
def test_objects_come_from_the_forge_and_go_there_before_the_ref(
    site, forge, settings, is_checkout
):
    bare = publish(site.repository, forge.root, "acme/api")
    if is_checkout:
        del site.environment["REPOS_YAML_PATH"]
        git(site.repository, "remote", "add", "origin", f"{forge.url}/acme/api.git")
        shutil.rmtree(site.repository / ".git/lfs")
    text = "Change it" if is_checkout else "Change it in my-api"
    task = submit(site, write("data/more.csv", "x,9\n"), verify=IS_REAL, text=text)
    assert "only pointers" not in reasons(site.gate(task))
    shutil.rmtree(settings.DAEDALUS_WORKSPACE_DIR)

    forge.lfs.is_full = True
    assert "is not pushed without its Git LFS files" in site.decide(task).error
    assert not feature_branches(bare)

    forge.lfs.is_full = False
    task = site.approve_all(resume_task(site.admin, task.pk))
    assert feature_branches(bare) == [task.branch]
    assert forge.lfs.objects["acme/api"][oid(b"x,9\n")] == b"x,9\n"


def test_a_missing_object_is_named_and_its_pointer_is_kept(site, forge):
    publish(site.repository, forge.root, "acme/api")
    del forge.lfs.objects["acme/api"][oid(CONTENTS["data/model.bin"])]
    task = submit(site, write("a.txt", "a"), verify="grep -q b,2 data/rows.csv")

    site.work(task, until="plan")
    assert "only pointers (data/model.bin)" in site.timeline(task)
    assert "only pointers (data/model.bin)" in reasons(site.gate(task))
    assert [change["path"] for change in site.gate(task).changes] == ["a.txt"]


def test_a_missing_git_lfs_is_named(site, forge, monkeypatch):
    publish(site.repository, forge.root, "acme/api")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda n, **k: None if n == "git-lfs" else which(n, **k))
    task = site.work(submit(site, write("a.txt", "a")), until="plan")

    assert "apt install git-lfs" in site.timeline(task)


@pytest.mark.parametrize("is_listed", [False, True])
def test_lfsconfig_sends_no_token_to_another_host(site, forge, tmp_path, is_listed):
    with GitServer(tmp_path / "other", "another-token") as other:
        config = f"[lfs]\nurl = {other.url}/acme/api.git/info/lfs\n"
        commit_files(site.repository, {".lfsconfig": config})
        publish(site.repository, forge.root, "acme/api")
        with (tmp_path / "repos.yaml").open("a") as listed:
            listed.write(f"- name: files\n  url: {other.url}/acme/api.git\n" * is_listed)
        task = site.work(submit(site, write("a.txt", "a")), until="plan")

    assert set(other.passwords) == ({None} if is_listed else set())
    assert (".lfsconfig names another server" in site.timeline(task)) != is_listed


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (f"printf '\\0{KEY[:9]}''{KEY[9:]}' > data/x", "data/x adds a secret"),
        ("git show HEAD:data/rows.csv | sed 's/size 8/size 9/' > data/x", "content is not here"),
        ("git show HEAD:data/rows.csv > x", "has no LFS rule"),
        (": > .gitattributes", "must keep its rule"),
        ("echo 'x filter=lfs' >> .gitattributes; echo a > x", "counts only once it is committed"),
    ],
)
def test_what_a_clone_would_not_get_as_it_was_reviewed_is_sent_back(site, command, told):
    site.environment["SOME_API_KEY"] = KEY
    harmless = run("git checkout -q .gitattributes; git clean -fdq; echo fine > fine.txt")
    task = submit(site, run(command), harmless, text="Change it")

    assert [change["path"] for change in site.gate(task).changes] == ["fine.txt"]
    assert told in site.requests("coder")[-1].text
