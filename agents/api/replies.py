"""Serializers that describe non-model replies in the schema. A test checks them."""

from django.utils.module_loading import import_string
from rest_framework import serializers

from agents import hooks
from agents.flow.table import ROUTE_CHOICES, Intent, Phase
from agents.models import Approval, Event, Finding, TodoItem
from agents.models.verdicts import REVIEW_VERDICTS


def _phase() -> serializers.ChoiceField:
    return serializers.ChoiceField([phase.value for phase in Phase])


def roles_left_out() -> serializers.ListField:
    told = "The roles that the quick route went without."
    return serializers.ListField(child=serializers.CharField(), help_text=told)


def _intent() -> serializers.ChoiceField:
    return serializers.ChoiceField([intent.value for intent in Intent], allow_null=True)


def _text_or_null() -> serializers.CharField:
    return serializers.CharField(allow_null=True)


class Submitted(serializers.Serializer):
    task_id = serializers.IntegerField(allow_null=True)
    intent = _intent()
    answer = _text_or_null()
    base = serializers.CharField(required=False, help_text="Left out for the default branch.")


class TaskState(serializers.Serializer):
    task_id = serializers.IntegerField()
    phase = _phase()


class Heard(TaskState):
    detail = serializers.CharField(
        required=False, help_text="Says so if the task still waits for an answer."
    )


class _Labelled(serializers.Serializer):
    id: serializers.Field = serializers.IntegerField()

    def get_fields(self) -> dict[str, serializers.Field]:
        # A class attribute would hide DRF's own.
        return super().get_fields() | {"label": serializers.CharField()}


class Choice(_Labelled):
    id = serializers.CharField()


class Decided(serializers.Serializer):
    task_id = serializers.IntegerField(allow_null=True, help_text="Null for a hand-written tool.")
    phase = serializers.ChoiceField([phase.value for phase in Phase], allow_null=True)
    approval_id = serializers.IntegerField()
    state = serializers.ChoiceField(Approval.State.values)


class Item(serializers.Serializer):
    description = serializers.CharField()
    acceptance = serializers.CharField()
    verify = serializers.CharField()
    status = serializers.ChoiceField(TodoItem.Status.values)
    commit = _text_or_null()


class DecidedPlan(Decided):
    todo_items = Item(many=True)


class Trigger(serializers.Serializer):
    type = serializers.CharField()
    reason = serializers.CharField()


class PendingApproval(serializers.Serializer):
    id = serializers.IntegerField()
    type = serializers.ChoiceField(Approval.Type.values)
    title = serializers.CharField()
    summary = serializers.CharField()
    files = serializers.ListField(child=serializers.CharField())
    changes = serializers.ListField(child=serializers.DictField())
    acceptance = serializers.CharField()
    effort = serializers.DictField()
    checks = serializers.ListField(child=serializers.DictField())
    left_out = roles_left_out()
    diff_preview = serializers.CharField()
    diff_truncated = serializers.BooleanField()
    triggers = Trigger(many=True)
    tree = _text_or_null()
    branch = _text_or_null()
    commit_message = _text_or_null()
    push_url = _text_or_null()
    destination = serializers.CharField()
    needs_second_person = serializers.BooleanField()
    second_person_reason = _text_or_null()

    def get_fields(self) -> dict[str, serializers.Field]:
        # A class attribute would hide DRF's own.
        return super().get_fields() | {"parent": _text_or_null(), "merged": _text_or_null()}


class WaitingChange(serializers.Serializer):
    item = serializers.IntegerField(help_text="Its index in `todo_items`. The docs come after.")
    title = serializers.CharField()
    tree = serializers.CharField()
    files = serializers.ListField(child=serializers.CharField())
    triggers = Trigger(many=True)
    left_out = roles_left_out()
    approval_id = serializers.IntegerField()
    hunk_summary = serializers.CharField(allow_blank=True)


class Totals(serializers.Serializer):
    calls = serializers.IntegerField()
    prompt_tokens = serializers.IntegerField()
    cached_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField()
    total_tokens = serializers.IntegerField()
    cost_usd = serializers.FloatField(allow_null=True, help_text="Null if any price is unknown.")


class TaskUsage(Totals):
    max_tokens = serializers.FloatField(allow_null=True)
    max_cost_usd = serializers.FloatField(allow_null=True)
    by_role = serializers.DictField(child=Totals())
    by_purpose = serializers.DictField(child=Totals(), help_text="Reviews stand apart here.")


