"""Whatever people and workers do, in whatever order, only approved trees are committed,
and only what was said to a question answers it.
"""

from contextlib import ExitStack, suppress
from datetime import timedelta
from itertools import count

import pytest
from django.db.models import F
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.questions import answer_question
from agents.actions.submit import submit_task
from agents.actions.time_travel import fork_task, restore_files, rewind_task
from agents.engine.leases import Lease
from agents.engine.workers.step_functions import call_step
from agents.engine.workers.sweeper import sweep
from agents.faults import Cancelled
from agents.flow.questions import GO_ON
from agents.harness.step_context import StepContext
from agents.models import Approval, AuditRecord, Entry, Step, Task
from agents.queries.history import checkpoints_of
from agents.queries.status import waiting_changes
from agents.refusals import Conflict
from tests.support.model_server import call, calls
from tests.support.repositories import add_origin, git
from tests.support.team import Team, item, write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

THEIRS = "Pushed by someone else to"
some_work = st.sampled_from([40, 40, 0, 1, 2, 5, 9])
some_place = st.integers(0, 3)
some_trouble = st.sampled_from(["doubt", "budget", "push"])


def steer(user, task_id):
    send_message(user, task_id, "Mind the edge cases.", seen="")


def pick(things, number):
    things = list(things)
    return things[number % len(things)]


def settle_conflicts(request):
    """Files restored from another item's checkpoint can conflict with the changes around them."""
    last = request.messages[-1]
    if last["role"] == "user" and "conflict markers" in last["content"]:
        return calls(*(write(f"{name}.py", "x = 'settled'\n") for name in "abc"))
    return None


