from django.db import migrations

# SQLite drops a table's triggers when a migration rebuilds it: such a one must make them again.
TRIGGERS = [
    f"CREATE TRIGGER IF NOT EXISTS audit_no_{verb} BEFORE {verb} ON agents_auditrecord "
    "BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only.'); END"
    for verb in ("update", "delete")
]


class Migration(migrations.Migration):
    dependencies = [("agents", "0001_initial")]
    operations = [migrations.RunSQL(TRIGGERS)]
