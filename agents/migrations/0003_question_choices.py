from django.db import migrations, models

import agents.models.fields


def offer_choices(apps, schema_editor):
    """Without choices, any words would answer a question that release 0.1.0 left open."""
    tasks = apps.get_model("agents", "Task").objects.using(schema_editor.connection.alias)
    for task in tasks.exclude(question="").defer("context"):
        if task.budget_request.get("question") == task.question:
            grants = task.budget_request.keys() & {"tokens", "usd", "unpriced"}
            first = ("grant", "Resume") if grants else ("check_again", "Check again")
        elif task.stored_cursor["step"] == "push":
            first = ("new_branch", "Go on in a new branch, without their commits")
        else:
            continue
        offered = (first, ("stop", "Stop the task"))
        choices = [{"id": name, "label": label} for name, label in offered]
        tasks.filter(pk=task.pk).update(choices=choices)


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0002_append_only_audit_trail"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="task",
            name="names_repository",
        ),
        migrations.AddField(
            model_name="note",
            name="question",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="task",
            name="choices",
            field=agents.models.fields.JSONText(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="task",
            name="question_seq",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.RunPython(offer_choices, migrations.RunPython.noop),
    ]
