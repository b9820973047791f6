"""Following a task in a real terminal, from a home that has nothing but the two settings."""

import signal

import pytest

from agents.actions.approvals import decide_approval
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.flow.questions import STOP, ChoiceId, choice
from agents.flow.table import Phase
from agents.models import Approval, Task
from tests.support.gates import asking_task, pending
from tests.support.repositories import trees_on
from tests.support.rows import a_task, move
from tests.support.stacks import stacked, states_of
from tests.support.team import one_item
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

DECIDE = "or decide later (l)? "


def test_a_whole_task_with_its_plan_and_its_change(site, terminal):
    site.model.script = one_item()
    person = terminal("task", "Add subtract", "--approve-plan", "--follow")
    person.sees("Submitted task")
    task = site.work(Task.objects.get())

    assert "Approving starts the work" in person.sees(DECIDE)
    person.types("a")
    person.sees("Approved: The plan")
    change = site.gate(task)
    shown = person.sees(DECIDE)
    assert "\x1b[32m+    return a - b\x1b[0m" in shown and "Tests: passed" in shown
    assert f"for tree {change.tree[:12]}" in shown
    person.types("a")
    person.sees("Approved: Add subtract")
    task = site.work(task)

    person.sees(f"switch {task.branch}")
    assert person.exit_code() == 0 and trees_on(site.repository, task.branch) == [change.tree]


def test_each_change_of_a_stack_is_shown_and_decided(admin, terminal):
    approvals = stacked(admin, "ab", phase=Phase.CODING)
    person = terminal("logs", "--follow")
    assert f"After it, approval {approvals[1].pk} waits" in person.sees(DECIDE)
    person.types("a")
    person.sees("Approved: Add a")
    Approval.objects.filter(pk=approvals[1].pk).update(state="pending")  # As the gate does.

    assert "b/b.py" in person.sees(DECIDE)
    person.types("c")
    person.sees("What should change? ")
    person.types("Name it well,\nand test it")
    person.sees("Changes requested: Add b")
    assert states_of(approvals) == ["approved", "changes_requested"]
    assert Approval.objects.get(pk=approvals[1].pk).comment.startswith("Name it well,")


def test_only_what_was_shown_is_approved(admin, terminal, web):
    task = a_task(admin)
    person = terminal("logs", "--follow")
    person.sees("Coding")
    person.types("a")  # Typed too early, it must not approve what comes next.
    first = move(task, Phase.WAITING_FOR_APPROVAL).approvals.get()
    person.sees(DECIDE)

    with web.paused:
        task.approvals.update(state="stale")
        second = Approval.objects.create(task=task, type="commit", title="Another", tree="b" * 40)
        person.types("a")
    person.sees("nothing was sent")
    assert "Another" in person.sees(DECIDE)

    with web.paused:
        task.approvals.update(triggers=[{"type": "secret", "reason": "It holds a key."}])
        person.types("a")
    assert "It holds a key." in person.sees(DECIDE)
    person.types("l")
    person.sees("It needs you")
    assert person.exit_code() == 0 and states_of([first, second]) == ["stale", "pending"]


def test_a_decision_made_elsewhere_ends_the_prompt(admin, terminal):
    approval = pending(admin)
    person = terminal("logs", "--follow")
    person.sees(DECIDE)
    decide_approval(admin, approval.pk, approved=False)
    person.sees("was decided elsewhere")
    assert person.exit_code() == 1


def test_a_question_takes_words_and_a_choice_its_number(admin, terminal):
    task = asking_task(admin)
    person = terminal("logs", "--follow")
    assert "Which name?" in person.sees("for later): ")
    person.types("Call it total")
    assert wait_until(task.notes.first, "the answer").text == "Call it total"

    with locked_task(task.pk):
        task.steps.all().delete()
        move(task, Phase.WAITING_FOR_INPUT)
        Task.objects.update(choices=[choice(ChoiceId.GRANT, "Grant it"), STOP])
    assert "2. Stop the task" in person.sees("for later): ")
    person.types("2")
    assert person.exit_code() == 1 and Task.objects.get().phase == "stopped"


def test_following_outlasts_a_restart_and_ctrl_c_leaves_the_task_running(admin, terminal, web):
    task = a_task(admin)
    person = terminal("logs", "--follow")
    person.sees("Coding")

    web.stop()
    person.sees("Waiting for it.")
    with locked_task(task.pk) as locked:
        record_event(locked, "info", "Said meanwhile")
    web.start()
    person.sees("Said meanwhile")
    person.process.send_signal(signal.SIGINT)

    person.sees(f"Task #{task.pk} goes on")
    assert person.exit_code() == 130 and Task.objects.get().is_running
    assert person.screen.count("Coding") == person.screen.count("Said meanwhile") == 1
