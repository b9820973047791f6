"""What no approval can admit: a file under a filter, and a secret of the server."""

import base64
import subprocess

import pytest

from agents.actions.approvals import decide_approval
from tests.support.model_server import calls
from tests.support.programs import require
from tests.support.repositories import commit_files, feature_branches, git, remove_python
from tests.support.team import Team, finish, item, run, write

pytestmark = pytest.mark.slow

KEY = "sk-9f8e7d6c5b4a39281706f5e4"
HARMLESS = run("git checkout -q HEAD . && git clean -fdq && echo fine > fine.txt")


@pytest.fixture
def site(site):
    remove_python(site.repository)
    site.environment["SOME_API_KEY"] = KEY
    return site


def paths_at_the_gate(site, *attempts):
    task = site.submit(Team([item("Add it", *attempts)]))
    return [change["path"] for change in site.gate(task).changes]


def with_git_crypt(repository):
    require("git-crypt")
    subprocess.run(["git-crypt", "init"], cwd=repository, check=True, capture_output=True)
    rule = "private/** filter=git-crypt diff=git-crypt\n"
    commit_files(repository, {".gitattributes": rule, "private/a.txt": "plain\n"})
    assert git(repository, "cat-file", "-s", "main:private/a.txt") != "6"


def test_a_change_under_a_filter_is_sent_back_and_its_other_files_carry_over(site):
    with_git_crypt(site.repository)
    careless = run(": > .gitattributes; echo clear | tee private/a.txt > private/b.txt")
    task = site.approve_all(site.submit(Team([item("Add it", careless, HARMLESS)])))

    at_once, sent_back = (
        request.messages[-1]["content"] for request in site.requests("coder")[1:3]
    )
    assert "private/b.txt cannot be committed" in at_once
    assert "private/b.txt cannot be committed" in sent_back
    assert git(site.repository, "diff", "--name-only", "main", task.branch) == "fine.txt"
    git(site.repository, "checkout", task.branch)
    assert (site.repository / "private/a.txt").read_text() == "plain\n"


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("echo 'x filter=git-crypt' > .gitattributes; echo a > x", "under the filter git-crypt"),
        (
            "echo 'x working-tree-encoding=UTF-16' > .gitattributes; echo a | iconv -t UTF-16 > x",
            "Save the file as UTF-8",
        ),
    ],
)
def test_a_changes_own_attributes_can_forbid_its_files(site, command, told):
    assert paths_at_the_gate(site, run(command), HARMLESS) == ["fine.txt"]
    assert told in site.requests("coder")[-1].text


def test_a_file_in_the_wrong_encoding_is_sent_back(site):
    commit_files(site.repository, {".gitattributes": "*.rc working-tree-encoding=UTF-16\n"})

    assert paths_at_the_gate(site, run("echo abc > a.rc"), HARMLESS) == ["fine.txt"]
    assert "a.rc cannot be committed" in site.requests("coder")[-1].text


def test_a_secret_is_sent_back_in_any_encoding_name_or_link(site):
    encodings = ["utf-8", "utf-16", "utf-16-be", "utf-32", "cp500"]
    held = {f"{each}.txt": f"key = {KEY}\n".encode(each) for each in encodings}
    held |= {"a.db": bytes(range(256)) * 5000 + KEY.encode(), "b64": base64.b64encode(KEY.encode())}
    commit_files(site.repository, {f"old/{name}": content for name, content in held.items()})
    copy = run("cp old/* . && k=$(cut -d' ' -f3 utf-8.txt) && touch $k && ln -s $k link")

    assert paths_at_the_gate(site, copy, HARMLESS) == ["fine.txt"]
    told = site.requests("coder")[-1].text
    assert [n for n in [*held, "[secret]", "link"] if f"{n} adds a secret" not in told] == []
    assert KEY not in told + site.requests("peer_reviewer")[0].text


def test_a_secret_that_was_committed_before_may_stay_or_move(site):
    commit_files(site.repository, {"a.ini": f"{KEY}\n", "b.ini": f"key={KEY}\n"})

    assert "a.ini" in paths_at_the_gate(site, run("echo x >> a.ini; mv b.ini c.ini"))
    assert "adds a secret" not in site.requests("coder")[-1].text


def test_tidying_a_message_does_not_put_a_secret_together(site):
    reply = calls(write("a.txt", "a"), finish(commit_message=f"fix: use {KEY[:13]}\x01{KEY[13:]}"))

    assert site.gate(site.submit(Team([item("Add it", reply)]))).message == "fix: use [secret]"


@pytest.mark.parametrize("place", ["file", "message"])
def test_a_secret_that_becomes_known_after_the_approval_is_not_committed(site, place):
    later = "tok-a1b2c3d4e5f6a7b8"
    task = site.submit(Team([item("Add it", write("a.txt", later * (place == "file")), HARMLESS)]))
    message = f"feat: add {later * (place == 'message')}it"
    decide_approval(site.admin, site.gate(task).pk, approved=True, message=message)
    site.environment["LATER_TOKEN"] = later
    site.gate(task)

    assert feature_branches(site.repository) == []
    assert "The approved change was not committed" in site.timeline(task)
    assert later not in site.gate(task).message + site.gate(task).diff


def test_a_file_that_comes_with_its_rule_for_line_ends_is_stored_as_git_would(site):
    rule = "echo '*.bat text eol=crlf' > .gitattributes"
    attempts = [run(f"{rule}; printf 'a{ending}' > go.bat") for ending in (r"\r\n", r"\n")]
    task = site.approve_all(site.submit(Team([item("Add it", *attempts)])))

    assert git(site.repository, "cat-file", "-s", f"{task.branch}:go.bat") == "2"


def test_a_filter_that_only_the_checkout_knows_counts_too(site):
    (site.repository / ".git/info").mkdir(exist_ok=True)
    (site.repository / ".git/info/attributes").write_text("private/** filter=crypt\n")

    assert paths_at_the_gate(site, write("private/a.txt", "plain\n"), HARMLESS) == ["fine.txt"]
