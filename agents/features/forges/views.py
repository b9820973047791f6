from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.features.forges.actions.pull_requests import open_pull_request
from agents.web.refused import form_target, person


@form_target
def open_for_task(request: HttpRequest, task_id: int) -> HttpResponse:
    open_pull_request(person(request), task_id)
    return redirect("task", task_id)
