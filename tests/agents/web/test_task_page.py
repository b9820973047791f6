import pytest

from agents.actions.control import stop_task
from agents.models import Approval, Task
from tests.agents.web.pages import send, words
from tests.support.model_server import call, calls, http_error
from tests.support.team import Team, finish, item, one_item, write

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


def on_page(client, task, name, **fields):
    url = task.get_absolute_url()
    return send(client, f"{url}{name}/", back=url, **fields)


def decide(client, approval, decision, comment=""):
    action, back = f"/approvals/{approval.pk}/decide/", approval.task.get_absolute_url()
    return send(client, action, back=back, decision=decision, comment=comment)


def test_the_gate_shows_request_change_proof_risk_and_destination(admin, site):
    edits = calls(write("new.py", "x = '\u202e'\n"), call("delete_file", path="README.md"))
    task = site.start(Team([item("Add new", edits, verify="echo verified")]))
    approval = site.gate(task)
    page = words(admin.get(task.get_absolute_url()))
    for expected in (
        task.text,
        "Did this: Add new",
        "feat: add new",
        "new.py added",
        "echo verified exit 0",
        "Peer review openai/stand-in approved",
        "Deletes README.md.",
        "Invisible characters.",
        "x = 'U+202E'",
        approval.destination,
        "Approve Request changes Reject",
        "Cost unknown",
    ):
        assert expected in page


def test_text_from_models_and_repositories_stays_text_on_every_page(admin, site):
    def coder(request):
        return finish(MARKUP, f"feat: {MARKUP}") if len(request.messages) > 2 else None

    def reviewer(request):
        return call("submit_review", verdict="approve", comments=MARKUP)

    change = item(MARKUP, write(MARKUP, MARKUP), verify=f"echo '{MARKUP}'")
    team = Team([change], overrides={"coder": coder, "peer_reviewer": reviewer})
    task = site.start(team, f"Add {MARKUP}\n{MARKUP}")
    approval, url = site.gate(task), task.get_absolute_url()
    checkpoint = site.checkpoint(task, "After coding")
    for path in (
        "/",
        url,
        f"{url}live/",
        f"{url}checkpoints/?at={checkpoint.pk}",
        f"/admin/agents/approval/{approval.pk}/change/",
        f"/admin/checkpoints/checkpoint/{checkpoint.pk}/change/",
    ):
        html = admin.get(path).text
        assert "&lt;img src=x" in html
        assert "<img src=x" not in html


def test_approving_leads_to_a_branch_and_the_approval_can_still_be_opened(admin, site, at_gate):
    task = at_gate
    approval = site.gate(task)
    decide(admin, approval, "approve", "Neat.")
    task = site.work(task)
    assert f"Ready for PR: {task.branch}" in words(admin.get(task.get_absolute_url()))
    page = admin.get(f"/approvals/{approval.pk}/")
    for expected in ("Approved by admin", "Neat.", "return a - b", task.cursor.parent[:12]):
        assert expected in words(page)
    assert 'name="decision"' not in page.text


@pytest.mark.parametrize(
    ("decision", "comment", "state", "phase"),
    [
        ("rework", "Add a docstring.", "changes_requested", "coding"),
        ("reject", "", "rejected", "stopped"),
        ("rework", "", "pending", "waiting_for_approval"),
        ("", "Hmm.", "pending", "waiting_for_approval"),
    ],
)
def test_each_decision_has_its_effect(admin, site, at_gate, decision, comment, state, phase):
    page = decide(admin, site.gate(at_gate), decision, comment)
    assert (Approval.objects.get().state, Task.objects.get().phase) == (state, phase)
    assert ('class="notice error"' in page.text) == (state == "pending")
    assert comment in words(page)


def test_a_decision_on_an_older_change_never_lands_on_the_newer_one(admin, site, at_gate):
    task = at_gate
    older = site.gate(task)
    newer = site.gate(site.decide(task, approved=False, rework=True, comment="Again."))
    page = decide(admin, older, "approve", "My long comment.")
    assert "already decided by admin" in words(page)
    assert "You wrote: My long comment." in words(page)
    assert Approval.objects.get(pk=newer.pk).state == "pending"


def test_a_plan_is_approved_in_the_same_panel(admin, site):
    task = site.start(one_item(), approve_plan=True)
    assert "<li>\n<p>Add subtract</p>" in admin.get(task.get_absolute_url()).text
    decide(admin, site.gate(task), "approve")
    assert site.gate(task).type == "commit"


def test_a_question_is_shown_and_the_answer_reaches_the_agent(admin, site):
    def planner(request):
        return None if "Integers." in request.text else call("ask_human", question="*Which* type?")

    task = site.start(one_item(overrides={"planner": planner}))
    assert "<em>Which</em> type?" in admin.get(task.get_absolute_url()).text
    assert "The message is empty" in words(on_page(admin, task, "message", text=""))
    on_page(admin, task, "message", text="Integers.")
    assert site.work(task).phase == "waiting_for_approval"


def test_an_error_links_to_its_fix_and_the_task_resumes(admin, site):
    task = site.start(lambda request: http_error(401))
    page = admin.get(task.get_absolute_url())
    assert task.error in words(page)
    assert f'<a href="/settings/?next=%2Ftasks%2F{task.pk}%2F">Fix the model' in page.text
    assert "Fix the repository" not in page.text
    site.model.script = one_item()
    on_page(admin, task, "resume")
    assert site.work(task).phase == "waiting_for_approval"


def test_a_stopped_task_keeps_a_message_for_when_it_resumes(admin, site):
    task = site.submit(one_item())
    assert "Resuming goes on from where it stopped" in words(on_page(admin, task, "stop"))
    assert "once the task is resumed" in words(on_page(admin, task, "message", text="Use ints."))
    on_page(admin, task, "resume")
    site.work(task)
    assert "Use ints." in site.requests("planner")[0].text


def test_a_research_task_shows_its_answer(admin, site):
    task = site.start(one_item(intent="research"), "Where are numbers added?")
    shown = words(admin.get(task.get_absolute_url()))
    assert f"against commit {task.base_commit[:12]} It is added in calc.py:2." in shown


def test_the_panel_is_sent_again_only_once_it_has_changed(admin, site, at_gate):
    task = at_gate
    live = f"{task.get_absolute_url()}live/?panel=approval-{site.gate(task).pk}"
    assert 'id="panel"' not in admin.get(live).text
    stop_task(site.admin, task.pk)
    assert 'id="panel"' in admin.get(live).text