def machine_on(site):
    origin = add_origin(site.repository)
    agreed = set()  # Each approval's id and tree, as a person saw them when approving.

    class TaskMachine(RuleBasedStateMachine):
        @initialize()
        def submit(self):
            self.first = self.task = site.start()
            self.zombies = []

        def teardown(self):
            """From wherever it was left, the task can be brought to its end."""
            for task in Task.objects.exclude(phase="complete").exclude(pk=self.task.pk):
                stop_task(site.admin, task.pk)
            site.model.script.overrides.clear()
            site.model.script.overrides.update(coder=settle_conflicts, documenter=settle_conflicts)
            Task.objects.update(max_tokens=None)
            for _ in range(6):  # A stop, and then a question of each kind.
                with suppress(Conflict):
                    resume_task(site.admin, self.task.pk)
                task = site.work(self.task)
                while task.approvals.filter(state="pending").exists():
                    self.decide(task.approvals.filter(state="pending")[0], approved=True)
                    task = site.work(task)
            site.model.script.overrides.clear()
            assert task.phase == "complete"
            self.each_commit_is_exactly_what_one_approval_names()

        def work(self, steps):
            for _ in range(steps):
                site.step()

        def stack(self):
            return waiting_changes(Task.objects.get(pk=self.task.pk))

        def somewhere(self, place):
            """A waiting change, or past their number any approval, such as a closed one."""
            known = [*self.stack(), *Approval.objects.filter(task__gte=self.first.pk)]
            return pick(known, place)

        @rule(place=some_place, steps=some_work)
        def approve(self, place, steps):
            self.decide(self.somewhere(place), approved=True)
            self.work(steps)

        @rule(skipped=st.sampled_from([0, 0, 0, 1]), count=st.integers(1, 3), steps=some_work)
        def approve_several(self, skipped, count, steps):
            stack = self.stack()
            if named := stack[skipped : skipped + count]:
                try:
                    approve_changes(site.admin, self.task.pk, [each.tree for each in named])
                except Conflict:
                    assert skipped
                    assert self.stack() == stack
                else:
                    assert not skipped
                    agreed.update((each.pk, each.tree) for each in named)
            self.work(steps)

        @rule(rework=st.sampled_from([True, True, False]), place=some_place, steps=some_work)
        def object(self, rework, place, steps):
            self.decide(self.somewhere(place), approved=False, rework=rework, comment="Again.")
            self.work(steps)

        def decide(self, approval, *, approved, **decision):
            is_in_turn = not approved or approval in waiting_changes(approval.task)[:1]
            is_open = approval.is_undecided and is_in_turn
            try:
                decide_approval(site.admin, approval.pk, approved=approved, **decision)
            except Conflict:
                assert not is_open
            else:
                assert is_open
                agreed.update([(approval.pk, approval.tree)] if approved else [])

        @rule(act=st.sampled_from([stop_task, resume_task, resume_task, steer]), steps=some_work)
        def direct(self, act, steps):
            with suppress(Conflict):
                act(site.admin, self.task.pk)
            self.work(steps)

        @rule(
            act=st.sampled_from([rewind_task, restore_files, fork_task]),
            age=st.integers(0, 12),
            steps=some_work,
        )
        def travel(self, act, age, steps):
            checkpoint = pick(checkpoints_of(self.task).reverse(), age)
            with suppress(Conflict):
                self.task = act(site.admin, self.task.pk, checkpoint.pk)
            self.work(steps)

        @rule()
        def a_worker_freezes_and_its_lease_expires(self):
            step = Step.objects.filter(state="queued", crashes=0).first()
            if step and (lease := Lease.claim(step.pk)):
                self.zombies.append(StepContext(lease, lambda: False, ExitStack()))
                Step.objects.update(lease_expires=timezone.now() - timedelta(seconds=1))
                sweep()

        @precondition(lambda self: self.zombies)
        @rule()
        def a_frozen_worker_wakes_and_changes_nothing(self):
            step = self.zombies.pop(0)
            before = list(Task.objects.values()), self.commits()
            with suppress(Cancelled), step.resources:
                call_step(step)
            assert (list(Task.objects.values()), self.commits()) == before

        def commits(self):
            listing = ("log", "--format=%H %T %P", "--branches", "--not", "main")
            listing += ("--invert-grep", f"--grep=^{THEIRS}")
            return {
                *git(site.repository, *listing).splitlines(),
                *git(origin, *listing).splitlines(),
            }

        def has_given_way(self, approval):
            """Whether a person's push overtook its commit, which is then on no branch."""
            told = f"first, so commit {approval.commit[:12]} is not pushed"
            return not approval.pushed_to and told in site.timeline(approval.task)

        @invariant()
        def each_commit_is_exactly_what_one_approval_names(self):
            approved = Approval.objects.filter(state="approved").exclude(commit="")
            named = {f"{a.commit} {a.tree} {a.parent} {a.merged}".strip(): a for a in approved}
            made = self.commits()
            assert made <= named.keys()
            assert all(self.has_given_way(named[each]) for each in named.keys() - made)
            assert {(each.pk, each.tree) for each in approved} <= agreed

        @invariant()
        def each_approval_has_its_own_trees_evidence(self):
            for approval in Approval.objects.filter(task__gte=self.first.pk):
                passed = approval.checks.filter(tree=approval.tree, outcome="passed")
                assert {check.kind for check in passed} >= {"peer_review", "planner_review"}

        @invariant()
        def a_task_is_worked_on_or_waits_for_a_person_and_its_log_has_no_gap(self):
            for task in Task.objects.filter(pk__gte=self.first.pk):
                assert task.phase != "failed", task.error
                assert task.is_running == task.steps.filter(state__in=Step.UNFINISHED).exists()
                states = [each.state for each in waiting_changes(task)]
                assert len(states) == task.approvals.filter(state__in=Approval.UNDECIDED).count()
                assert set(states[1:]) <= {"stacked"}
                if task.phase == "waiting_for_approval":
                    assert states[0] == "pending"
                elif task.phase in ("stopped", "complete"):
                    assert states == []
                assert not task.events.filter(kind="error").exists()
                assert task.events.count() == task.last_seq
            assert site.model.refusals == []

    return TaskMachine


