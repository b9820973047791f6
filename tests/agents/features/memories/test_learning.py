"""What tasks learn, and who gets to hear it."""

import re

import pytest

from agents.actions.control import resume_task, send_message
from agents.actions.time_travel import fork_task, rewind_task
from agents.features.memories.actions import decide_memories
from agents.features.memories.documents import task_lessons_markdown
from agents.features.memories.lessons import _from_check
from agents.features.memories.models import Memory
from agents.features.memories.queries import memories_for
from agents.flow.table import StepName
from agents.models import Check, Step
from agents.queries.documents import todo_markdown
from tests.support.model_server import call, calls, in_turn
from tests.support.team import (
    SLOPPY,
    SUBTRACT,
    Team,
    item,
    one_item,
    two_items,
    two_troubled_items,
    write,
)

pytestmark = pytest.mark.slow

RULE = "Leave no reminder comments in subtract."


def hand_in(learnt):
    return call("finish", summary="Done.", commit_message="feat: subtract", learnt=learnt)


def once_sloppy(**options):
    attempts = write("subtract.py", f"{SLOPPY}\n{SUBTRACT}"), write("subtract.py", SUBTRACT)
    return Team([item("Add subtract", *attempts)], **options)


def plan_with(learnt):
    return lambda request: call("submit_plan", items=[item("Add subtract")["plan"]], learnt=learnt)


def texts(site):
    return sorted(memories_for(site.admin).values_list("text", flat=True))


def test_a_model_that_draws_no_lesson_leaves_those_of_the_review_and_the_red_run(site):
    task = site.decide(site.submit(two_troubled_items()))

    review, check = Memory.objects.order_by("id")
    assert (review.source, review.text, review.paths) == ("review", "Tidy it up.", "subtract.py")
    assert review.mistake == 'Peer review sent back the work on "Add subtract".'
    assert (check.source, check.kind, check.state) == ("check", "lesson", "proposed")
    assert "unittest" in check.text
    later_coder = site.requests("coder")[-1]
    assert "Lesson: Tidy it up." in later_coder.messages[1]["content"]
    assert "Tidy it up." not in later_coder.system
    assert "- Rule: Tidy it up.\n  - Enforcement: Peer review" in task_lessons_markdown(task)
    assert "- [x] Add subtract" in todo_markdown(task)
    assert "- [ ] Add multiply" in todo_markdown(task)
    assert site.gate(task).files == ["multiply.py", "test_multiply.py"]


def test_the_models_lesson_replaces_the_reviewers_words_and_a_rewind_takes_it_back(site):
    def coder(request):
        lesson = {"kind": "lesson", "text": RULE, "mistake": "Left one."}
        mended = calls(write("subtract.py", SUBTRACT), hand_in([lesson, lesson]))
        return mended if "put a lesson in `learnt`" in request.text else None

    task = site.start(once_sloppy(overrides={"coder": coder}))
    assert texts(site) == [RULE]
    assert RULE in site.requests("tester")[-1].text

    rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)
    assert texts(site) == []
    site.work(task, until=StepName.QUICK_CHECKS)
    assert RULE not in site.requests("coder")[-1].text

    rewind_task(site.admin, task.pk, site.checkpoint(task, "Before the rewind").pk)
    assert texts(site) == [RULE]


def test_a_fork_hears_what_its_source_had_learnt_and_other_tasks_only_once_accepted(site):
    site.environment["SOME_API_KEY"] = secret = "sk-0123456789abcdefghij"
    team = one_item(overrides={"planner": plan_with([{"text": f"{RULE} {secret}"}])})
    source = site.work(site.submit(team), until=StepName.CODE)
    fork_task(site.admin, source.pk, site.checkpoint(source, "After planning").pk)
    site.step(), site.step()
    assert texts(site) == [f"{RULE} [secret]"]
    assert all(RULE in request.text for request in site.requests("coder"))
    assert len(site.requests("coder")) == 4

    def planner_of_another_task():
        Step.objects.filter(state=Step.State.QUEUED).update(state=Step.State.CANCELLED)
        site.work(site.submit(one_item()), until=StepName.CODE)
        return site.requests("planner")[-1]

    before = planner_of_another_task()
    decide_memories(site.admin, [Memory.objects.get().pk], accepted=True)
    after = planner_of_another_task()
    assert RULE not in before.text
    assert RULE in after.text
    assert after.system == before.system


def test_malformed_remarks_block_nothing_and_peoples_words_are_kept(site):
    planner = in_turn(call("ask_human", question="Which type?"), plan_with("no idea")(None))
    coder = in_turn(
        call("ask_human", question="Which file?"),
        calls(write("subtract.py", SUBTRACT), hand_in([{"kind": 5}, None])),
    )
    task = site.start(one_item(overrides={"planner": planner, "coder": coder}))
    assert (task.phase, task.question) == ("waiting_for_input", "Which type?")
    send_message(site.admin, task.pk, "Integers.")
    task = site.work(task)
    assert (task.phase, task.question) == ("waiting_for_input", "Which file?")
    resume_task(site.admin, task.pk)

    site.decide(task, approved=False, rework=True, comment="Give every function a docstring.")

    assert texts(site) == ['Asked "Which type?": Integers.', "Give every function a docstring."]
    assert "was refused" not in site.timeline(task)
    assert site.requests("tester")[-1].text.count("Give every function a docstring.") == 1


def test_a_rejection_is_a_lesson_until_a_rewind_to_just_before_it(site):
    task = site.submit(one_item(), approve_plan=True)
    site.decide(task, approved=False, comment="Arithmetic belongs in calc.py.")
    assert texts(site) == ["Arithmetic belongs in calc.py."]

    rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)

    assert texts(site) == []


def test_a_crash_while_handing_in_records_a_memory_once(site, monkeypatch):
    team = one_item(overrides={"planner": plan_with([{"kind": "style", "text": RULE}])})
    task = site.work(site.submit(team), until=StepName.PLAN)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("agents.engine.history.lifecycle.append_transition", _die)
        site.step()
    assert not Memory.objects.exists()

    Step.objects.filter(state=Step.State.RUNNING).update(state=Step.State.QUEUED)
    site.step()

    assert Memory.objects.get().entries.count() == 1
    assert site.timeline(task).count("Remembered") == len(site.requests("planner")) == 1


def _die(*arguments):
    raise KeyboardInterrupt


def test_the_coder_is_shown_the_lines_the_planner_read(site):
    reads = calls(
        call("read_file", path="./test_calc.py", offset=1, limit=2),
        call("read_file", path="test_calc.py", offset=2, limit=2),
        call("read_file", path="test_calc.py", offset=6, limit=500),
        call("read_file", path="missing.py"),
        call("read_file", path="calc.py"),
    )
    team = two_items(overrides={"planner": in_turn(reads, None)})

    site.work(site.submit(team), until=StepName.QUICK_CHECKS)

    brief = site.requests("coder")[0].messages[1]["content"]
    shown = re.findall(r'<file path="(.+)">\n(\d+)\t', brief)
    assert shown == [("calc.py", "1"), ("test_calc.py", "1"), ("test_calc.py", "6")]
    assert "1\tdef add(" in brief
    assert "missing.py" not in brief


def test_a_failed_hook_teaches_no_command_that_the_coder_lacks():
    check = Check(kind=Check.Kind.PRE_COMMIT, command="pre-commit run", output="ruff...Failed")
    assert "`pre-commit run`" not in _from_check(check, "Add subtract").text
