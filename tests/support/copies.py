"""Gives an installation a long past, by copying the rows of a task that really ran."""

from datetime import timedelta

from django.apps import apps
from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import DatabaseError, connection, models, transaction
from django.utils import timezone

from agents.features.fabrications.models import FabricationVersion, Suspension
from agents.models import (
    Approval,
    AuditRecord,
    Check,
    Entry,
    Event,
    Installation,
    ModelCall,
    Plan,
    Step,
    Task,
    TodoItem,
    Worker,
)
from agents.models.approvals import CommandRun
from agents.models.steps import RunningCommand
from agents.models.usage import OpenCall
from checkpoints.models import Checkpoint

AGE = timedelta(days=60)

# Each table, with the way from its rows to their task.
_TABLES = {
    Task: "pk",
    **dict.fromkeys([Step, Entry, Event, ModelCall, Plan, Approval], "task"),
    **dict.fromkeys([Check, CommandRun, AuditRecord], "task"),
    TodoItem: "plan__task",
    Checkpoint: "entry__task",
    Approval.checks.through: "approval__task",
}


# Their rows are work in flight, or only one may exist, or one for each tool.
_NOT_COPIED = (Installation, OpenCall, RunningCommand, Worker, FabricationVersion, Suspension)


@transaction.atomic
def copy_task(task, times, age=AGE):
    """Each copy has rows of its own in every table, dated `age` ago."""
    rows = {model: model.objects.filter(**{way: task.pk}) for model, way in _TABLES.items()}
    ids = {model: sorted(found.values_list("pk", flat=True)) for model, found in rows.items()}
    _copy_together(ids, times, age)


def copy_other_rows(times):
    """Copies the last row of each table that `copy_task` leaves. Returns those that refused."""
    ours = (model for model in apps.get_models() if model._meta.app_label in ("agents", "research"))
    tables = [User, *(model for model in ours if model not in (*_TABLES, *_NOT_COPIED))]
    last = [model._base_manager.order_by("pk").last() for model in tables if not model._meta.proxy]
    refused = []
    for row in filter(None, last):
        try:
            with transaction.atomic():
                _copy_together(_family_of(row), times, timedelta(days=1), varies=True)
        except DatabaseError:
            refused.append(row._meta.db_table)
    return refused


def _family_of(row):
    """The row, and those that its copies cannot share with it."""
    family = {type(row): [row.pk]}
    for fields in _unique_sets(type(row)):
        others = [getattr(row, field.name) for field in fields]
        if all(field.is_relation for field in fields) and any(others):
            family |= _family_of(next(filter(None, others)))
    return family


def _unique_sets(model):
    meta = model._meta
    constraints = [each.fields for each in meta.constraints if getattr(each, "fields", None)]
    alone = [[each.name] for each in meta.concrete_fields if each.unique and not each.auto_created]
    return [list(map(meta.get_field, n)) for n in (*alone, *constraints, *meta.unique_together)]


def _copy_together(ids, times, age, *, varies=False):
    """Copies refer to each other as their originals do. `varies` makes unique values differ."""
    shifts = {
        model: _shift(model, found)
        for model, found in ids.items()
        if found and model._meta.auto_field
    }
    then = connection.ops.adapt_datetimefield_value(timezone.now() - age)
    for model in filter(ids.get, ids):
        changed = {}
        unique = {field for fields in _unique_sets(model) for field in fields} if varies else ()
        for field in model._meta.concrete_fields:
            column, target = _quoted(field), field.related_model or (field.primary_key and model)
            if target in shifts:
                changed[field.name] = f"{column} + {shifts[target]}"
            elif isinstance(field, models.DateTimeField):
                changed[field.name] = f"CASE WHEN {column} IS NULL THEN {column} ELSE '{then}' END"
            elif field in unique and not field.is_relation:
                changed[field.name] = _varied(field, model._base_manager.count())
        _insert_copies(model, ids[model], times, changed)


def _varied(field, start):
    column, number = _quoted(field), f"(n + {start + 1_000_000})"
    if isinstance(field, models.IntegerField):
        return f"{column} + {number}"
    if isinstance(field, models.UUIDField):
        return f"CAST('{'0' * 25}' || {number} AS {field.db_type(connection)})"
    return f"CASE WHEN {column} = '' THEN '' ELSE {column} || '_' || {number} END"


@transaction.atomic
def lengthen_timeline(task, events):
    """Repeats what happened within its phases, until the task has about that many events."""
    task.refresh_from_db()
    ids = list(task.events.exclude(kind=Event.Kind.PHASE).values_list("pk", flat=True))
    times = max(1, round((events - task.last_seq) / len(ids)))
    seq = f"{task.last_seq} + ROW_NUMBER() OVER (ORDER BY n, id)"
    _insert_copies(Event, ids, times, {"id": f"id + {_shift(Event, ids)}", "seq": seq})
    task.last_seq += times * len(ids)
    task.save(update_fields=["last_seq"])


def _shift(model, ids):
    """What takes these ids to free ones, in copy number `n`."""
    free = model.objects.aggregate(last=models.Max("pk"))["last"] + 1
    return f"{free - ids[0]} + n * {ids[-1] - ids[0] + 1}"


def _insert_copies(model, ids, times, changed):
    fields, table = model._meta.concrete_fields, model._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(map(_quoted, fields))}) "
            "WITH RECURSIVE copies(n) AS "
            f"(SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {times}) "
            f"SELECT {', '.join(changed.get(field.name, _quoted(field)) for field in fields)} "
            f"FROM copies CROSS JOIN {table} "
            f"WHERE {_quoted(model._meta.pk)} IN ({', '.join(map(repr, ids))})"
        )
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)


def _quoted(field):
    return connection.ops.quote_name(field.column)
