"""An answer belongs to the question that its author saw, and only a choice is consent."""

import pytest
from django.urls import reverse

from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.questions import answer_question
from agents.actions.submit import submit_task
from agents.actions.time_travel import rewind_task
from agents.engine.history.lifecycle import ask
from agents.engine.locks import locked_task
from agents.features.memories.models import Memory
from agents.flow.questions import STOP, TRY_AGAIN, ChoiceId, choice, picked_by
from agents.flow.table import Phase, StepName
from agents.models import Role, Task
from agents.queries.history import checkpoints_of
from agents.queries.status import task_status
from agents.refusals import Conflict
from tests.support.model_server import call, say
from tests.support.repositories import add_origin, feature_branches, git
from tests.support.rows import a_task, a_user
from tests.support.team import one_item, two_items, write

GRANT = choice(ChoiceId.GRANT, "Grant 500 tokens")
WAITS = "waiting_for_input"


@pytest.fixture
def user(db, client):
    user = a_user("maintainer", Role.MAINTAINER)
    client.force_login(user)
    return user


def asking(user, *choices):
    with locked_task(a_task(user, Phase.CODING).pk) as task:
        task.budget_request = {"question": "Go on?", "tokens": 500}
        ask(task, "Go on?", choices)
    return task


def afresh(task):
    return Task.objects.get(pk=task.pk)


def post(client, task, **body):
    return client.post(f"/api/v1/tasks/{task.pk}/message/", body, "application/json")


@pytest.mark.parametrize(
    ("words", "grants", "instructs"),
    [
        *((words, True, True) for words in ("yes", " OK, go ahead! ", "Please continue.")),
        *((words, False, True) for words in ("Yes, but only 5 cents", "Don't use floats", "Nein")),
        *((words, False, False) for words in ("no", "No, stop.", "don't continue", "ok?", "Wait")),
        *((words, False, False) for words in ("Please don't!", "Nah", "No…", "(no)", "行吗\uff1f")),
    ],
)
def test_only_a_plain_yes_is_consent_and_a_no_is_no_instruction(words, grants, instructs):
    assert picked_by(words, [GRANT, STOP]) == (GRANT if grants else None)
    assert picked_by(words, [TRY_AGAIN, STOP]) == (TRY_AGAIN if instructs else None)


def test_words_typed_while_the_model_thinks_steer_and_its_question_is_still_asked(site):
    def asks(request):
        if len(site.requests("coder")) == 1:
            send_message(site.admin, task.pk, "Yes, and keep the tests short")
            return call("ask_human", question="May I drop the table?")
        return write("a.py", "x = 1\n") if len(site.requests("coder")) == 2 else None

    task = site.submit(one_item(overrides={"coder": asks}))
    assert task_status(site.work(task))["question"] == "May I drop the table?"
    assert task_status(site.work(task))["choices"] is None

    send_message(site.admin, task.pk, "No.")
    site.gate(task)
    answer, steering = (each["content"] for each in site.requests("coder")[1].messages[-2:])
    assert answer == "No."
    assert steering.endswith("no answer to that:\n\nYes, and keep the tests short")
    assert 'table?": Yes' not in str(Memory.objects.values())