class GroupedTotals(Totals):
    by_user = serializers.DictField(child=Totals())
    by_role = serializers.DictField(child=Totals())
    by_model = serializers.DictField(child=Totals())


class Result(serializers.Serializer):
    repository = serializers.CharField(help_text="A URL, or a folder on the server.")
    where = serializers.CharField(help_text="Where to run `command`, in words.")
    command = serializers.CharField(help_text="The git command that gets the branch.")


class BaseBranch(serializers.Serializer):
    name = serializers.CharField()
    behind = serializers.IntegerField(help_text="How many of its commits the task's branch lacks.")
    conflicts = serializers.BooleanField()
    conflicting_files = serializers.ListField(child=serializers.CharField())
    updating = serializers.BooleanField(help_text="An update from it is under way.")


class ReviewFinding(serializers.ModelSerializer):
    class Meta:
        model = Finding
        fields = ["id", "path", "side", "line", "severity", "text", "code"]


class BranchReview(serializers.Serializer):
    of = serializers.CharField(allow_null=True, help_text="The branch or pull request.")
    commit = _text_or_null()
    base = _text_or_null()
    verdict = serializers.CharField(allow_null=True, help_text=f"{', '.join(REVIEW_VERDICTS)}.")
    passed = serializers.BooleanField(allow_null=True, help_text="True for `passed` alone.")
    approval_id = serializers.IntegerField(allow_null=True, help_text="It has the diff.")
    comments = _text_or_null()
    checks = serializers.ListField(child=serializers.DictField())
    triggers = Trigger(many=True)
    findings = ReviewFinding(many=True)


class Status(TaskState):
    task = serializers.CharField()
    repo = serializers.CharField()
    repo_description = _text_or_null()
    intent = _intent()
    route = serializers.ChoiceField(ROUTE_CHOICES, help_text="`full` after a hand-over.")
    phase_label = serializers.CharField()
    branch = _text_or_null()
    started_from = serializers.CharField(allow_null=True, help_text="The base that was named.")
    follow_up_of = serializers.IntegerField(allow_null=True, help_text="Its thread's first task.")
    thread = serializers.ListField(child=serializers.IntegerField(), help_text="Oldest first.")
    result = Result(allow_null=True)
    base = BaseBranch(allow_null=True)
    review = BranchReview(allow_null=True, help_text="Its results come when the task is complete.")
    needs_human_approval = serializers.BooleanField()
    pending_approval = PendingApproval(allow_null=True)
    stack = WaitingChange(many=True, help_text="The changes that await a person, lowest first.")
    todo_items = Item(many=True)
    current_item_index = serializers.IntegerField()
    question = _text_or_null()
    question_key = _text_or_null()
    choices = Choice(many=True, allow_null=True)
    answer = _text_or_null()
    error = _text_or_null()
    usage = TaskUsage()
    demo = serializers.BooleanField()

    def get_fields(self) -> dict[str, serializers.Field]:
        added = {f.name: import_string(f.serializer)(allow_null=True) for f in hooks.status_fields}
        return super().get_fields() | added


class TaskDetail(Status):
    id = serializers.IntegerField()
    repository = serializers.IntegerField()
    submitter = serializers.CharField()
    forked_from = serializers.IntegerField(allow_null=True)
    created = serializers.DateTimeField()
    updated = serializers.DateTimeField()


class LogLine(serializers.ModelSerializer):
    class Meta:
        model = Event
        fields = ["seq", "time", "level", "kind", "actor", "message"]


class Logs(serializers.Serializer):
    task_id = serializers.IntegerField()
    logs = LogLine(many=True)
    more = serializers.BooleanField()


class CheckpointRow(_Labelled):
    tree = serializers.CharField()
    created = serializers.DateTimeField()
    current = serializers.BooleanField(help_text="False if a rewind left it behind.")


class Checkpoints(serializers.Serializer):
    results = CheckpointRow(many=True)


class CheckpointDetail(_Labelled):
    against = serializers.IntegerField(allow_null=True)
    diff = serializers.CharField()
    role = _text_or_null()
    messages = serializers.ListField(child=serializers.DictField())


class Side(serializers.Serializer):
    task_id = serializers.IntegerField()
    models = serializers.ListField(child=serializers.CharField())
    agents = serializers.ListField(child=serializers.CharField(), help_text="Those of its coders.")
    diff = serializers.CharField(help_text="From where the two parted to its present files.")
    problem = serializers.CharField(help_text="Why there is no diff, or empty.")


class Comparison(serializers.Serializer):
    original = Side()
    fork = Side()
