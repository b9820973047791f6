from importlib import import_module
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction

from agents.accounts.actions.users import add_user
from agents.actions.control import resume_task
from agents.models import Approval, AuditRecord, Role
from tests.agents.web.pages import client_of, signed_in, words
from tests.support.repositories import commit_files, git
from tests.support.team import one_item


def verify(*arguments):
    """Whether it exits with 0, and what it says."""
    said = StringIO()
    try:
        call_command("verify", *arguments, stdout=said)
    except CommandError as error:
        return False, f"{said.getvalue()}{error}"
    return True, said.getvalue()


def test_only_the_very_commit_that_was_approved_is_verified(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    branch, repository = site.approve_all(site.submit(one_item())).branch, site.repository
    message = git(repository, "log", "-1", "--format=%B", branch)
    git(repository, "clone", "--quiet", repository, tmp_path / "clone")

    for arguments in ([branch], [f"main..{branch}", "--repo", "calc"]):
        assert verify(*arguments)[0]
    assert "approved by admin" in verify(f"origin/{branch}", "--repo", "clone")[1]

    def forged(tree=f"{branch}^{{tree}}", parent="main", message=message):
        return git(repository, "commit-tree", tree, "-p", parent, "-m", message)

    other_files = forged(tree="main^{tree}")
    git(repository, "replace", other_files, branch)
    for revision, why in {
        "main": "names no approval",
        other_files: "files differ",
        forged(parent=branch): "another parent",
        forged(message=message.replace("by: admin", "by: boss")): "message or trailers",
        forged(message=f"{message}0"): "no stored approval",
        forged(): "author or dates",
        "no-such-branch": "There is no commit",
        "main..main": "holds no commit",
    }.items():
        verified, said = verify(revision)
        assert (verified, why in said) == (False, True), said

    git(repository, "switch", "--quiet", branch)
    commit_files(repository, {"extra": ""})
    assert "1 of the 2 commits" in verify("main..HEAD")[1]
    Approval.objects.update(decider_name="boss")
    assert "no longer matches" in verify("HEAD~")[1]


def test_the_audit_trail_shows_who_decided_what_to_those_who_may_see_the_repository(site, at_gate):
    task = site.decide(at_gate, approved=False, comment="Not <b>now</b>.")
    resume_task(site.admin, task.pk)
    site.decide(task)

    trail = AuditRecord.objects.filter(task=task)
    assert [(each.username, each.action) for each in trail.reverse()] == [
        ("admin", "Rejected"),
        ("admin", "Resumed"),
        ("admin", "Approved"),
    ]
    page = f"/admin/agents/auditrecord/{trail.last().pk}/change/"
    assert "Not <b>now</b>." in words(signed_in(site.admin).get(page))
    assert signed_in(site.admin).post(page.replace("change", "delete")).status_code == 403

    maintainer = client_of(Role.MAINTAINER)
    assert "Rejected" in words(maintainer.get("/admin/agents/auditrecord/"))
    maintainer.user.memberships.create(repository=task.repository, role=Role.NONE)
    assert "Rejected" not in words(maintainer.get("/admin/agents/auditrecord/"))


def test_the_database_refuses_to_change_or_delete_the_audit_trail(db):
    with connection.cursor() as cursor:  # The tests' set-up drops this one.
        migration = import_module("agents.migrations.0002_append_only_audit_trail")
        cursor.execute(migration.STATEMENTS[connection.vendor][-1])
    add_user("someone", Role.VIEWER, None)

    for change in (AuditRecord.objects.all().delete, lambda: AuditRecord.objects.update(action="")):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            change()
