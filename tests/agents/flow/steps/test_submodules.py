"""Submodules are there to read and to build with, within the allow-list, and never to change."""

import re
import shutil

import pytest

from agents.actions.bases import update_from_base
from agents.actions.registry import register_target
from agents.actions.time_travel import fork_task, rewind_task
from agents.adapters.workspace.linked_parts import resolve_url
from agents.models import Repository
from tests.support.git_http import GitServer, publish
from tests.support.model_server import call, calls
from tests.support.programs import require
from tests.support.repositories import commit_files, git, make_repository, remove_python
from tests.support.team import Team, item, run, write

pytestmark = pytest.mark.slow

TOKEN = "the-forges-own-token"
ARE_THERE = "grep -q pinned vendor/lib/lib.txt && grep -q deepest vendor/lib/deep/.cache/deep.txt"


def link(repository, path, url, source):
    head = git(source, "rev-parse", "HEAD")
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{head},{path}")
    commit_files(repository, {".gitmodules": f'[submodule "{path}"]\npath = {path}\nurl = {url}\n'})


@pytest.fixture
def library(site, tmp_path):
    """The site's repository has it as vendor/lib, at an old commit. It has a submodule itself."""
    remove_python(site.repository)
    deep = make_repository(tmp_path / "deep", {".cache/deep.txt": "deepest\n"})
    files = {"lib.txt": "pinned\n", ".gitignore": "*.o\n", "go.mod": "module lib\n", "a.go": ""}
    library = make_repository(tmp_path / "lib", files)
    link(library, "deep", "../deep", deep)
    link(site.repository, "vendor/lib", str(library), library)
    commit_files(library, {"lib.txt": "later\n"})
    return library


@pytest.fixture
def cloned(site, library):
    git(
        site.repository,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "update",
        "--init",
        "--recursive",
    )


def allow(site, tmp_path, *urls):
    site.environment["REPOS_YAML_PATH"] = str(tmp_path / "repos.yaml")
    entries = (f"- name: entry-{number}\n  url: {url}\n" for number, url in enumerate(urls))
    (tmp_path / "repos.yaml").write_text(f"repos:\n{''.join(entries)}")


def submit(site, *attempts, verify=ARE_THERE, text="Add it"):
    return site.submit(Team([item("Add it", *attempts, verify=verify)]), text)


def changed(site, task):
    assert {check.outcome for check in site.gate(task).checks.all()} == {"passed"}
    return [change["path"] for change in site.gate(task).changes]


def test_an_update_that_moves_a_submodule_is_compared_with_each_sides_own(site, library, tmp_path):
    allow(site, tmp_path, site.repository, library, tmp_path / "deep")
    site.environment["TEST_COMMAND"] = "cat vendor/lib/lib.txt"
    task = site.approve_all(submit(site, write("a.txt", "a"), text="Add it in entry-0"))
    link(site.repository, "vendor/lib", str(library), library)

    update = site.gate(update_from_base(site.admin, task.pk)).task

    assert update.checks.get(kind="test").output == "later\n"
    seen = [run.output for run in update.command_runs.order_by("pk")]
    assert sorted(seen) == ["later\n", "later\n", "pinned\n"]  # The merge, the base, and ours.


def test_a_checkouts_own_submodules_need_no_entry_and_survive_a_rewind(site, cloned, settings):
    search = call("search_in_repo", pattern="deepest")
    build = run("git submodule update --init && git diff --exit-code && touch vendor/lib/x.o a.txt")
    task = submit(site, calls(search, build))

    assert changed(site, task) == ["a.txt"]
    assert "vendor/lib/deep/.cache/deep.txt" in site.requests("coder")[1].messages[-2]["content"]
    assert "Test command: none" in site.timeline(task)

    shutil.rmtree(settings.DAEDALUS_WORKSPACE_DIR)
    rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)
    task = site.approve_all(task)
    assert git(site.repository, "diff", "--name-only", "main", task.branch) == "a.txt"
    assert "cannot be committed" not in site.timeline(task)


def test_set_up_and_a_fork_see_them(site, cloned):
    Repository.objects.filter(pk=register_target().pk).update(setup_command=ARE_THERE)
    task = submit(site, write("a.txt", "a"))

    assert changed(site, task) == ["a.txt"]
    assert f"Installing dependencies\n{ARE_THERE}" in site.timeline(task)
    fork = fork_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)
    assert changed(site, fork) == ["a.txt"]


def test_the_file_tools_refuse_a_write(site, cloned):
    edit = call("edit_file", path="vendor/lib/lib.txt", old="pinned", new="mine")
    delete = call("delete_file", path="vendor/lib/lib.txt")
    task = submit(site, calls(edit, delete, write("vendor/lib/new", "x"), write("a.txt", "a")))

    assert changed(site, task) == ["a.txt"]
    assert site.requests("coder")[1].text.count("the submodule vendor/lib is another") == 3


