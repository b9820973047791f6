from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import F, QuerySet
from django.http import HttpRequest

from agents.admin.queue_filters import ByAge, ByRepository
from agents.admin.queues import QueueAdmin
from agents.flow.table import Phase
from agents.models import Task
from agents.models.queues import Question
from agents.queries.access import controlled_tasks, may_control, tasks_for
from agents.queries.status import still_waits
from agents.text.cleaning import headline
from agents.web.refused import person
from agents.web.views.tasks import answer_as_posted


@admin.register(Question)
class QuestionQueue(QueueAdmin):
    list_display = ["asks", "task", "repository", "submitter", "waiting"]
    list_filter = [ByRepository, ByAge]
    search_fields = ["question", "text"]
    ordering = ["updated", "id"]
    fields = ["question"]
    change_form_template = "admin/question.html"

    def visible(self, user: User) -> QuerySet[Task]:
        return tasks_for(user).annotate(since=F("updated"), in_repository=F("repository"))

    def listed(self, user: User) -> QuerySet[Task]:
        return self.visible(user).filter(pk__in=self.decidable(user))

    def decidable(self, user: User) -> QuerySet[Task]:
        return controlled_tasks(user).filter(phase=Phase.WAITING_FOR_INPUT)

    def decide(self, request: HttpRequest, pk: int) -> str:
        task = answer_as_posted(request, pk)
        return still_waits(task) if task.is_waiting else f"Answered task #{pk}."

    def page_context(self, request: HttpRequest, record: Task) -> dict[str, Any]:
        return self.item_context(request, record.pk, record) | {
            "may_control": may_control(person(request), record),
        }

    @admin.display(description="question")
    def asks(self, task: Task) -> str:
        return headline(task.question)

    @admin.display(ordering="id")
    def task(self, task: Task) -> str:
        return str(task)
