"""Gives a verdict to the stored tasks of tools and evaluations."""

from typing import Any

from django.db import migrations, models


def fill(apps: Any, schema_editor: Any) -> None:
    tasks = apps.get_model("agents", "Task").objects.using(schema_editor.connection.alias)
    complete = tasks.filter(phase="complete")
    complete.filter(tool_job__failed=True, tool_job__version=None).update(verdict="unproved")
    complete.filter(tool_job__failed=True, tool_job__version__isnull=False).update(verdict="broken")
    scored = complete.filter(repository__is_throwaway=True)
    for label in ("Resolved", "Unresolved"):
        scored.filter(answer__startswith=f"{label}.").update(verdict=label.lower())


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0018_remedy"),
    ]

    operations = [
        migrations.AddField(
            model_name="fabricationversion",
            name="is_dismissed",
            field=models.BooleanField(default=False, help_text="Its author saw its rejection."),
        ),
        migrations.AddField(
            model_name="tooljob",
            name="is_dismissed",
            field=models.BooleanField(default=False, help_text="Its failure is no longer shown."),
        ),
        migrations.AlterField(
            model_name="fabricationuse",
            name="is_excused",
            field=models.BooleanField(default=False, help_text="It counts towards no suspension."),
        ),
        migrations.AlterField(
            model_name="task",
            name="verdict",
            field=models.CharField(
                blank=True,
                choices=[
                    ("passed", "Review passed"),
                    ("untested", "Not fully tested"),
                    ("rework", "Rework asked for"),
                    ("red", "A check is red"),
                    ("unproved", "Not proved"),
                    ("no_tool", "No tool made"),
                    ("broken", "The tool failed"),
                    ("resolved", "Resolved"),
                    ("unresolved", "Unresolved"),
                    ("refused", "Refused"),
                ],
                max_length=10,
            ),
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
        migrations.RemoveField(model_name="tooljob", name="failed"),
    ]
