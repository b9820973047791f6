import pytest

from agents.actions.control import resume_task, send_message
from agents.actions.questions import answer_question
from agents.features.forges.models import PullRequest
from agents.models import Repository, Task
from agents.queries.status import task_status
from tests.support.forge_servers import GitHubServer, GitLabServer
from tests.support.repositories import git
from tests.support.team import MULTIPLY, Team, item, one_item, write

pytestmark = pytest.mark.slow

on_github = pytest.mark.parametrize("forge", [GitHubServer], indirect=True)
on_gitlab = pytest.mark.parametrize("forge", [GitLabServer], indirect=True)


@pytest.fixture
def proposing(site, forge):
    site.environment |= forge.environment()
    forge.settings |= site.environment
    Repository.objects.update(open_pull_requests=True)


@pytest.fixture
def follow_up(site, forge, proposing):
    task = site.approve_all(site.submit(one_item(), "Add subtract", repo="calc"))
    forge.later()
    site.model.script = Team([item("Add multiply", write("multiply.py", MULTIPLY))])
    return send_message(site.admin, task.pk, "Multiply too")


def proposed_anew(site, forge, task):
    """The subjects of the commits in the second pull request. The first has got nothing more."""
    task = site.approve_all(task)
    forge.later()
    old, new = forge.pulls
    assert task_status(task)["pull_request"]["number"] == 2 and new["branch"] == task.branch
    assert git(
        forge.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{old['branch']}"
    ) in ("", old["head"])
    assert task_status(task.follow_up_of)["pull_request"]["state"] in ("closed", "merged")
    subjects = git(forge.bare, "log", "--reverse", "--format=%s", f"main..{task.branch}")
    assert new["body"].count("Approved by") == len(subjects.splitlines())
    return subjects.splitlines()


BOTH, ONLY_NEW = ["feat: add subtract", "feat: add multiply"], ["feat: add multiply"]


@pytest.mark.parametrize(
    ("how", "said", "commits"), [("close", "closed", BOTH), ("merge", "merged", ONLY_NEW)]
)
def test_the_gate_says_that_it_has_ended(site, forge, follow_up, how, said, commits):
    site.work(follow_up, until="code")
    forge.end(how)
    assert f"request 1 was {said}." in str(site.gate(follow_up).triggers)
    assert proposed_anew(site, forge, follow_up) == commits


@on_gitlab
def test_the_forge_is_asked_again_before_the_push(site, forge, follow_up):
    site.gate(follow_up)
    forge.end("close")
    task = site.approve_all(follow_up)
    assert "was closed. So commit" in task.question
    answer_question(site.admin, task.pk, None, choice="new_branch")
    assert proposed_anew(site, forge, task) == BOTH


@pytest.mark.parametrize(
    ("forge", "until"), [(GitHubServer, "code"), (GitLabServer, None)], indirect=["forge"]
)
def test_after_a_squash_the_change_is_made_anew_on_the_base(site, forge, follow_up, until):
    site.work(follow_up, until=until)
    forge.end("squash")
    assert "was merged" in site.approve_all(follow_up).question
    assert answer_question(site.admin, follow_up.pk, None, choice="anew").phase == "stopped"
    assert proposed_anew(site, forge, Task.objects.latest("id")) == ONLY_NEW
    assert "    +def multiply" in site.requests("planner")[-1].text


@on_github
def test_a_follow_up_after_a_merge_starts_from_the_base(site, forge, follow_up):
    forge.end("squash")
    assert site.gate(follow_up).parent == forge.tip("main")
    assert proposed_anew(site, forge, follow_up) == ONLY_NEW


@on_github
def test_a_stack_leaves_a_closed_pull_request_whole(site, forge, follow_up):
    site.model.script = Team([item(f"Add {name}", write(name, name)) for name in "ab"])
    site.work(follow_up)
    forge.end("close")
    task = site.approve_all(follow_up)
    answer_question(site.admin, task.pk, None, choice="new_branch")
    assert proposed_anew(site, forge, task) == [BOTH[0], "feat: add a", "feat: add b"]


@on_github
def test_nothing_is_pushed_while_the_forge_cannot_say(site, forge, follow_up):
    before = site.gate(follow_up).parent
    forge.failures = [(403, {})] * 9
    task = site.approve_all(follow_up)
    assert "Cannot tell whether" in task.error and forge.tip(task.branch) == before
    forge.failures = []
    assert site.approve_all(resume_task(site.admin, task.pk)).is_ready_for_pr


def test_a_closed_pull_request_is_not_shown_as_open_and_can_be_proposed_anew(
    forge, ready, opened, client
):
    forge.end("close")
    forge.hear(forge.commented("Rename it."))
    client.force_login(forge.admin)
    page = client.get(ready.get_absolute_url()).text
    assert "was closed" in page and "Propose it anew" in page and "View pull request" not in page
    again = forge.propose(ready)
    assert (again.number, again.ending) == (2, "")


@on_gitlab
@pytest.mark.parametrize("base", ["dev", "v1"])
def test_a_pull_request_targets_the_base_and_holds_no_other_commits(site, forge, proposing, base):
    dev = git(forge.bare, "commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs")
    git(forge.bare, "branch", "dev", dev)
    git(forge.bare, "tag", "v1", dev)
    Repository.objects.update(default_branch="main")
    site.approve_all(site.submit(one_item(), repo="calc", base=base))
    forge.later()
    assert [pull["base"] for pull in forge.pulls] == ["dev"] * (base == "dev")
    assert ("nobody approved" in PullRequest.objects.get().problem) == (base == "v1")
    assert forge.tip("dev") == dev


@pytest.mark.parametrize(("how", "shown"), [("close", "closed"), ("merge", "merged")])
def test_a_webhook_tells_of_the_ending(forge, opened, how, shown):
    forge.end(how)

    assert f"now shown as {shown}" in forge.hear(forge.ended()).reason
    assert PullRequest.objects.get().ending == shown
    assert Task.objects.count() == 1
