from django.urls import path

from agents.features.forges import views

urlpatterns = [
    path("settings/forges/", views.settings_page, name="forge_settings"),
    path("settings/forges/forget/", views.forget, name="forget_forge_secret"),
    path("settings/forges/check/", views.check, name="check_forge"),
    path("tasks/<int:task_id>/pull-request/", views.open_for_task, name="open_pull_request"),
]
