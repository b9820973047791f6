import shutil

import pytest
from django.db import OperationalError

from agents.actions.approvals import decide_approval
from agents.actions.control import resume_task, stop_task
from agents.actions.time_travel import fork_task, restore_files, rewind_task
from agents.models import Entry
from agents.queries.checkpoints import current_checkpoint_ids
from agents.queries.status import task_status
from agents.refusals import Conflict, NotFound
from tests.support.model_server import call, calls, in_turn
from tests.support.repositories import add_origin, git, trees_on
from tests.support.team import Team, finish, item, one_item, run, two_items, write

pytestmark = pytest.mark.slow

LOOK = run("cat *.txt *.log")


def coder_says(site, *replies):
    site.model.script.overrides["coder"] = in_turn(*replies)


def calls_in(request):
    return [c["function"]["name"] for m in request.messages for c in m.get("tool_calls") or []]


def _wreck(site):
    """At the gate, after one reply that wrote two files, deleted them and wrote a third."""
    reply = calls(
        write("a.txt", "kept "),
        write("b.log", "ignored"),
        run("rm a.txt b.log"),
        write("c.txt", "wreck"),
    )
    return site.start(Team([item("Write", reply)]))


@pytest.fixture
def wrecked(site, prepared):
    return site.gate(prepared(_wreck))


def test_rewinding_brings_back_files_and_removes_the_call_from_the_conversation(site, wrecked):
    task = wrecked.task
    entries = Entry.objects.count()
    coder_says(site, LOOK, finish())

    rewound = rewind_task(site.admin, task.pk, site.checkpoint(task, "rm a.txt").pk, "Keep them.")

    assert rewound.phase == "coding"
    assert site.gate(task).files == ["a.txt"]
    first, second = site.requests("coder")[-2:]
    assert calls_in(first) == ["write_file", "write_file"]
    assert first.messages[-1]["content"].endswith("Keep them.")
    assert "kept ignored" in second.messages[-1]["content"]
    assert site.model.refusals == []
    assert Entry.objects.count() > entries
    with pytest.raises(Conflict, match="stale"):
        decide_approval(site.admin, wrecked.pk, approved=True)


def test_a_rewind_can_be_undone(site, wrecked):
    task = wrecked.task
    coder_says(site, finish())
    rewind_task(site.admin, task.pk, site.checkpoint(task, "rm a.txt").pk)
    assert site.gate(task).tree != wrecked.tree
    calls_before = len(site.requests())

    task = rewind_task(site.admin, task.pk, site.checkpoint(task, "Before the rewind").pk)

    assert site.gate(task).tree == wrecked.tree
    assert len(site.requests()) == calls_before
    assert site.checkpoint(task, "write_file c.txt").pk in current_checkpoint_ids(task)


def test_restoring_brings_back_only_the_files_and_tells_the_coder(site, wrecked):
    task = wrecked.task
    coder_says(site, finish())

    restore_files(site.admin, task.pk, site.checkpoint(task, "rm a.txt").pk)

    assert site.gate(task).files == ["a.txt"]
    request = site.requests("coder")[-1]
    assert "run_command" in calls_in(request)
    assert "The files were put back" in request.messages[-1]["content"]


def test_restoring_leaves_a_stopped_task_stopped(site, wrecked):
    task = stop_task(site.admin, wrecked.task_id)
    restore_files(site.admin, task.pk, site.checkpoint(task, "rm a.txt").pk)

    assert site.work(task).phase == "stopped"


def test_rewinding_past_pushed_commits_resets_the_plan_and_goes_on_in_a_new_branch(site):
    origin = add_origin(site.repository)
    task = site.approve_all(site.submit(two_items()))
    old_branch, old_tip = task.branch, git(origin, "rev-parse", task.branch)
    site.model.script.items[1] = item("Add divide", write("divide.py", "# divide\n"))

    task = rewind_task(site.admin, task.pk, site.checkpoint(task, "write_file multiply.py").pk)

    items = task_status(task)["todo_items"]
    assert [(each["status"], bool(each["commit"])) for each in items] == [
        ("done", True),
        ("in_progress", False),
    ]
    task = site.approve_all(task)
    assert task.branch == f"{old_branch}-2"
    assert git(origin, "diff", "--name-only", "main", task.branch) == "divide.py\nsubtract.py"
    assert git(origin, "rev-parse", old_branch) == old_tip


def test_rewinding_brings_back_the_count_of_tries(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 3
    task = site.work(site.submit(Team([item("Fail", verify="false")])), until="quick_checks")
    site.step()
    assert site.work(task, until="code").cursor.iterations == 1

    rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)
    calls_before = len(site.requests("coder"))

    assert site.work(task).phase == "waiting_for_input"
    assert len(site.requests("coder")) - calls_before == 3


def test_a_fork_goes_its_own_way_with_another_model_and_leaves_its_source_alone(site, wrecked):
    source = wrecked.task
    coder_says(site, finish())
    checkpoint = site.checkpoint(source, "rm a.txt")

    fork = fork_task(site.admin, source.pk, checkpoint.pk, "Keep them.", "openai/other")
    fork = site.approve_all(fork)

    assert git(site.repository, "diff", "--name-only", "main", fork.branch) == "a.txt"
    assert fork.branch != source.branch
    assert site.requests("coder")[-1].model == "other"
    assert calls_in(site.requests("coder")[-1]) == ["write_file", "write_file"]
    assert site.gate(source) == wrecked
    assert task_status(source)["todo_items"][0]["status"] == "in_progress"


