"""No page loses what was typed, and each error leads to the fix that fits it."""

import re
from html import unescape
from types import SimpleNamespace

import pytest
from django.test import Client
from django.urls import reverse

from agents.accounts.actions.users import add_user
from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.comments import add_comment, edit_comment
from agents.actions.control import resume_task, stop_task
from agents.actions.installation import set_provider_settings
from agents.actions.time_travel import fork_task, rewind_task
from agents.actions.validation import LONGEST_TEXT
from agents.faults import Remedy
from agents.harness.conversation import Conversation
from agents.models import Repository, Role, Task
from agents.queries.history import path_to, words_of_people
from agents.queries.second_person import involvement_in
from agents.queries.status import todo_items
from agents.refusals import Conflict
from agents.web.drafts import ACCEPTED_COOKIE
from tests.agents.web.pages import OpenForm, client_of, send, words
from tests.support.gates import pending
from tests.support.model_server import http_error
from tests.support.team import two_items

pytestmark = pytest.mark.slow

TOO_LONG = "x" * (LONGEST_TEXT + 1)


def fixes(client, task, page=""):
    shown = client.get(page or task.get_absolute_url()).text
    links = re.findall(r'<a href="([^"]+)">(Fix [^<]+)', shown)
    return {unescape(label): unescape(address) for address, label in links}


def failed(user, remedy):
    task = pending(user, state="stale").task
    Task.objects.filter(pk=task.pk).update(phase="failed", error="It broke.", remedy=remedy)
    return task


def said_to_agents(task):
    return words_of_people(path_to(Task.objects.get(pk=task.pk).head_id))


def test_only_an_accepted_post_lets_the_browser_forget_its_draft(admin, site):
    def is_accepted(client, text, **headers):
        return ACCEPTED_COOKIE in client.post("/tasks/new/", {"text": text}, **headers).cookies

    for headers in ({}, {"HTTP_ACCEPT": "application/json"}):
        assert is_accepted(admin, "status", **headers)
        assert not is_accepted(admin, "status of task 999", **headers)
        assert not is_accepted(Client(), "status", **headers)


def test_asking_about_a_missing_task_stays_on_the_page_with_the_words(admin, site):
    page = send(admin, "/tasks/new/", text="status of task 999")
    assert page.status_code == 200
    assert "no task" in words(page)
    assert OpenForm(page, "idempotency_key").fields["text"] == ["status of task 999"]


def test_an_admin_form_that_its_action_refuses_returns_with_the_cause(admin, site, at_gate):
    item = todo_items(at_gate)[-1]
    page = f"/admin/agents/todoitem/{item.pk}/change/"
    refused = admin.post(page, OpenForm(admin.get(page), "verify").fields | {"verify": TOO_LONG})

    assert refused.url == page
    assert ACCEPTED_COOKIE not in refused.cookies
    assert "shorten it to 50,000" in words(admin.get(page))
    assert todo_items(at_gate)[-1].verify == item.verify


def test_words_that_wait_in_a_session_hold_no_secret(admin, site):
    key = "made-up-0123456789abcdef"
    set_provider_settings(site.admin, {"GROQ_API_KEY": key})
    plan = site.gate(site.start(two_items(), approve_plan=True))

    admin.post("/tasks/new/", {"text": f"{key} {TOO_LONG}", "model": key})
    edits = {"do": "add", "description": f"Use {key}", "comment": key}
    admin.post(reverse("plan_editor", args=[plan.pk]), edits)

    kept = repr(dict(admin.session))
    assert key not in kept
    assert kept.count("[secret]") == 4


def test_a_line_comment_outlasts_a_stop_and_a_resume(admin, site, at_gate):
    place = {"path": "subtract.py", "side": "new", "line": 1}
    comment = add_comment(site.admin, site.gate(at_gate).pk, text="Rename.", **place)
    stop_task(site.admin, at_gate.pk)
    resume_task(site.admin, at_gate.pk)
    again = site.gate(site.work(at_gate))

    assert "1 draft on lines" in words(admin.get(at_gate.get_absolute_url()))
    edit_comment(site.admin, again.pk, comment.pk, "Call it minus.")
    decide_approval(site.admin, again.pk, approved=False, rework=True)
    site.work(at_gate, until="quick_checks")
    assert "Call it minus." in site.requests("coder")[-1].text


