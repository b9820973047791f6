from agents.engine.locks import locked_task
from agents.models import Task


def test_every_kind_of_change_to_a_locked_task_is_saved(site):
    before = site.submit()

    with locked_task(before.pk) as task:
        task.answer = "Set"
        task.head = None
        task.stored_cursor["changed"] = ["in place"]
        task.context = {"never": "loaded"}

    after = Task.objects.get(pk=before.pk)
    assert (after.answer, after.head, after.context) == ("Set", None, {"never": "loaded"})
    assert after.stored_cursor == before.stored_cursor | {"changed": ["in place"]}
    assert after.updated > before.updated
