"""Whenever people edit, push and update, nothing unapproved is committed, and nothing is lost."""

from contextlib import suppress
from itertools import count

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from agents.actions.bases import update_from_base
from agents.actions.hand_edits import upload_patch
from agents.actions.time_travel import fork_task, restore_files, rewind_task
from agents.models import Approval, Event, Task
from agents.queries.verification import verify_revision
from agents.refusals import Conflict
from tests.crashes.test_task_machine import THEIRS, explore, machine_on, pick, some_place, some_work
from tests.support.colleague import Colleague
from tests.support.repositories import git

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def machine_with_people_on(site, opening):
    TaskMachine = machine_on(site)
    origin = site.repository.with_name(f"{site.repository.name}-origin.git")
    colleague, numbers = Colleague(origin), count()

    class WithPeople(TaskMachine):
        @initialize()
        def submit(self):
            git(site.repository, "pull", "--quiet", "origin", "main")
            super().submit()
            self.pushed, self.edited, self.has_travelled = {}, set(), False
            # One kind of event is under way from the start, whichever rules are drawn then.
            if opening == "edit":
                self.edit_by_hand(place=1, steps=1)
            elif opening == "update":
                self.update(steps=2)
            else:
                self.approve(place=0, steps=40)
                self.a_person_pushes(before=1, steps=1)

        def teardown(self):
            super().teardown()
            task = Task.objects.get(pk=self.task.pk)
            self.no_persons_commit_is_dropped()
            assert self.has_travelled or set(self.pushed.values()) <= {task.branch}
            _, verdicts = verify_revision(f"main..{task.branch}", str(origin))
            assert all(bool(v.objections) == (v.commit.id in self.pushed) for v in verdicts)
            items = [v.approval.title for v in verdicts if v.approval and not v.approval.merged]
            assert self.has_travelled or sorted(items) == ["a", "b", "c"]
            files = git(origin, "ls-tree", "--name-only", task.branch).split()
            assert self.has_travelled or self.edited <= set(files)

        @rule(act=st.sampled_from([rewind_task, restore_files, fork_task]), age=st.integers(0, 12))
        def travel(self, act, age):
            self.has_travelled = True
            super().travel(act, age, steps=5)

        def new_file(self):
            return f"by-hand-{next(numbers)}.txt"

        @rule(place=some_place, steps=some_work)
        def edit_by_hand(self, place, steps):
            if stack := self.stack():
                approval, path = pick(stack, place), self.new_file()
                self.edited.add(path)
                patch = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n".encode()
                upload_patch(site.admin, approval.pk, tree=approval.tree, patch=patch)
            self.work(steps)

        @rule(before=st.sampled_from([None, 0, 1]), steps=some_work)
        def a_person_pushes(self, before, steps):
            """At any moment, or just before the commit or the push of an approved change."""
            if before is not None and self.stack():
                self.approve(place=0, steps=before)
            branch = Task.objects.get(pk=self.task.pk).branch
            if branch and git(origin, "branch", "--list", branch):
                commit = colleague.push(branch, {self.new_file(): "x\n"}, f"{THEIRS} {branch}")
                self.pushed[commit] = branch
            self.work(steps)

        @rule(steps=some_work)
        def update(self, steps):
            colleague.push("main", {self.new_file(): "x\n"}, f"{THEIRS} main")
            with suppress(Conflict):
                self.task = update_from_base(site.admin, self.task.pk)
            self.work(steps)

        @invariant()
        def no_persons_commit_is_dropped(self):
            for commit, branch in self.pushed.items():
                assert git(origin, "merge-base", branch, commit) == commit

    return WithPeople


@pytest.mark.parametrize("opening", ["edit", "push", "update"])
def test_people_and_agents_share_a_branch(site, opening):
    explore(site, machine_with_people_on(site, opening), examples=2, items="abc")

    committed = Approval.objects.exclude(commit="")
    reached = {
        "edit": committed.filter(summary__contains="Edited by hand"),
        "push": Event.objects.filter(message__startswith="Building on what people"),
        "update": committed.exclude(merged=""),
    }
    assert reached[opening].exists()
