"""Every route, with who may use it. The people and the rows are those of tests/support/world.py."""

from dataclasses import dataclass, field

from tests.support.world import MARK, PASSWORD

ADMIN = frozenset({"admin"})
MAINTAINER = ADMIN | {"maintainer"}
SUBMITTER = MAINTAINER | {"submitter"}
DEVELOPER = SUBMITTER | {"developer"}
VIEWER = DEVELOPER | {"viewer"}
SIGNED_IN = VIEWER | {"neighbour", "outsider"}
ANYONE = SIGNED_IN | {"anonymous"}
STAFF = MAINTAINER | {"neighbour"}
AUTHOR = frozenset({"submitter"})  # Of the draft and of the token.
NOBODY = frozenset()


@dataclass(frozen=True)
class Row:
    name: str  # The route's, or its pattern if it has none.
    method: str
    arguments: str  # Kinds of row, or else words that stand for themselves.
    allowed: frozenset
    data: dict = field(default_factory=dict)  # The query or the body. "{task}" is that row's id.
    answers: int | None = None  # Where those who are allowed get no success either.


TEXT = {"text": "Use floats."}
NEW_TASK = {"task": "Add x", "repo": MARK}
AT_CHECKPOINT = {"checkpoint": "{checkpoint}"}
COMMENT = {"path": "subtract.py", "side": "new", "line": 1, **TEXT}
NEW_PASSWORD = {"current_password": PASSWORD, "new_password": f"{PASSWORD}!"}
STALE, EDIT, PATCH = {"tree": "0"}, {"path": "subtract.py", **TEXT}, {"patch": "x"}
FIX = {"findings": ["{finding}"]}
APPROVE = {"decision": "approve"}

