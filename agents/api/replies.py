"""Serializers that describe non-model replies in the schema. A test checks them."""

from django.utils.module_loading import import_string
from rest_framework import serializers as s

from agents import hooks
from agents.flow.table import Intent, Phase
from agents.models import Approval, Event, TodoItem


def _phase() -> s.ChoiceField:
    return s.ChoiceField([phase.value for phase in Phase])


def _intent() -> s.ChoiceField:
    return s.ChoiceField([intent.value for intent in Intent], allow_null=True)


def _text_or_null() -> s.CharField:
    return s.CharField(allow_null=True)


class Submitted(s.Serializer):
    task_id = s.IntegerField(allow_null=True)
    intent = _intent()
    answer = _text_or_null()


class TaskState(s.Serializer):
    task_id = s.IntegerField()
    phase = _phase()


class Heard(TaskState):
    detail = s.CharField(required=False, help_text="Says so if the task still waits for an answer.")


class _Labelled(s.Serializer):
    id: s.Field = s.IntegerField()

    def get_fields(self) -> dict[str, s.Field]:
        # A class attribute would hide DRF's own.
        return super().get_fields() | {"label": s.CharField()}


class Choice(_Labelled):
    id = s.CharField()


class Decided(s.Serializer):
    task_id = s.IntegerField(allow_null=True, help_text="Null for a hand-written tool.")
    phase = s.ChoiceField([phase.value for phase in Phase], allow_null=True)
    approval_id = s.IntegerField()
    state = s.ChoiceField(Approval.State.values)


class Item(s.Serializer):
    description = s.CharField()
    acceptance = s.CharField()
    verify = s.CharField()
    status = s.ChoiceField(TodoItem.Status.values)
    commit = _text_or_null()


class DecidedPlan(Decided):
    todo_items = Item(many=True)


class Trigger(s.Serializer):
    type = s.CharField()
    reason = s.CharField()


class PendingApproval(s.Serializer):
    id = s.IntegerField()
    type = s.ChoiceField(Approval.Type.values)
    title = s.CharField()
    summary = s.CharField()
    files = s.ListField(child=s.CharField())
    changes = s.ListField(child=s.DictField())
    acceptance = s.CharField()
    effort = s.DictField()
    checks = s.ListField(child=s.DictField())
    diff_preview = s.CharField()
    diff_truncated = s.BooleanField()
    triggers = Trigger(many=True)
    tree = _text_or_null()
    branch = _text_or_null()
    commit_message = _text_or_null()
    push_url = _text_or_null()
    destination = s.CharField()
    needs_second_person = s.BooleanField()
    second_person_reason = _text_or_null()

    def get_fields(self) -> dict[str, s.Field]:
        # A class attribute would hide DRF's own.
        return super().get_fields() | {"parent": _text_or_null()}


class Totals(s.Serializer):
    calls = s.IntegerField()
    prompt_tokens = s.IntegerField()
    cached_tokens = s.IntegerField()
    completion_tokens = s.IntegerField()
    total_tokens = s.IntegerField()
    cost_usd = s.FloatField(allow_null=True, help_text="Null if any price is unknown.")


class TaskUsage(Totals):
    max_tokens = s.FloatField(allow_null=True)
    max_cost_usd = s.FloatField(allow_null=True)
    by_role = s.DictField(child=Totals())


class GroupedTotals(Totals):
    by_user = s.DictField(child=Totals())
    by_role = s.DictField(child=Totals())
    by_model = s.DictField(child=Totals())


class Status(TaskState):
    task = s.CharField()
    repo = s.CharField()
    repo_description = _text_or_null()
    intent = _intent()
    phase_label = s.CharField()
    branch = _text_or_null()
    needs_human_approval = s.BooleanField()
    pending_approval = PendingApproval(allow_null=True)
    todo_items = Item(many=True)
    current_item_index = s.IntegerField()
    question = _text_or_null()
    question_key = _text_or_null()
    choices = Choice(many=True, allow_null=True)
    answer = _text_or_null()
    error = _text_or_null()
    usage = TaskUsage()
    demo = s.BooleanField()

    def get_fields(self) -> dict[str, s.Field]:
        added = {f.name: import_string(f.serializer)(allow_null=True) for f in hooks.status_fields}
        return super().get_fields() | added


class TaskDetail(Status):
    id = s.IntegerField()
    repository = s.IntegerField()
    submitter = s.CharField()
    forked_from = s.IntegerField(allow_null=True)
    created = s.DateTimeField()
    updated = s.DateTimeField()


class LogLine(s.ModelSerializer):
    class Meta:
        model = Event
        fields = ["seq", "time", "level", "kind", "actor", "message"]


class Logs(s.Serializer):
    task_id = s.IntegerField()
    logs = LogLine(many=True)
    more = s.BooleanField()


class CheckpointRow(_Labelled):
    tree = s.CharField()
    created = s.DateTimeField()
    current = s.BooleanField(help_text="False if a rewind left it behind.")


class Checkpoints(s.Serializer):
    results = CheckpointRow(many=True)


class CheckpointDetail(_Labelled):
    against = s.IntegerField(allow_null=True)
    diff = s.CharField()
    role = _text_or_null()
    messages = s.ListField(child=s.DictField())


class Side(s.Serializer):
    task_id = s.IntegerField()
    models = s.ListField(child=s.CharField())
    diff = s.CharField(help_text="From where the two parted to its present files.")
    problem = s.CharField(help_text="Why there is no diff, or empty.")


class Comparison(s.Serializer):
    original = Side()
    fork = Side()