def machine_with_questions_on(site, reached):
    TaskMachine = machine_on(site)
    origin = git(site.repository, "remote", "get-url", "origin")
    numbers = count()
    said_to = set()  # Each question, with all that anyone who saw it has replied.

    class WithQuestions(TaskMachine):
        @initialize(trouble=some_trouble)
        def submit(self, trouble):
            super().submit()
            self.keys = [""]
            self.a_question_comes_up(trouble, typed=True, steps=40)

        def now(self):
            return Task.objects.get(pk=self.task.pk)

        @rule(trouble=some_trouble, typed=st.booleans(), steps=some_work)
        def a_question_comes_up(self, trouble, typed, steps):
            task = self.now()
            if trouble == "doubt":
                site.model.script.overrides["coder"] = self.asking_once(typed)
            elif trouble == "budget":
                spent = F("prompt_tokens") + F("completion_tokens") + 1
                Task.objects.filter(pk=task.pk).update(max_tokens=spent, granted_tokens=0)
            elif task.phase == "waiting_for_approval" and not git(
                origin, "branch", "--list", task.branch
            ):
                message = f"{THEIRS} {task.branch}"
                commit = git(origin, "commit-tree", "main^{tree}", "-m", message)
                git(origin, "update-ref", f"refs/heads/{task.branch}", commit)
            # So that there is work in which it can come up.
            if trouble == "push":
                self.decide(self.somewhere(0), approved=True)
            else:
                self.decide(self.somewhere(0), approved=False, rework=True, comment="Again.")
            self.work(steps)

        def asking_once(self, is_typed_meanwhile):
            def reply(request):
                del site.model.script.overrides["coder"]
                if is_typed_meanwhile:
                    with suppress(Conflict):
                        send_message(site.admin, self.task.pk, "yes")
                return call("ask_human", question=f"May I drop table {next(numbers)}?")

            return reply

        @rule(
            words=st.sampled_from(["yes", "Keep my commit", "no", "Mind the edge cases."]),
            saw=st.sampled_from(["anything", "anything", "nothing", "the last", "an earlier"]),
            steps=some_work,
        )
        def write(self, words, saw, steps):
            before = self.now()
            earlier = self.keys[max(0, len(self.keys) - 2)]
            seen = {"nothing": "", "the last": self.keys[-1], "an earlier": earlier}.get(saw)
            is_answer = before.phase == "waiting_for_input" and seen in (None, before.question_key)
            if is_answer:
                said_to.add((before.question, words))
            with suppress(Conflict):
                send_message(site.admin, before.pk, words, seen=seen)
            self.expect(before, goes_on=is_answer and (words == "yes" or not before.choices))
            self.work(steps)

        @rule(steps=some_work)
        def say_continue(self, steps):
            before = self.now()
            with suppress(Conflict):
                submit_task(site.admin, f"continue #{before.pk}")
            self.expect(before, goes_on=False)
            self.work(steps)

        @precondition(lambda self: self.now().choices and self.now().is_waiting)
        @rule(place=st.integers(0, 2), steps=some_work)
        def press(self, place, steps):
            before = self.now()
            choice = pick(before.choices, place)["id"]
            with suppress(Conflict):
                answer_question(site.admin, before.pk, before.question_key, choice=choice)
            self.expect(before, goes_on=choice != "stop")
            self.work(steps)

        def expect(self, before, *, goes_on):
            if not before.question:
                return
            after = self.now()
            reached.add((before.choices[0]["id"] if before.choices else "agent", bool(goes_on)))
            assert after.is_running == bool(goes_on)
            if not goes_on:
                unchanged = ("question", "granted_tokens", "stored_cursor")
                assert all(getattr(after, name) == getattr(before, name) for name in unchanged)

        @invariant()
        def an_agent_hears_as_its_answer_only_what_was_said_to_its_question(self):
            answers = Entry.objects.filter(kind="answer", task__gte=self.first.pk)
            given = {f'Asked "{question}": {words}' for question, words in said_to}
            for entry in answers:
                assert entry.details["words"] in given or entry.message["content"] == GO_ON
            if (task := self.now()).question and task.question_key not in self.keys:
                self.keys.append(task.question_key)

    return WithQuestions


def explore(site, machine, examples, items):
    site.environment["TEST_COMMAND"] = ""
    site.model.script = Team(
        [item(name, *(write(f"{name}.py", f"x = {n}\n") for n in range(9))) for name in items]
    )
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=examples,
            stateful_step_count=20,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_nothing_is_ever_committed_without_a_matching_approval(site):
    explore(site, machine_on(site), examples=10, items="abc")

    reached = set(Approval.objects.values_list("state", flat=True))
    assert reached >= {"approved", "changes_requested", "rejected", "stale"}
    assert Approval.objects.filter(state="changes_requested", item__gt=0).exists()
    assert AuditRecord.objects.filter(action="Approved ahead").exists()


def test_nothing_but_an_answer_to_the_open_question_lets_a_task_go_on(site):
    reached = set()
    explore(site, machine_with_questions_on(site, reached), examples=14, items="ab")

    assert {kind for kind, _ in reached} >= {"agent", "grant", "new_branch"}
    assert {goes_on for _, goes_on in reached} == {True, False}
