import os
from contextlib import closing

import pytest
from django.urls import reverse
from rest_framework.test import APIClient

from agents.accounts.actions.users import add_user
from agents.actions.control import resume_task, stop_task
from agents.actions.repositories import add_repository, change_repository
from agents.actions.submit import submit_task
from agents.actions.time_travel import fork_task, rewind_task
from agents.adapters.workspace.remotes import parse_remote
from agents.engine.messaging import wake
from agents.management.worker_state import adopt_worker_paths, marked_as_starting
from agents.models import Repository, Role, Task
from agents.queries.history import checkpoints_of
from agents.queries.remotes import repository_at
from agents.refusals import Ambiguous, Conflict, Forbidden, Refusal
from tests.support.planned_tasks import make_task
from tests.support.repositories import CALC, git, make_repository

LIST = """repos:
  - name: my-api
    url: https://github.com/acme/api
    description: Takes orders
  - name: docs
    url: git@gitlab.com:acme/web/handbook.git
  - name: billing
    url: https://github.com/acme/billing.git
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    files = CALC | {"docs/index.md": "", "shop/cart/a.py": "", "shop/parser/lexer.py": ""}
    folder = make_repository(tmp_path_factory.mktemp("registry") / "calc", files)
    git(folder, "remote", "add", "origin", "git@github.com:acme/calc.git")
    return folder


@pytest.fixture
def file(db, settings, tmp_path, checkout):
    file = tmp_path / "repos.yaml"
    file.write_text(LIST)
    environment = {"REPOS_YAML_PATH": str(file), "TARGET_REPO_PATH": str(checkout)}
    settings.READ_ENVIRONMENT = environment.copy
    settings.DAEDALUS_HOME = settings.DAEDALUS_WORKSPACE_DIR = tmp_path
    settings.SANDBOX = "local"
    return file


@pytest.fixture
def developer(file):
    return add_user("developer", Role.DEVELOPER, None)


@pytest.fixture
def admin(file):
    return add_user("admin", Role.ADMIN, None)


def outcome(user, text, **options):
    try:
        return submit_task(user, text, **options).task.repository.name
    except Ambiguous as question:
        return sorted(question.choices)
    except Refusal as refusal:
        assert "not a repository that Daedalus may use" in str(refusal)
        return "refused"


MEANINGS = {
    "fix issue #42 in my-api": "my-api",
    "In `My-API`, add a health check": "my-api",
    "In docs: fix what is in billing": "docs",
    "billing: round to cents": "billing",
    "Fix rounding in billing.": "billing",
    "Fix typos in the docs repo": "docs",
    "Fix https://github.com/ACME/api/issues/42.": "my-api",
    "Fix [this](https://github.com/acme/api/issues/42#issuecomment-1)": "my-api",
    "Fix acme/api#42": "my-api",
    "Add a check to Acme/API": "my-api",
    "Add a check in github.com/acme/api/": "my-api",
    "Add a check in git@github.com:acme/api.git": "my-api",
    "Fix https://gitlab.com/acme/web/handbook/-/issues/3": "docs",
    "Fix typos in acme/web/handbook": "docs",
    "Fix https://github.com/acme/calc/issues/1": "calc",
    "Fix https://github.com/other/lib/issues/9 in my-api": "my-api",
    "Add retries in billing, like acme/api has": "billing",
    "Add a health check to my-api": "my-api",
    "Fix https://github.com/acme/api/actions/runs/3": "my-api",
    "Fix issue #42 from my-api": "my-api",
    "Fix the bug described in https://github.com/acme/api/issues/42": "my-api",
    "Help with acme/api#42": "my-api",
    "Remove dead code from billing": "billing",
    "Do it in my-api": "my-api",
    "Add a check, repo=my-api": "my-api",
    # Only mentioned, or no repository at all.
    "Fix it in parser/lexer": "calc",
    "Fix issue #42 in lexer": "calc",
    "Fix issue #42 on Windows": "calc",
    "Return errors in application/json": "calc",
    "Show speeds in km/h": "calc",
    "Fix the typos in this repo": "calc",
    "Add retries as we do in my-api": "calc",
    "Work around https://github.com/psf/requests/issues/1": "calc",
    "Fix the crash in src/app.py": "calc",
    "Fix the crash in shop/cart": "calc",
    "Fix the crash in src/api": "calc",
    "Add billing and docs pages, and/or a TCP/IP note": "calc",
    "Fix rounding in billing totals": "calc",
    "docs: fix a typo": "calc",
    "Fix a typo in the docs": "calc",
    "Fix the colours in dark-mode": "calc",
    "Add flags as in https://docs.python.org/3/library/re.html": "calc",
    "Add what https://docs.github.com/en/rest says": "calc",
    "Add retries like https://github.com/psf/requests": "calc",
    "Add a link to https://github.com/psf/requests": "calc",
    "Fix the 500 on http://localhost:8000/api/users": "calc",
    "Fix this:\n```\nerror in https://github.com/a/b.git\n```": "calc",
    "Upgrade github.com/pkg/errors to v2": "calc",
    "Add retries on calls to my-api": "calc",
    "Fix dates in dd/mm format": "calc",
    "Fix the query in the user repository": "calc",
    "Fix issue #42 in calc.py, as PR#7 tried to": "calc",
    "Fix issue#42": "calc",
    "Fix https://sentry.io/organizations/acme/issues/1/": "calc",
    # Not ours.
    "Fix issue #42 in other/lib": "refused",
    "Add a check to acme/payments": "refused",
    "Remove dead code from https://github.com/other/lib": "refused",
    "Fix it in https://g\u0456thub.com/acme/api": "refused",
    "Fix it in https://github.com/other/api": "refused",
    "Fix it in https://github.com.example/acme/api": "refused",
    "Fix it in https://elsewhere.example/acme/api": "refused",
    "Fix it in https://github.com/acme/api-v2": "refused",
    "Fix it in https://gitlab.com/acme/web/handbook/more": "refused",
    "Fix https://github.com/other/lib/issues/9": "refused",
    "Fix it in git@code.example:a/b.git": "refused",
    "Fix other/lib#9": "refused",
    "Fix it in file:///srv/other.git": "refused",
    # Not ours, if a repository at all.
    "Fix issue #42 in payments": ["calc"],
    "Fix it in https://code.example/other/lib": ["calc"],
    "Fix it in other/lib": ["calc"],
    "Add a check to other/lib": ["calc"],
    "Fix it in my-api-v2": ["calc"],
    "Fix it in my_api": ["calc"],
    "Fix it in the payments repo": ["calc"],
    "Fix the bug reported in https://github.com/other/lib/issues/9": ["calc"],
    # Either.
    "Fix the crash found in acme/api": ["calc", "my-api"],
    "Use the billing repo and add a check": ["billing", "calc"],
    "Fix it in my-api and in billing": ["billing", "my-api"],
    "Fix it in my-api and billing": ["billing", "my-api"],
    "Fix a typo in docs": ["calc", "docs"],
    "Add a mock for my-api": ["calc", "my-api"],
    "修复my-api的登录": ["calc", "my-api"],
    "Исправить вход в billing": ["billing", "calc"],
}


def test_a_task_goes_where_its_words_say_or_is_refused_or_asked_about(developer):
    assert {text: outcome(developer, text) for text in MEANINGS} == MEANINGS
    assert Repository.objects.count() == 4


def test_a_chosen_repository_answers_the_question(developer):
    for reference in ("MY-API", "acme/api", "ssh://git@github.com/acme/api.git"):
        assert outcome(developer, "Fix it in billing and in docs", repo=reference) == "my-api"


def test_one_path_on_two_hosts_is_a_question_and_so_is_naming_none(developer, file, settings):
    file.write_text(LIST + "  - {name: mirror, url: gitlab.com/acme/api}\n")
    settings.READ_ENVIRONMENT = {"REPOS_YAML_PATH": str(file)}.copy

    assert outcome(developer, "Fix acme/api#1") == ["mirror", "my-api"]
    assert outcome(developer, "Fix it") == ["billing", "docs", "mirror", "my-api"]
    assert not Task.objects.exists()


def test_a_repository_that_someone_may_not_see_is_never_offered(developer):
    outcome(developer, "Fix it")
    developer.memberships.create(repository=Repository.objects.get(name="my-api"), role=Role.NONE)

    assert outcome(developer, "Fix acme/api#1") == "refused"
    assert outcome(developer, "Fix it in my-api and in billing") == "billing"


def test_a_removed_entry_admits_no_task_resume_rewind_or_fork(developer, file):
    outcome(developer, "Fix it")
    task = make_task(Repository.objects.get(name="my-api"), developer)
    stop_task(developer, task.pk)
    checkpoint = checkpoints_of(task).first().pk
    file.write_text("repos:\n  - url: github.com/acme/billing\n")

    assert outcome(developer, "Fix it in my-api") == "refused"
    assert repository_at(parse_remote("github.com/acme/api")) is None
    for act, *more in ([resume_task], [rewind_task, checkpoint], [fork_task, checkpoint]):
        with pytest.raises(Refusal, match="my-api is not a repository"):
            act(developer, task.pk, *more)
    file.write_text(LIST)
    assert resume_task(developer, task.pk).is_running


def test_a_broken_file_admits_only_the_target_and_what_an_admin_added(
    admin, developer, file, client
):
    outcome(admin, "Fix it")
    add_repository(admin, "https://code.example/team/tools.git")
    file.write_text(LIST + "  - name: more\n")

    with pytest.raises(Refusal, match='line 9: This entry has no "url"'):
        submit_task(developer, "Fix it in my-api")
    assert outcome(developer, "Fix it in never-read") == "refused"
    assert [outcome(developer, "Fix it", repo=name) for name in ("", "tools")] == ["calc", "tools"]
    client.force_login(admin)
    assert "line 9" in client.get("/").text


def test_a_former_target_is_allowed_only_if_an_admin_adds_it(admin, developer, settings, checkout):
    assert outcome(developer, "Fix it") == "calc"
    settings.READ_ENVIRONMENT = dict

    assert outcome(developer, "Fix it", repo="calc") == "refused"
    add_repository(admin, str(checkout))
    assert outcome(developer, "Fix it", repo="calc") == "calc"


def test_a_command_in_another_shell_knows_what_the_workers_were_given(
    developer, settings, monkeypatch
):
    settings.DAEDALUS_HOME /= "home"
    settings.DAEDALUS_HOME.mkdir()
    with marked_as_starting():
        pass
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"]})
    settings.READ_ENVIRONMENT = os.environ.copy
    adopt_worker_paths()
    assert outcome(developer, "Fix it", repo="my-api") == "refused"

    with closing(wake.Listener(wake.STEPS)):
        adopt_worker_paths()
    assert [outcome(developer, "Fix it", repo=name) for name in ("", "my-api")] == [
        "calc",
        "my-api",
    ]


def test_a_folder_that_is_listed_before_it_exists_is_used_in_place(developer, file):
    file.write_text("repos:\n- url: later\n")
    repository = submit_task(developer, "Fix it in later").task.repository

    assert (repository.path, repository.url) == (str(file.parent / "later"), "")


def test_a_new_url_takes_the_alias_but_no_members_or_tasks(developer, file):
    task = submit_task(developer, "Fix it in my-api").task
    developer.memberships.create(repository=task.repository, role=Role.MAINTAINER)
    file.write_text(LIST.replace("acme/api", "acme/next"))
    new = submit_task(developer, "Fix it in my-api").task.repository

    assert (new.url, new.memberships.count()) == ("https://github.com/acme/next", 0)
    assert Task.objects.get(pk=task.pk).repository.url == "https://github.com/acme/api"

    file.write_text(LIST.replace("my-api", "orders").replace("https://", "ssh://git@"))
    assert submit_task(developer, "Fix it in orders").task.repository == task.repository


def test_an_empty_list_accepts_any_url_but_a_path_only_from_an_admin(
    admin, developer, file, repository, client
):
    file.write_text("repos: []")
    guest = add_user("guest", Role.NONE, None)

    assert outcome(developer, "Fix https://github.com/any/one/issues/3") == "github.com/any/one"
    assert outcome(developer, "Fix it", repo="git@github.com:ANY/one.git") == "github.com/any/one"
    assert outcome(developer, "Fix any/two#3") == "github.com/any/two"
    with pytest.raises(Forbidden):
        submit_task(guest, "Fix it", repo="github.com/any/three")
    assert outcome(developer, "Fix it", repo=str(repository)) == "refused"
    assert outcome(developer, f"Fix it in {repository}") == "calc"
    name = outcome(admin, f"Fix it in {repository}")
    assert Repository.objects.get(name=name).path == str(repository)
    for reference in (name, f"file://{repository}"):
        assert outcome(developer, "Fix it", repo=reference) == "refused"
    client.force_login(developer)
    assert "Any repository is accepted" in client.get("/").text

    file.write_text(LIST)
    assert outcome(developer, "Fix any/two#3") == "refused"


def test_status_replies_describe_the_repository(developer):
    assert "my-api (Takes orders)" in submit_task(developer, "status").answer
    submit_task(developer, "Fix it in my-api")
    assert "In my-api (Takes orders)." in submit_task(developer, "status").answer


def test_the_page_asks_and_keeps_the_words(developer, client):
    client.force_login(developer)
    form = {"text": "Fix a typo in docs", "repo": "", "back": "/"}
    page = client.post(reverse("submit"), form, follow=True).text

    assert "Which repository do you mean: docs or calc?" in page
    assert "Fix a typo in docs</textarea>" in page


def test_an_admin_adds_a_url_by_api_or_admin_but_the_file_keeps_its_own(admin, client):
    api = APIClient()
    api.force_authenticate(admin)
    body = {"url": "git@code.example:a/one.git", "open_pull_requests": True}
    added = api.post("/api/v1/repositories/", body, format="json").json()
    assert (added["name"], added["path"], added["open_pull_requests"]) == ("one", "", True)
    body = {"url": "https://me:hidden@code.example/a/b"}
    assert api.post("/api/v1/repositories/", body, format="json").status_code == 400

    client.force_login(admin)
    form = {"name": "two", "url": "code.example/a/two"}
    form |= {"memberships-TOTAL_FORMS": 0, "memberships-INITIAL_FORMS": 0}
    client.post(reverse("admin:agents_repository_add"), form)
    assert Repository.objects.get(name="two").url == "https://code.example/a/two"

    assert "By repos.yaml" in client.get(reverse("admin:agents_repository_changelist")).text
    listed = Repository.objects.get(name="my-api")
    with pytest.raises(Conflict, match="change it there"):
        change_repository(admin, listed, {"default_branch": "next"})
    form["approve_plans"] = "on"
    client.post(reverse("admin:agents_repository_change", args=[listed.pk]), form)
    assert Repository.objects.get(name="my-api").approve_plans
