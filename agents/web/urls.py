from django.urls import URLPattern, URLResolver, include, path

from agents import hooks
from agents.web.views import (
    approvals,
    checkpoints,
    documents,
    home,
    plans,
    records,
    setup,
    sharing,
    tasks,
    workers,
)

_of_checkpoint = [
    path("restore/", checkpoints.restore, name="restore"),
    path("rewind/", checkpoints.rewind, name="rewind"),
    path("fork/", checkpoints.fork, name="fork"),
]

_of_task: list[URLPattern | URLResolver] = [
    path("", tasks.task_page, name="task"),
    path("live/", tasks.live_parts, name="task_live"),
    path("timeline/", tasks.earlier_lines, name="task_timeline"),
    path("stop/", tasks.stop, name="stop"),
    path("resume/", tasks.resume, name="resume"),
    path("answer/", tasks.answer, name="answer"),
    path("message/", tasks.message, name="message"),
    path("fix/", tasks.fix, name="fix"),
    path("update/", sharing.update, name="update_from_base"),
    path("items/<int:index>/verify/", plans.verify_command, name="verify_command"),
    path("todo.md", documents.todo_file, name="todo_file"),
    path("attachments/<slug:key>/", documents.attachment, name="attachment"),
    path("compare/", checkpoints.compare, name="compare"),
    path("checkpoints/", checkpoints.checkpoints_page, name="checkpoints"),
    path("checkpoints/<int:checkpoint_id>/", include(_of_checkpoint)),
]

_of_approval = [
    path("", approvals.approval_page, name="approval"),
    path("decide/", approvals.decide, name="decide"),
    path("files/", approvals.files, name="approval_files"),
    path("marks/", approvals.marks, name="approval_marks"),
    path("edit/", sharing.editor, name="edit_change"),
    path("comments/", approvals.new_comment, name="new_comment"),
    path("comments/<int:comment_id>/", approvals.change_comment, name="change_comment"),
    path("plan/", plans.plan_editor, name="plan_editor"),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("", include("agents.accounts.urls")),
    path("approvals/<int:approval_id>/", include(_of_approval)),
    path("settings/", setup.settings_page, name="settings"),
    path("settings/provider/", setup.provider_hints, name="provider_hints"),
    path("settings/forget/", setup.forget, name="forget_provider_setting"),
    path("settings/sandbox/", setup.sandbox_consent, name="sandbox_consent"),
    path("workers/", workers.workers_page, name="workers"),
    path("usage/", records.usage, name="usage"),
    path("audit/", records.audit_trail, name="audit_trail"),
    path("demo/", home.demo, name="demo"),
    path("tasks/live/", home.live_list, name="task_list_live"),
    path("tasks/bases/", home.base_options, name="base_options"),
    path("tasks/new/", home.submit, name="submit"),
    path("tasks/<int:task_id>/", include(_of_task)),
    *(path("", include(patterns)) for patterns in hooks.page_urls),
]
