"""What a step may cost, in counts that do not depend on the machine."""

import subprocess
from unittest.mock import patch

from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.engine.messaging import wake
from agents.flow.table import StepName
from tests.agents.flow.steps.test_judge import put_at
from tests.support.model_server import call
from tests.support.team import finish, one_item, write


def test_a_review_without_tools_starts_no_process_and_makes_few_queries(site):
    task = site.work(site.submit(one_item()), until=StepName.PEER_REVIEW)
    put_at(task, StepName.TESTER_REVIEW, ["peer_review", "planner_review", "test"])
    with (
        patch.object(
            subprocess.Popen, "__init__", autospec=True, side_effect=subprocess.Popen.__init__
        ) as spawns,
        patch.object(wake, "wake", wraps=wake.wake) as wakes,
        CaptureQueriesContext(connection) as queries,
    ):
        site.step()
    assert site.work(task, until=StepName.GATE).cursor.step == StepName.GATE
    assert spawns.call_count == 0
    assert len(queries) <= 84  # With BEGIN and COMMIT, and 4 for the checkpoint after testing.
    # For the reply, the verdict and the checkpoint.
    assert [each.args[0] for each in wakes.call_args_list].count(wake.EVENTS) == 3


def test_a_late_turn_makes_the_same_queries_as_an_early_one_and_reads_no_history(site):
    made = []

    def coder(request):
        made.append(len(queries))
        turn = len(made)
        if turn > 8:
            return finish()
        return write("notes.txt", f"{turn}\n") if turn % 2 else call("read_file", path="notes.txt")

    task = site.work(site.submit(one_item(overrides={"coder": coder})), until=StepName.CODE)
    queries = []

    def note(execute, sql, *rest):
        if 'SET "draft"' not in sql:  # Drafts are written by the clock.
            queries.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        site.work(task, until=StepName.QUICK_CHECKS)
    early, late = queries[made[2] : made[4]], queries[made[6] : made[8]]
    assert len(late) == len(early)
    assert not [
        sql for sql in late if sql.startswith("SELECT") and '"agents_entry"."message"' in sql
    ]