def test_a_commands_write_is_sent_back_with_the_way_to_undo_it(site, cloned):
    def undo(request):
        if "Your work has come back" in request.messages[-1]["content"]:
            told = re.search("git restore .*", request.messages[-1]["content"])[0]
            return calls(run(f"{told} && rm vendor/lib/new && git diff --cached --exit-code"))
        return None

    careless = run("cd vendor/lib; echo x | tee new ../../a.txt > lib.txt; rm -r deep")
    team = Team([item("Add it", careless, verify=ARE_THERE)], overrides={"coder": undo})
    task = site.submit(team)

    assert changed(site, task) == ["a.txt"]
    told = "vendor/lib/deep/.cache/deep.txt, vendor/lib/lib.txt, vendor/lib/new cannot be committed"
    assert told in site.requests("coder")[1].messages[-1]["content"]
    assert told in site.timeline(task)


def test_an_unlisted_folder_is_not_read_and_is_named_until_it_is_listed(site, library, tmp_path):
    attempts = run("echo x > vendor/lib/new"), run("rm vendor/lib/new; touch a.txt")
    task = submit(site, *attempts, verify="test ! -e vendor/lib/lib.txt")
    told = f"vendor/lib is an empty folder, since {library} is not a repository that Daedalus may"

    assert told in site.timeline(site.work(task, until="plan"))
    allow(site, tmp_path, site.repository, library, tmp_path / "deep")
    assert told in str(site.gate(task).triggers)
    assert "vendor/lib/new cannot be committed" in site.timeline(task)

    later = submit(site, write("b.txt", "b"), text="Add it in entry-0")
    assert changed(site, later) == ["b.txt"]


@pytest.mark.parametrize("url", ["ext::sh -c touch% {mark}", "--upload-pack=touch {mark}", "x://y"])
def test_no_helper_is_run_even_if_every_repository_is_allowed(site, library, tmp_path, url):
    link(site.repository, "vendor/lib", url.format(mark=tmp_path / "mark"), library)
    allow(site, tmp_path)
    (tmp_path / "repos.yaml").write_text("repos: []\n")
    task = site.work(submit(site, text=f"Add it in {site.repository}"), until="plan")

    assert "is no https or SSH address" in site.timeline(task)
    assert not (tmp_path / "mark").exists()


def test_each_host_gets_only_its_own_token_and_a_changed_url_is_not_followed(
    site, library, tmp_path
):
    with GitServer(tmp_path / "a", TOKEN) as forge, GitServer(tmp_path / "b", "other") as other:
        other.public = True
        require("git-lfs")
        git(library, "lfs", "install", "--local")
        rule = "lib.txt filter=lfs -text\n"
        commit_files(library, {".gitattributes": rule, "lib.txt": "pinned\n"})
        stored = (library / ".git/lfs/objects").glob("*/*/*")
        forge.lfs.objects["acme/lib"] |= {path.name: path.read_bytes() for path in stored}
        link(library, "deep", f"{other.url}/them/deep.git", tmp_path / "deep")
        link(site.repository, "vendor/lib", "../lib.git", library)
        publish(site.repository, forge.root, "acme/api")
        publish(library, forge.root, "acme/lib")
        publish(tmp_path / "deep", other.root, "them/deep")
        urls = f"{forge.url}/acme/api", f"{forge.url}/acme/lib", f"{other.url}/them/deep"
        allow(site, tmp_path, *urls)
        site.environment |= {"GITHUB_API_URL": forge.url, "GITHUB_TOKEN": TOKEN}
        move = run(f"git config -f .gitmodules submodule.vendor/lib.url {urls[2]}")
        task = site.work(submit(site, move, text="Add it in entry-0"), until="plan")
        before = list(other.passwords)

        assert changed(site, task) == [".gitmodules"]
        assert other.passwords == before
        assert set(before) == {None}


@pytest.mark.parametrize(
    ("base", "url", "resolved"),
    [
        ("https://h/acme/api.git", "../lib.git", "https://h/acme/lib.git"),
        ("https://h/acme/api/", "./lib", "https://h/acme/api/lib"),
        ("https://h/acme/api", "../../../../other.host/x", "https://h/other.host/x"),
        ("git@h:acme/api.git", "../../them/lib.git", "git@h:them/lib.git"),
        ("ssh://git@h:22/acme/api", "../lib", "ssh://git@h:22/acme/lib"),
        ("/srv/api", "../lib", "/srv/lib"),
    ],
)
def test_a_relative_url_stays_on_its_parents_host(base, url, resolved):
    assert resolve_url(base, url) == resolved