API = [
    Row("api:task", "POST", "", DEVELOPER, NEW_TASK),
    Row("api:status", "GET", "", VIEWER, {"task": "{task}"}),
    Row("api:logs", "GET", "", VIEWER, {"task": "{task}"}),
    Row("api:approve", "POST", "", SUBMITTER, {"approved": True, "approval_id": "{approval}"}),
    Row("api:api-root", "GET", "", SIGNED_IN),
    Row("api:schema", "GET", "", SIGNED_IN),
    *(
        Row("api:no-such-route", method, "", SIGNED_IN, answers=404)
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
    ),
    Row("api:task-list", "GET", "", SIGNED_IN),
    Row("api:task-list", "POST", "", DEVELOPER, NEW_TASK),
    Row("api:task-demo", "POST", "", DEVELOPER),
    *(
        Row(f"api:task-{part}", "GET", "task", VIEWER)
        for part in ("detail", "events", "plans", "todo", "lessons", "checkpoints", "activity")
    ),
    Row("api:task-attachments", "GET", "task", VIEWER),
    Row("api:task-attachment", "GET", "task attachment", VIEWER),
    Row("api:task-checkpoint", "GET", "task checkpoint", VIEWER),
    Row("api:task-compare", "GET", "fork", VIEWER),
    Row("api:task-stop", "POST", "task", SUBMITTER),
    Row("api:task-update-from-base", "POST", "updating", SUBMITTER),
    Row("api:task-fix", "POST", "review", DEVELOPER, FIX),
    Row("api:task-resume", "POST", "asking", SUBMITTER),
    Row("api:task-message", "POST", "task", SUBMITTER, TEXT),
    Row("api:task-approve", "POST", "task", SUBMITTER, {"trees": ["1"]}, answers=409),
    Row("api:task-rewind", "POST", "task", SUBMITTER, AT_CHECKPOINT),
    Row("api:task-restore", "POST", "task", SUBMITTER, AT_CHECKPOINT),
    Row("api:task-fork", "POST", "task", DEVELOPER, AT_CHECKPOINT),
    Row("api:task-verify", "PUT", "task 0", SUBMITTER, {"verify": "true"}),
    Row("api:approval-list", "GET", "", SIGNED_IN),
    *(
        Row(f"api:approval-{part}", "GET", "approval", VIEWER)
        for part in ("detail", "diff", "comments", "rework")
    ),
    Row("api:approval-decide", "POST", "approval", SUBMITTER, {"approved": True}),
    Row("api:approval-file", "GET", "approval", SUBMITTER, {"path": "a.py"}, answers=409),
    Row("api:approval-edit", "POST", "approval", SUBMITTER, STALE | EDIT, answers=409),
    Row("api:approval-apply-patch", "POST", "approval", SUBMITTER, STALE | PATCH, answers=409),
    Row("api:approval-plan", "POST", "plan_approval", SUBMITTER, {"items": [{"description": "x"}]}),
    Row("api:approval-comments", "POST", "approval", SUBMITTER, COMMENT),
    Row("api:approval-comment", "PUT", "approval draft", AUTHOR, TEXT),
    Row("api:approval-comment", "DELETE", "approval draft", AUTHOR),
    Row("api:repository-list", "GET", "", SIGNED_IN),
    Row("api:repository-list", "POST", "", ADMIN, {"path": "{folder}"}),
    Row("api:repository-detail", "GET", "repository", VIEWER),
    Row("api:repository-detail", "PATCH", "repository", MAINTAINER, {"push": False}),
    Row("api:repository-detail", "DELETE", "unused", ADMIN),
    Row("api:repository-lessons", "GET", "repository", VIEWER),
    Row("api:membership-list", "GET", "", SIGNED_IN),
    Row(
        *("api:membership-list", "POST", "", MAINTAINER),
        {"user": "member", "repository": "{repository}", "role": "viewer"},
    ),
    Row(
        *("api:membership-list", "POST", "", ADMIN),
        {"user": "member", "repository": None, "role": "viewer"},
    ),
    Row("api:membership-detail", "GET", "membership", MAINTAINER),
    Row("api:membership-detail", "PATCH", "membership", MAINTAINER, {"role": "viewer"}),
    Row("api:membership-detail", "DELETE", "membership", MAINTAINER),
    Row("api:memory-list", "GET", "", SIGNED_IN),
    Row("api:memory-list", "POST", "", MAINTAINER, {"repository": "{repository}", **TEXT}),
    Row("api:memory-detail", "GET", "memory", VIEWER),
    Row("api:memory-detail", "PATCH", "memory", MAINTAINER, TEXT),
    Row("api:memory-accept", "POST", "memory", MAINTAINER),
    Row("api:memory-reject", "POST", "memory", MAINTAINER),
    Row("api:usage-list", "GET", "", SIGNED_IN),
    Row("api:usage-totals", "GET", "", SIGNED_IN),
    Row("api:usage-detail", "GET", "call", VIEWER),
    Row("api:audit-list", "GET", "", SIGNED_IN),
    Row("api:audit-detail", "GET", "record", VIEWER),
    Row("api:settings", "GET", "", ADMIN),
    Row("api:settings", "PATCH", "", ADMIN, {"model": "gpt-4o"}),
    Row("api:model-profile-list", "GET", "", ADMIN),
    Row("api:model-profile-list", "POST", "", ADMIN, {"name": "gpt-4o"}),
    *(Row("api:model-profile-detail", m, "profile", ADMIN) for m in ("GET", "PATCH", "DELETE")),
    Row("api:account", "GET", "", SIGNED_IN),
    Row("api:account", "PATCH", "", SIGNED_IN, {"first_name": "A"}),
    Row("api:account-password", "POST", "", SIGNED_IN, NEW_PASSWORD),
    Row("api:token-list", "GET", "", SIGNED_IN),
    Row("api:token-list", "POST", "", SIGNED_IN, {"name": "CI"}),
    Row("api:token-revoke", "POST", "token", AUTHOR | ADMIN),
    Row("api:invitation-list", "GET", "", SIGNED_IN),
    Row("api:invitation-list", "POST", "", ADMIN, {"role": "viewer"}),
    Row(
        *("api:invitation-list", "POST", "", MAINTAINER),
        {"role": "viewer", "repository": "{repository}"},
    ),
    Row("api:invitation-revoke", "POST", "invitation", MAINTAINER),
    Row("api:user-list", "GET", "", SIGNED_IN),
    Row("api:user-detail", "GET", "user", ADMIN),
    Row("api:user-detail", "PATCH", "user", ADMIN, {"role": "admin"}),
    Row("api:user-reset-link", "POST", "user", ADMIN),
    Row("api:user-disconnect-sso", "POST", "user", ADMIN),
    Row("api:insights", "GET", "", SIGNED_IN),
    Row("api:inbox", "GET", "", SIGNED_IN),
    Row("api:channel-list", "GET", "", SIGNED_IN),
    Row("api:channel-list", "POST", "", SIGNED_IN, {"email": True}),
    Row(
        *("api:channel-list", "POST", "", MAINTAINER),
        {"url": "https://hooks.invalid/", "repository": "{repository}"},
    ),
    *(Row("api:channel-detail", m, "channel", MAINTAINER) for m in ("GET", "PATCH", "DELETE")),
    Row("api:channel-test", "POST", "channel", MAINTAINER),
]

