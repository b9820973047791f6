"""With COMMIT_SIGNING_KEY, approved commits are signed, and nothing else is."""

import base64
import os
import subprocess
from dataclasses import replace

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.bases import update_from_base
from agents.actions.control import resume_task
from agents.adapters.sandbox import Profile
from agents.adapters.sandbox.sandbox import open_sandbox
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.signing import load_signer
from agents.adapters.workspace.target import Target
from agents.faults import Fault
from agents.flow.policy import ORDINARY
from agents.management.commands import doctor
from agents.models import Approval, Repository
from agents.queries.configuration import hidden_from_sandboxes, sandbox_limits
from agents.queries.verification import verify_revision
from tests.support.repositories import add_origin, commit_files, feature_branches, git
from tests.support.server import sandbox_setting
from tests.support.team import two_items

pytestmark = pytest.mark.slow

ADDRESS = "daedalus@example.org"
# As a forge does: each new commit needs a signature by the key of its committer's address.
REQUIRE_SIGNATURES = """#!/bin/sh
while read old new ref; do
    for commit in $(git rev-list "$new" --not --all); do
        git verify-commit "$commit" || exit 1
        set -- $(git log -1 --format="%GS %ce" "$commit")
        [ "$1" = "$2" ] || exit 1
    done
done
"""


def make_key(path, kind="ed25519", passphrase="", comment=ADDRESS):
    options = ["-q", "-t", kind, "-N", passphrase, "-C", comment, "-f", path]
    subprocess.run(["ssh-keygen", *options], check=True)
    return path


def trust(repository, key):
    """Give the repository the public key, and nothing else."""
    signers = key.with_suffix(".allowed")
    signers.write_text(f"{ADDRESS} {key.with_suffix('.pub').read_text()}")
    git(repository, "config", "gpg.ssh.allowedSignersFile", signers)


def verifies(repository, commit):
    command = ["git", "-C", repository, "verify-commit", commit]
    return subprocess.run(command, capture_output=True).returncode == 0