def test_words_with_an_approval_reach_later_agents_until_a_rewind(site, at_gate):
    first = site.gate(at_gate)
    approve_changes(site.admin, at_gate.pk, [first.tree], comment="Keep such names.")

    assert said_to_agents(at_gate) == [f'When they approved "{first.title}": Keep such names.']
    at_gate.refresh_from_db()
    step = SimpleNamespace(
        path=path_to(at_gate.head_id), delivered_notes=[], has_waiting_notes=bool
    )
    assert not Conversation(step, "tester", overhears=True).has_unread_notes()
    assert site.work(at_gate).phase == "complete"  # Nothing was sent back for them.
    rewind_task(site.admin, at_gate.pk, site.checkpoint(at_gate, "After planning").pk)
    assert said_to_agents(at_gate) == []


@pytest.mark.parametrize("approved", [True, False])
def test_words_reach_agents_exactly_when_they_bar_a_second_person(site, at_gate, approved):
    Repository.objects.update(second_person_always=True)
    maintainer, approval = add_user("second", Role.MAINTAINER, None), site.gate(at_gate)
    add_comment(maintainer, approval.pk, path="subtract.py", side="new", line=1, text="Hm.")
    decide_approval(maintainer, approval.pk, approved=approved)

    assert bool(said_to_agents(at_gate)) == (not approved)
    assert bool(involvement_in(maintainer, [at_gate])) == (not approved)


def test_a_fork_with_a_mistyped_model_is_mended_on_its_page(admin, site, at_gate):
    checkpoint, script = site.checkpoint(at_gate, "After planning"), site.model.script
    site.model.script = lambda request: http_error(404)
    fork = site.work(fork_task(site.admin, at_gate.pk, checkpoint.pk, model="openai/mistyped"))
    form = OpenForm(admin.get(fork.get_absolute_url()), "model")
    assert (fork.remedy, form.fields["model"]) == (Remedy.MODEL, ["openai/mistyped"])

    site.model.script = script
    form.send(model="openai/meant")
    with pytest.raises(Conflict, match="under way"):
        resume_task(site.admin, fork.pk, model="")
    assert site.work(fork, until="quick_checks").config["models"]["coder_1"] == "openai/meant"


@pytest.mark.parametrize(
    ("remedy", "offered"),
    [
        (Remedy.NONE, []),
        (Remedy.MODEL, ["Fix the model or its key"]),
        (Remedy.CODER, ["Fix the coders"]),
        (Remedy.SANDBOX, ["Fix the sandbox"]),
        (Remedy.REPOSITORY, ["Fix the repository's settings"]),
    ],
)
def test_a_failure_offers_only_the_fix_that_fits_to_who_can_make_it(admin, remedy, offered):
    developer = client_of(Role.DEVELOPER)
    task = failed(developer.user, remedy)

    assert list(fixes(admin, task)) == offered
    assert list(fixes(admin, task, f"/admin/agents/task/{task.pk}/change/")) == offered
    assert not fixes(developer, task)
    assert (" can fix " in words(developer.get(task.get_absolute_url()))) == bool(offered)


def test_saving_a_fix_leads_back_to_the_task(admin, site, at_gate):
    for remedy, field in ((Remedy.MODEL, "model"), (Remedy.REPOSITORY, "test_command")):
        Task.objects.update(phase="failed", remedy=remedy)
        at_gate.approvals.update(state="stale")
        [address] = fixes(admin, at_gate).values()
        form = OpenForm(admin.get(address), field)
        assert admin.post(address, form.fields | {"_save": ""}).url == at_gate.get_absolute_url()
    elsewhere = address.partition("?")[0] + "?next=//example.invalid/"
    assert admin.post(elsewhere, form.fields | {"_save": ""}).url == "/"


def test_a_repository_that_has_moved_is_what_its_task_offers_to_fix(site):
    task = site.submit()
    site.repository.rename(site.repository.with_name("moved"))
    assert site.work(task).remedy == Remedy.REPOSITORY


def test_restoring_files_is_offered_only_where_it_works(admin, site, at_gate):
    page = f"{at_gate.get_absolute_url()}checkpoints/"
    assert "Restore files" in words(admin.get(page))
    site.approve_all(at_gate)
    shown = words(admin.get(page))
    assert "Restore files" not in shown
    assert "Rewind" in shown