PAGES = [
    Row("attachment", "GET", "task attachment", VIEWER),
    *(Row(name, "GET", "", ANYONE) for name in ("healthz", "login", "forgotten_password")),
    *(
        Row(name, "GET", "wrong-code", ANYONE, answers=404)
        for name in ("first_admin", "join", "reset_password")
    ),
    *(Row(name, "GET", "", ANYONE, answers=404) for name in ("sso", "sso_callback")),
    *(
        Row(name, "GET", "", SIGNED_IN)
        for name in ("home", "task_list_live", "insights", "notifications", "api:docs")
    ),
    *(Row(name, "GET", "", SIGNED_IN) for name in ("account", "change_password", "tokens")),
    *(Row(name, "GET", "", SIGNED_IN) for name in ("usage", "audit_trail")),
    Row("logout", "POST", "", SIGNED_IN),
    Row("revoke_token", "POST", "token", AUTHOR | ADMIN),
    Row("people", "GET", "", STAFF),
    Row("reset_link", "POST", "user", ADMIN),
    Row("revoke_invitation", "POST", "invitation", MAINTAINER),
    Row("turn_on_email", "POST", "", SIGNED_IN),
    Row("change_channel", "POST", "channel", MAINTAINER, {"needs": "failure"}),
    Row("test_channel", "POST", "channel", MAINTAINER),
    Row("remove_channel", "POST", "channel", MAINTAINER),
    Row("settings", "GET", "", ADMIN),
    Row("settings", "POST", "", ADMIN, {"model": "gpt-4o"}),
    Row("provider_hints", "GET", "", ADMIN),
    Row("forget_provider_setting", "POST", "", ADMIN, {"name": "OPENAI_API_KEY"}),
    Row("sandbox_consent", "POST", "", ADMIN, {"allowed": "yes"}),
    Row("demo", "POST", "", DEVELOPER),
    Row("submit", "POST", "", DEVELOPER, {"text": "Add x", "repo": MARK}),
    Row("base_options", "GET", "", SIGNED_IN),
    *(
        Row(name, "GET", "task", VIEWER)
        for name in ("task", "task_live", "task_timeline", "todo_file", "lessons_file")
    ),
    Row("checkpoints", "GET", "task", VIEWER),
    Row("compare", "GET", "fork", VIEWER),
    Row("stop", "POST", "task", SUBMITTER),
    Row("fix", "POST", "review", DEVELOPER, FIX),
    Row("update_from_base", "POST", "updating", SUBMITTER),
    Row("resume", "POST", "asking", SUBMITTER),
    Row("answer", "POST", "asking", SUBMITTER, TEXT | {"question": "{key}"}),
    Row("message", "POST", "task", SUBMITTER, TEXT),
    Row("verify_command", "GET", "task 0", SUBMITTER),
    Row("verify_command", "POST", "task 0", SUBMITTER, {"verify": "true"}),
    Row("restore", "POST", "task checkpoint", SUBMITTER),
    Row("rewind", "POST", "task checkpoint", SUBMITTER),
    Row("fork", "POST", "task checkpoint", DEVELOPER),
    Row("approval", "GET", "approval", VIEWER),
    Row("approval_files", "GET", "approval", VIEWER),
    Row("approval_marks", "GET", "approval", VIEWER),
    Row("decide", "POST", "approval", SUBMITTER, APPROVE),
    Row("edit_change", "GET", "approval", VIEWER),
    Row("edit_change", "POST", "approval", SUBMITTER, STALE | EDIT, answers=409),
    Row("new_comment", "POST", "approval", SUBMITTER, COMMENT),
    Row("change_comment", "POST", "approval draft", AUTHOR, TEXT),
    Row("plan_editor", "GET", "plan_approval", SUBMITTER),
]


