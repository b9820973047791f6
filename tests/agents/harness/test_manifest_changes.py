"""The set-up run has the network, so it sees nothing that a person has not allowed."""

import pytest

from agents.actions.control import resume_task
from agents.actions.time_travel import rewind_task
from agents.models import Repository
from tests.agents.web.pages import signed_in, words
from tests.support.model_server import call, calls
from tests.support.repositories import commit_files, git, remove_python
from tests.support.team import Team, item, run, write

pytestmark = pytest.mark.slow

ADD_PACKAGE = write("Gemfile", "old\nnew\n")
SETUP = "! grep unknown Gemfile && cp Gemfile installed && ls > seen"


@pytest.fixture
def site(site):
    remove_python(site.repository)
    commit_files(site.repository, {"Gemfile": "old\n"})
    site.environment |= {"SETUP_COMMAND": SETUP, "TEST_COMMAND": "cmp Gemfile installed"}
    return site


def installs(site, task):
    return site.timeline(task).count("Installing dependencies\n")


def test_a_changed_manifest_waits_for_a_person_and_is_installed_without_the_other_changes(site):
    attempt = calls(ADD_PACKAGE, write("unreviewed.sh", ""), run("cat installed seen"))
    asked = site.gate(site.submit(Team([item("Add a package", attempt)])))
    task = asked.task

    assert (asked.type, asked.files, installs(site, task)) == ("setup", ["Gemfile"], 1)
    assert "with network" in words(signed_in(site.admin).get(task.get_absolute_url()))

    commit = site.gate(site.decide(task))
    result = site.requests("coder")[-1].messages[-1]["content"]
    assert "old\nnew\n" in result
    assert "unreviewed.sh" not in result
    assert (commit.type, commit.files) == ("commit", ["Gemfile", "unreviewed.sh"])
    assert commit.checks.get(kind="test").finding == "Before the task: green."
    assert len(site.requests("coder")) == 2

    rewind_task(site.admin, task.pk, site.checkpoint(task, "Before write_file Gemfile").pk)
    assert site.work(task, until="code").cursor.setup.source == ""
    assert (site.gate(task).type, installs(site, task)) == ("commit", 2)


def test_the_files_that_set_up_made_follow_a_manifest_that_is_changed_and_changed_back(site):
    site.environment["SETUP_COMMAND"] = (
        "cp Gemfile installed && mkdir gems && cd gems && xargs touch < ../Gemfile"
    )
    look = "echo $(cat installed; ls gems) >> looks"
    attempt = calls(
        *(run(look), write("Gemfile", "new\n"), run(look), write("Gemfile", "old\n"), run(look))
    )
    task = site.submit(Team([item("Try a package", attempt)]))
    Repository.objects.update(approve_setup=False)

    assert site.gate(task).files == ["looks"]
    looks = git(site.repository, "show", f"{site.approve_all(task).branch}:looks")
    assert looks.splitlines() == ["old old", "new new", "old old"]


def test_a_declined_change_is_not_installed_and_the_coder_hears_why(site):
    attempts = ADD_PACKAGE, calls(write("Gemfile", "old\n"), write("own", "x"))
    task = site.submit(Team([item("Add a package", *attempts)]))
    task = site.decide(task, approved=False)
    assert task.phase == "stopped"

    resume_task(site.admin, task.pk)
    site.decide(task, approved=False, rework=True, comment="Write it yourself.")

    assert "Write it yourself." in site.requests("coder")[-1].text
    assert (site.gate(task).files, installs(site, task)) == (["own"], 1)


def test_a_repository_can_waive_the_approval_and_a_failed_install_goes_to_the_coder(site):
    attempts = write("Gemfile", "unknown\n"), ADD_PACKAGE
    task = site.submit(Team([item("Add a package", *attempts)]))
    Repository.objects.update(approve_setup=False)

    assert site.gate(task).type == "commit"
    assert "could not be installed (exit code 1)" in site.requests("coder")[-1].text


def test_an_install_that_needs_new_files_gets_them_only_once_they_too_are_allowed(site):
    site.environment["SETUP_COMMAND"] = f"{{ ! grep new Gemfile || test -e local; }} && {SETUP}"
    task = site.submit(Team([item("Add", calls(ADD_PACKAGE, write("local", "")), run("true"))]))

    asked = site.gate(site.decide(task))

    assert (asked.type, asked.files) == ("setup", ["Gemfile", "local"])
    assert site.gate(site.decide(task)).type == "commit"


def test_a_lock_file_that_the_installer_updates_is_part_of_what_is_tested_and_committed(site):
    commit_files(site.repository, {"Gemfile.lock": "old\n"})
    site.environment["SETUP_COMMAND"] = f"{SETUP} && cp Gemfile Gemfile.lock"
    site.environment["TEST_COMMAND"] = "cmp Gemfile Gemfile.lock"
    later = item("Go on", calls(call("delete_file", path="README.md"), run("true")))
    task = site.approve_all(site.submit(Team([item("Add a package", ADD_PACKAGE), later])))

    assert git(site.repository, "show", f"{task.branch}~:Gemfile.lock") == "old\nnew"
    assert [each.type for each in task.approvals.all()] == ["commit", "commit", "setup"]


def test_a_file_that_a_persons_own_command_names_counts_as_a_manifest(site):
    site.environment["SETUP_COMMAND"] = "cp ./README.md installed"

    assert site.gate(site.submit(Team([item("Add", write("README.md", "new"))]))).type == "setup"
