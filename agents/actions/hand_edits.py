"""A person's own edit of a change that waits. It makes a new tree, which is checked again."""

from collections.abc import Callable

from django.contrib.auth.models import User

from agents.actions.approvals import require_open
from agents.adapters.files.problem import FileProblem
from agents.adapters.files.text import Document
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.patch_files import apply_patch
from agents.adapters.workspace.tree_files import document_in, ignored_in, with_files, with_text
from agents.engine.history.lifecycle import advance, proceed, void_approvals
from agents.engine.history.people import record_words
from agents.engine.locks import locked_task
from agents.flow.outcomes import Revisit
from agents.flow.stack import approval_ids
from agents.known_secrets import known_secrets, without_secrets
from agents.models import Approval, Task
from agents.queries.objections import objections_to_tree
from agents.queries.reviews import get_approval
from agents.queries.second_person import EDITED_BY_HAND
from agents.refusals import Conflict, Refusal
from agents.text.cleaning import listing, storable

LARGEST_EDIT_BYTES = 1_000_000
_SUBMODULE = "160000"


def editable_text(user: User, approval_id: int, path: str) -> str:
    """A file of the change's tree, as the editor shows it."""
    return _document(_open_change(user, approval_id), path).text


def edit_file(user: User, approval_id: int, *, tree: str, path: str, text: str) -> Approval:
    """Replace one file's text. `tree` is the one that the person saw."""
    approval = _open_change(user, approval_id, tree)
    _require_small("text", len(text.encode(errors="replace")))
    if storable(text) != text:
        raise Refusal("The text holds a NUL or a broken character: remove it.")
    document = _document(approval, path)
    return _change(
        user, approval, lambda clone: with_files(clone, tree, {path: with_text(document, text)})
    )


def upload_patch(user: User, approval_id: int, *, tree: str, patch: bytes) -> Approval:
    """Apply a patch on top of the change. `tree` is the one that the person saw."""
    approval = _open_change(user, approval_id, tree)
    _require_small("patch", len(patch))
    return _change(user, approval, lambda clone: apply_patch(clone, tree, patch))


def _open_change(user: User, approval_id: int, tree: str | None = None) -> Approval:
    approval = get_approval(user, approval_id)
    require_open(user, approval, approving=False)
    if approval.type != Approval.Type.COMMIT:
        raise Refusal(f"Approval {approval.pk} makes no commit, so it has no files to edit.")
    if tree not in (None, approval.tree):
        raise Conflict(
            f"That is not the tree of approval {approval.pk}, so nothing was changed: "
            "look at the change again."
        )
    try:
        PrivateClone(approval.repository.store_directory).tree_of(approval.tree)
    except GitFailed:
        raise Conflict("The change's files are not on this host: share the stores.") from None
    return approval


def _require_small(what: str, size: int) -> None:
    if size > LARGEST_EDIT_BYTES:
        raise Refusal(f"The {what} is over 1 MB: push a commit to the branch instead.")


def _document(approval: Approval, path: str) -> Document:
    clone = PrivateClone(approval.repository.store_directory)
    document = document_in(clone, approval.tree, path) if storable(path) == path else None
    if document is None:
        raise Refusal(
            "This change's tree has no text file of at most 1 MB at that path: "
            "check the path, or upload a patch."
        )
    # A browser would send back something else than the file holds.
    if "\r" in document.text or without_secrets(storable(document.text)) != document.text:
        raise Refusal(
            "That file holds a secret of this server, or bytes that an editor would alter: "
            "upload a patch instead."
        )
    return document


def _change(user: User, approval: Approval, edit: Callable[[PrivateClone], str]) -> Approval:
    clone = PrivateClone(approval.repository.store_directory)
    try:
        edited = edit(clone)
        paths = _admitted_paths(clone, approval, edited)
    except FileProblem as problem:
        raise Refusal(without_secrets(storable(str(problem)))) from None
    told = without_secrets(storable(f"Edited by hand: {listing(paths)}."))
    with locked_task(approval.gated_task.pk) as task:
        approval.refresh_from_db()
        require_open(user, approval, approving=False)
        approval.close(user, Approval.State.CHANGES_REQUESTED, told)
        task.approvals.filter(pk=approval.pk).update(edited_tree=edited)
        record_words(task, user, EDITED_BY_HAND, f"{told}\nChange: {approval.title}")
        _return_to(task, approval)
    approval.refresh_from_db()
    return approval


def _admitted_paths(clone: PrivateClone, approval: Approval, edited: str) -> list[str]:
    """The paths that the edit changes. Raises FileProblem for what no approval can admit."""
    entries = changed_entries(clone, approval.tree, edited)
    if not entries:
        raise FileProblem("That changes no file: make your edit first.")
    if links := [e.path for e in entries if _SUBMODULE in (e.mode, e.old_mode)]:
        raise FileProblem(f"{listing(links)} is a submodule: change it in a commit of your own.")
    if ignored := ignored_in(clone, edited, [entry.path for entry in entries if entry.is_new]):
        raise FileProblem(f"Git ignores {listing(ignored)}: leave that out, or edit .gitignore.")
    approved = approval.gated_task.cursor.approved_commit
    if objections := objections_to_tree(
        approval.repository,
        edited,
        parent=approval.tree,
        approved=approved,
        merged=approval.merged,
        secrets=known_secrets(),
    ):
        raise FileProblem(" ".join(objections[:3]))
    return [entry.path for entry in entries]


def _return_to(task: Task, approval: Approval) -> None:
    """As with a request for changes, the task acts once its running step can give way."""
    stacked = approval_ids(task.cursor)
    if approval.pk in stacked:
        void_approvals(task.approvals.filter(pk__in=stacked[stacked.index(approval.pk) + 1 :]))
        proceed(task)
    else:
        advance(task, Revisit(0, is_sent_back=True), task.cursor.with_change(approval=approval.pk))