def model_pages(name, kind, reads=MAINTAINER, adds=NOBODY, changes=NOBODY, deletes=NOBODY):
    """The pages that the admin has for each model. An empty form shows who may send one."""
    return [
        Row(f"admin:{name}_changelist", "GET", "", STAFF if reads == MAINTAINER else reads),
        Row(f"admin:{name}_change", "GET", kind, reads),
        Row(f"admin:{name}_history", "GET", kind, reads),
        Row(f"admin:{name}_add", "POST", "", adds),
        Row(f"admin:{name}_change", "POST", kind, changes),
        Row(f"admin:{name}_delete", "POST", kind, deletes, {"post": "yes"}),
    ]


ADMIN_PAGES = [
    Row("admin/login/", "GET", "", ANYONE),
    Row("admin/logout/", "POST", "", SIGNED_IN),
    Row("admin/password_change/", "GET", "", SIGNED_IN),
    Row("admin:login", "GET", "", ANYONE),
    Row("admin:logout", "POST", "", SIGNED_IN),
    Row("admin:password_change", "GET", "", SIGNED_IN),
    *(Row(f"admin:{n}", "GET", "", STAFF) for n in ("index", "password_change_done", "jsi18n")),
    Row("admin:app_list", "GET", "agents", STAFF),
    Row("admin:autocomplete", "GET", "", NOBODY),
    Row("admin:view_on_site", "GET", "task_type task", SIGNED_IN, answers=404),
    Row("admin_shortcut", "GET", "x", SIGNED_IN, answers=404),
    *model_pages("agents_task", "task"),
    *model_pages("agents_approval", "approval"),
    *model_pages("agents_commitreview", "approval"),
    *model_pages("agents_planreview", "plan_approval"),
    *model_pages("agents_question", "asking"),
    *model_pages("agents_plan", "plan"),
    *model_pages("agents_todoitem", "item", changes=MAINTAINER),
    *model_pages("checkpoints_checkpoint", "checkpoint"),
    *model_pages("agents_modelcall", "call"),
    *model_pages("agents_auditrecord", "record"),
    *model_pages("agents_delivery", "delivery"),
    *model_pages("agents_memory", "memory", adds=STAFF, changes=MAINTAINER),
    *model_pages("agents_repository", "unused", adds=ADMIN, changes=MAINTAINER, deletes=ADMIN),
    *model_pages("agents_apitoken", "token", ADMIN),
    *model_pages("agents_modelprofile", "profile", ADMIN, ADMIN, ADMIN, ADMIN),
    *model_pages("auth_user", "user", ADMIN, ADMIN, ADMIN, ADMIN),
    Row("admin:auth_user_password_change", "POST", "user", ADMIN),
    Row("admin:agents_approval_decide", "POST", "approval", MAINTAINER, APPROVE),
    Row("admin:agents_commitreview_decide", "POST", "approval", MAINTAINER, APPROVE),
    Row("admin:agents_planreview_decide", "POST", "plan_approval", MAINTAINER, APPROVE),
    Row(
        "admin:agents_question_decide", "POST", "asking", MAINTAINER, {"question": "{key}", **TEXT}
    ),
    Row("admin:agents_plan_edit", "GET", "plan_approval", MAINTAINER),
    Row("admin:agents_memory_lessons", "GET", "repository", MAINTAINER),
]

# By pattern: the address that is tried, and who is let in.
SOCKETS = {
    "^ws/?$": ("/ws?task={task}", VIEWER),
    "^ws/inbox/?$": ("/ws/inbox", SIGNED_IN),
    "": ("/elsewhere", NOBODY),
}
