from django.db import migrations, models
from django.db.models import F, OuterRef, Subquery, Sum
from django.db.models.functions import Coalesce

import agents.models.fields


def count_unpriced_tokens(apps, schema_editor):
    calls = apps.get_model("agents", "ModelCall").objects.filter(task=OuterRef("pk"), cost_usd=None)
    tokens = Sum(F("prompt_tokens") + F("completion_tokens"))
    total = calls.order_by().values("task").annotate(tokens=tokens).values("tokens")
    tasks = apps.get_model("agents", "Task").objects.using(schema_editor.connection.alias)
    tasks.filter(unpriced_calls__gt=0).update(
        unpriced_tokens=Coalesce(Subquery(total), 0, output_field=models.PositiveBigIntegerField())
    )


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0004_commit_message_check"),
    ]

    operations = [
        migrations.AddField(
            model_name="modelcall",
            name="unfinished",
            field=models.BooleanField(
                default=False,
                help_text="It broke off, was stopped or declined. It may be an estimate.",
            ),
        ),
        migrations.AddField(
            model_name="modelprofile",
            name="reasoning_effort",
            field=models.CharField(
                blank=True,
                choices=[
                    ("none", "none"),
                    ("minimal", "minimal"),
                    ("low", "low"),
                    ("medium", "medium"),
                    ("high", "high"),
                    ("xhigh", "xhigh"),
                    ("max", "max"),
                ],
                help_text="For the roles that have no effort of their own. Empty means the common one.",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="opencall",
            name="if_lost",
            field=agents.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="unpriced_tokens",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.RunPython(count_unpriced_tokens, migrations.RunPython.noop),
    ]
