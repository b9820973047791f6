from django.db import migrations

from agents.text.cleaning import headline


def fill_titles(apps, schema_editor):
    """Title each instance that has a task, whose text is its statement with secrets masked."""
    results = apps.get_model("research", "Result").objects.using(schema_editor.connection.alias)
    for pk in list(results.exclude(task=None).values_list("pk", flat=True)):
        result = results.filter(pk=pk)
        text, instance = result.values_list("task__text", "instance").get()
        if not instance.get("stub_files"):
            result.update(title=headline(text))


class Migration(migrations.Migration):
    dependencies = [("research", "0004_mined_suites_and_titles")]

    operations = [migrations.RunPython(fill_titles, migrations.RunPython.noop)]
