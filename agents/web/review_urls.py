from django.urls import path

from agents.web.views import approvals, plans

urlpatterns = [
    path("approvals/<int:approval_id>/", approvals.approval_page, name="approval"),
    path("approvals/<int:approval_id>/decide/", approvals.decide, name="decide"),
    path("approvals/<int:approval_id>/files/", approvals.files, name="approval_files"),
    path("approvals/<int:approval_id>/comments/", approvals.new_comment, name="new_comment"),
    path(
        "approvals/<int:approval_id>/comments/<int:comment_id>/",
        approvals.change_comment,
        name="change_comment",
    ),
    path("approvals/<int:approval_id>/plan/", plans.plan_editor, name="plan_editor"),
]
