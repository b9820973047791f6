from django.urls import path

from agents.features.forges import views

urlpatterns = [
    path("tasks/<int:task_id>/pull-request/", views.open_for_task, name="open_pull_request"),
]