def signed_in_clone(task):
    clone = PrivateClone(task.repository.store_directory)
    objects = clone.text("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    commits = [line.split()[0] for line in objects if " commit " in line]
    return {each for each in commits if "\ngpgsig " in clone.text("cat-file", "commit", each)}


def approve(site, task):
    approval = site.gate(task)
    decide_approval(site.admin, approval.pk, approved=True)
    return approval


def test_a_branch_that_requires_signatures_takes_a_stack_and_a_merge(site, tmp_path):
    key, origin = make_key(tmp_path / "it's a key"), add_origin(site.repository)
    site.environment |= {"COMMIT_SIGNING_KEY": str(key), "TEST_COMMAND": "true"}
    trust(origin, key)
    hook = origin / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(REQUIRE_SIGNATURES)
    hook.chmod(0o755)

    task = site.start(two_items())
    assert len(task.cursor.below) == 2 and signed_in_clone(task) == set()
    task = site.approve_all(task)
    commit_files(site.repository, {"NEWS": "It subtracts.\n"})
    unsigned = subprocess.run(
        ["git", "-C", site.repository, "push", "origin", "main"], capture_output=True
    )
    assert b"pre-receive hook declined" in unsigned.stderr
    git(origin, "fetch", "--quiet", site.repository, "main:main")
    assert site.approve_all(update_from_base(site.admin, task.pk)).is_ready_for_pr

    commits = git(origin, "rev-list", f"main..{task.branch}").split()
    assert len(commits) == 3 and all(verifies(origin, commit) for commit in commits)
    assert signed_in_clone(task) == set(commits) and not verifies(origin, "main")
    _, verdicts = verify_revision(f"main..{task.branch}", str(origin))
    assert [each.objections for each in verdicts] == [[], [], []]


@pytest.mark.parametrize(
    ("before", "has_landed", "after"),
    [
        ("ecdsa", False, "ecdsa"),  # Its signatures are random.
        ("ecdsa", False, None),
        ("ecdsa", True, "ed25519"),
        (None, True, "ed25519"),
    ],
)
def test_a_retry_on_another_host_gives_the_same_commit(
    site, at_gate, settings, tmp_path, monkeypatch, before, has_landed, after
):
    keys = {kind: str(make_key(tmp_path / kind, kind)) for kind in {before, after} - {None}}
    site.environment["COMMIT_SIGNING_KEY"] = keys.get(before, "")
    land, made = Target.land, []

    def crash(target, source, commit, *arguments, **options):
        made.append(commit)
        if has_landed:
            land(target, source, commit, *arguments, **options)
        raise Fault("The worker died.")

    approval = approve(site, at_gate)
    with monkeypatch.context() as patch:
        patch.setattr(Target, "land", crash)
        assert site.work(at_gate).phase == "failed"
    site.environment["COMMIT_SIGNING_KEY"] = keys.get(after, "")
    settings.DAEDALUS_WORKSPACE_DIR = tmp_path / "another host"
    site.work(resume_task(site.admin, at_gate.pk), until="push")

    assert git(site.repository, "rev-list", f"main..{approval.branch}").split() == made
    assert [Approval.objects.get().commit] == made
    assert signed_in_clone(at_gate) == (set(made) if before else set())


def test_a_key_that_cannot_sign_stops_the_commit_until_it_is_mended(site, at_gate, tmp_path):
    key = make_key(tmp_path / "key", passphrase="a passphrase", comment="no address")
    site.environment["COMMIT_SIGNING_KEY"] = str(key)
    approval = approve(site, at_gate)

    task = site.work(at_gate)
    assert task.phase == "failed" and f"({key}) has a passphrase" in task.error
    assert feature_branches(site.repository) == []
    with pytest.raises(Fault, match="has a passphrase"):
        dict(doctor._checks())["commit signing"]()

    subprocess.run(
        ["ssh-keygen", "-q", "-p", "-P", "a passphrase", "-N", "", "-f", key], check=True
    )
    assert "set COMMIT_SIGNING_EMAIL" in dict(doctor._checks())["commit signing"]()
    site.environment["COMMIT_SIGNING_EMAIL"] = ADDRESS
    site.work(resume_task(site.admin, task.pk), until="push")
    trust(site.repository, key)
    assert verifies(site.repository, approval.branch)
    assert git(site.repository, "log", "-1", "--format=%ce", approval.branch) == ADDRESS


def test_what_no_person_approved_is_not_signed(site, at_gate, tmp_path, monkeypatch):
    site.environment["COMMIT_SIGNING_KEY"] = str(make_key(tmp_path / "key"))
    approve(site, at_gate)
    monkeypatch.setattr(Repository, "policy", replace(ORDINARY, approves_automatically=True))
    site.work(at_gate, until="push")
    assert Approval.objects.get().commit and signed_in_clone(at_gate) == set()


def test_each_unusable_key_is_explained_and_never_quoted(tmp_path):
    key = make_key(tmp_path / "key")
    text, public, cut = key.read_text(), key.with_suffix(".pub"), tmp_path / "cut"
    cut.touch(0o600)
    cut.write_text(text[:150])
    key.chmod(0o644)
    for named, problem in {
        tmp_path / "missing": r"cannot be read \(No such file",
        tmp_path: r"cannot be read \(Is a directory",
        public: "is no private SSH key",
        cut: "is damaged",
        key: "can be read by others",
        text: "holds a key",
        base64.b64encode(text.encode()).decode(): "holds a key",
    }.items():
        with pytest.raises(Fault, match=problem) as raised:
            load_signer({"COMMIT_SIGNING_KEY": str(named)})
        assert text.splitlines()[1] not in str(raised.value)


@pytest.mark.skipif(sandbox_setting() == "local", reason="Plain processes hide nothing.")
def test_a_sandbox_cannot_read_the_key_even_in_a_folder_that_it_is_shown(site, tmp_path):
    shown, workspace = tmp_path / "shown", tmp_path / "workspace"
    for folder in (shown, workspace):
        folder.mkdir()
    os.symlink(make_key(shown / "key"), tmp_path / "link")
    site.environment["COMMIT_SIGNING_KEY"] = str(tmp_path / "link")
    sandbox = open_sandbox(
        Profile("bubblewrap", sandbox_limits()),
        workspace=workspace,
        hidden=hidden_from_sandboxes(),
        read_only=[shown],
    )
    output = sandbox.run(f"cat {shown}/key.pub {shown}/key", timeout=60).output
    assert ADDRESS in output and "PRIVATE KEY" not in output