def test_words_on_their_way_do_not_lift_the_limit_of_tries(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    site.environment["TEST_COMMAND"] = "test ! -e subtract.py"
    task = site.work(site.submit(one_item()), until=StepName.QUICK_CHECKS)
    send_message(site.admin, task.pk, "Mind the edge cases.")
    site.model.requests.clear()

    task = site.work(task)
    assert (task.phase, task.choices) == (WAITS, [TRY_AGAIN, STOP])
    assert "coder" not in site.roles_called()
    assert send_message(site.admin, task.pk, "No, stop.").phase == WAITS
    assert send_message(site.admin, task.pk, "Call it minus.py").phase == "coding"


def test_more_calls_than_the_limit_need_consent(site, monkeypatch):
    def dawdles(request):
        if len(site.requests("planner")) == 2:
            send_message(site.admin, task.pk, "Spend no more on this")
        return say("Hm.")

    monkeypatch.setattr("agents.harness.stuck.REPLIES_BEFORE_ASKING", 2)
    task = site.submit(one_item(overrides={"planner": dawdles}))
    assert "2 model calls" in site.work(task).question and len(site.requests("planner")) == 2

    assert send_message(site.admin, task.pk, "That is too dear").phase == WAITS
    answer_question(site.admin, task.pk, None, choice="go_on")
    assert (site.work(task).phase, len(site.requests("planner"))) == (WAITS, 4)
    assert "Spend no more on this" in site.requests("planner")[-1].text


def test_nothing_but_consent_leaves_someone_elses_commit_behind(site):
    origin = add_origin(site.repository)
    task = site.decide(site.submit(two_items()))
    theirs = git(origin, "commit-tree", "main^{tree}", "-p", "main", "-m", "Rewritten")
    git(origin, "update-ref", f"refs/heads/{task.branch}", theirs)
    first = site.decide(task)

    def still_asks():
        return (site.work(task).phase, feature_branches(origin)) == (WAITS, [task.branch])

    send_message(site.admin, task.pk, "Keep my commit")
    assert still_asks()
    answer_question(site.admin, task.pk, first.question_key, choice="check_again")
    assert still_asks()
    with pytest.raises(Conflict):
        answer_question(site.admin, task.pk, first.question_key, choice="new_branch")
    for _ in ("a rewind", "its undoing"):
        rewind_task(site.admin, task.pk, checkpoints_of(task).last().pk)
        assert still_asks()

    answer_question(site.admin, task.pk, None, choice="new_branch")
    assert site.approve_all(task).branch == f"{task.branch}-2"


def test_resuming_after_another_failure_does_not_agree_to_a_new_origin(site, tmp_path):
    origin = add_origin(site.repository)
    task = site.submit(one_item())
    site.gate(task)
    origin.rename(other := tmp_path / "other.git")
    assert site.decide(task).phase == "failed"

    git(site.repository, "remote", "set-url", "origin", other)
    assert f"Origin is now {other}" in site.work(resume_task(site.admin, task.pk)).question
    submit_task(site.admin, "continue")
    send_message(site.admin, task.pk, "That is not our server")
    assert site.work(task).phase == WAITS and feature_branches(other) == []

    git(tmp_path, "init", "--bare", third := tmp_path / "third.git")
    git(site.repository, "remote", "set-url", "origin", third)
    task = site.work(answer_question(site.admin, task.pk, None, choice="new_origin"))
    assert f"Origin is now {third}" in task.question and feature_branches(third) == []


@pytest.mark.parametrize("choices", [[], [GRANT]])
def test_continue_shows_the_question_and_answers_nothing(user, choices):
    task = asking(user, *choices)
    for _ in ("while it waits", "after a stop"):
        answer = submit_task(user, "continue").answer
        assert "still waits" in answer and "Go on?" in answer
        assert (afresh(task).phase, afresh(task).granted_tokens) == (WAITS, 0)
        assert not task.notes.exists()
        stop_task(user, task.pk)


def test_a_yes_to_a_stopped_task_does_not_answer_the_question_that_it_hides(user):
    task = stop_task(user, asking(user, GRANT).pk)
    send_message(user, task.pk, "yes")
    task = resume_task(user, task.pk)
    assert (task.phase, task.granted_tokens) == (WAITS, 0)


def test_the_api_lists_the_choices_and_takes_one(user, client):
    task = asking(user, GRANT)
    assert client.get("/api/status").json()["choices"] == [GRANT, STOP]
    assert "still waits" in post(client, task, text="How much?").json()["detail"]
    unknown = post(client, task, choice="all")
    assert unknown.status_code == 400 and "grant or stop" in unknown.text
    assert post(client, task).status_code == 400

    assert post(client, task, choice="grant").json() == {"task_id": task.pk, "phase": "coding"}
    assert post(client, task, choice="grant").status_code == 409
    assert afresh(task).granted_tokens == 500
    assert client.get("/api/status").json()["choices"] is None
    assert post(client, asking(user, GRANT), choice="stop").json()["phase"] == "stopped"


@pytest.mark.parametrize(
    ("page", "target"),
    [("task", "answer"), ("admin:agents_question_change", "admin:agents_question_decide")],
)
def test_the_page_and_the_admin_have_a_button_for_each_choice(user, client, page, target):
    task = asking(user, GRANT)
    html = client.get(reverse(page, args=[task.pk])).text
    assert 'value="grant">Grant 500 tokens<' in html and 'value="stop">Stop the task<' in html

    def send(**form):
        form |= {"question": task.question_key}
        return client.post(reverse(target, args=[task.pk]), form, follow=True).text

    assert "still waits" in send(text="Hm")
    send(choice="grant")
    assert afresh(task).granted_tokens == 500


def test_a_form_that_showed_no_question_answers_none(user, client):
    task = asking(user, GRANT)
    client.post(reverse("message", args=[task.pk]), {"text": "yes", "question": ""})
    client.post(reverse("resume", args=[task.pk]))
    selected = {"action": "resume", "_selected_action": task.pk}
    listed = client.post(reverse("admin:agents_task_changelist"), selected, follow=True)

    assert f"Task #{task.pk}: Waiting for input" in listed.text
    assert (afresh(task).phase, afresh(task).granted_tokens) == (WAITS, 0)