def test_a_fork_needs_approvals_of_its_own(site, at_gate):
    source = at_gate
    decide_approval(site.admin, site.gate(source).pk, approved=True)
    rewind_task(site.admin, source.pk, site.checkpoint(source, "After planning").pk)
    stop_task(site.admin, source.pk)

    fork = fork_task(site.admin, source.pk, site.checkpoint(source, "Before the rewind").pk)

    assert site.gate(fork).task == fork
    assert len(trees_on(site.repository, site.approve_all(fork).branch)) == 1


def test_a_lost_workspace_is_rebuilt_from_the_last_checkpoint(site, settings):
    replies = in_turn(
        calls(write("a.txt", "kept "), write("b.log", "ignored")),
        call("ask_human", question="Go on?"),
        LOOK,
        finish(),
    )
    task = site.start(one_item(overrides={"coder": replies}))
    shutil.rmtree(settings.DAEDALUS_WORKSPACE_DIR)
    resume_task(site.admin, task.pk)

    assert site.gate(task).files == ["a.txt"]
    assert "kept ignored" in site.requests("coder")[-1].text


def test_another_tasks_checkpoint_is_not_found(site, wrecked):
    other = site.submit()
    with pytest.raises(NotFound, match="has no checkpoint"):
        rewind_task(site.admin, other.pk, site.checkpoint(wrecked.task, "After planning").pk)


def test_work_in_the_agents_stash_comes_back_too(site):
    reply = calls(write("a.txt", "kept"), run("git stash -u"), run("git stash drop"))
    task = site.start(Team([item("Write", reply)]))
    coder_says(site, call("git", args=["stash", "pop"]), finish())

    rewind_task(site.admin, task.pk, site.checkpoint(task, "stash drop").pk)

    assert site.gate(task).files == ["a.txt"]


def test_what_a_checkpoint_left_out_is_named_when_it_cannot_come_back(site):
    reply = calls(run("mkdir node_modules; touch node_modules/a"), run("rm -r node_modules"))
    task = site.start(Team([item("Write", reply)]))
    coder_says(site, finish())

    task = site.work(rewind_task(site.admin, task.pk, site.checkpoint(task, "rm -r").pk))

    assert "regenerable files:\nnode_modules" in site.timeline(task)


@pytest.mark.parametrize("travel", [rewind_task, fork_task])
def test_going_back_and_adding_no_commit_ends_on_a_branch_without_the_later_ones(site, travel):
    origin = add_origin(site.repository)
    source = site.approve_all(site.submit(one_item(docs=write("README.md", "Unwanted.\n"))))
    site.model.script.docs = None

    task = site.work(travel(site.admin, source.pk, site.checkpoint(source, "After finishing").pk))

    assert task.answer.startswith(f"Ready for PR: {source.branch}-2 at ")
    for repository in (site.repository, origin):
        assert trees_on(repository, task.branch) == trees_on(repository, source.branch)[:1]
        assert len(trees_on(repository, source.branch)) == 2


def test_a_branch_that_was_deleted_here_but_not_at_origin_is_not_used_again(site):
    add_origin(site.repository)
    task = site.approve_all(site.submit(one_item()))
    git(site.repository, "branch", "-D", task.branch)

    rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)

    assert site.gate(task).branch == f"{task.branch}-2"
    assert site.approve_all(task).phase == "complete"


def test_a_note_with_a_rewind_to_a_handed_in_change_reaches_its_coder(site, wrecked):
    task = wrecked.task
    site.model.requests.clear()
    site.work(rewind_task(site.admin, task.pk, site.checkpoint(task, "After coding").pk, "Rename."))

    assert site.roles_called()[0] == "coder"
    assert site.requests()[0].messages[-1]["content"].endswith("Rename.")


def test_undoing_a_rewind_brings_back_words_that_no_agent_had_heard(site, wrecked):
    task = wrecked.task
    decide_approval(site.admin, wrecked.pk, approved=False, rework=True, comment="Rename.")
    rewind_task(site.admin, task.pk, site.checkpoint(task, "At the start").pk)
    assert not task.notes.filter(waiting=True).exists()

    site.work(rewind_task(site.admin, task.pk, site.checkpoint(task, "Before the rewind").pk))

    assert "Rename." in site.requests("coder")[-1].text


def test_restoring_the_files_of_a_research_task_does_not_make_it_code(site):
    task = site.work(site.submit(one_item(intent="research"), "How?"), until="research")

    task = site.work(restore_files(site.admin, task.pk, site.checkpoint(task, "At the start").pk))

    assert (task.phase, site.roles_called()) == ("complete", ["router", "researcher"])
    assert "The files were put back" in site.requests()[-1].text


def test_a_commit_that_landed_unrecorded_is_recorded_even_after_a_rewind(
    site, at_gate, monkeypatch
):
    def crash(*arguments):
        raise OperationalError("disk I/O error")

    task = at_gate
    approval = site.gate(task)
    with monkeypatch.context() as patched:
        patched.setattr("agents.flow.steps.commit._record_commit", crash)
        assert site.decide(task).phase == "failed"

    site.gate(rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk))

    approval.refresh_from_db()
    assert approval.commit == git(site.repository, "rev-parse", approval.branch)
