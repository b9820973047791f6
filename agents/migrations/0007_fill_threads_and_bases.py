"""Links stored follow-ups to their first task, and gives each task's base branch its column."""

from typing import Any

from django.db import migrations


def fill(apps: Any, schema_editor: Any) -> None:
    tasks = apps.get_model("agents", "Task").objects.using(schema_editor.connection.alias)
    for pk in list(tasks.order_by("pk").values_list("pk", flat=True)):
        task = tasks.get(pk=pk)
        columns = {"base_branch": task.context.get("base_branch", "")[:200]}
        if task.continues_branch and not task.forked_from_id:
            earlier = tasks.filter(repository=task.repository_id, pk__lt=pk).order_by("pk")
            if followed := earlier.filter(branch=task.continues_branch).first():
                columns["follow_up_of"] = followed.follow_up_of_id or followed.pk
        tasks.filter(pk=pk).update(**columns)


class Migration(migrations.Migration):
    dependencies = [("agents", "0006_threads_and_bases")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
