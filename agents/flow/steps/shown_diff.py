"""A diff as a model is shown it."""

from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.adapters.workspace.patches import FileChange
from agents.flow.steps.review_parts import PartedDiff, in_parts
from agents.harness.environment import TaskEnvironment
from agents.known_secrets import without_secrets
from agents.text.cleaning import with_unseen_named

_LISTED_FILES = 200


def diff_for_model(env: TaskEnvironment, old: str, new: str) -> str:
    """The diff, or its first part and a list of the files to read for the rest."""
    try:
        diff = diff_between(env.clone, old, new)
    except DiffTooLarge:
        return "[The diff is too large to show. Read the files.]"
    return shown_part(in_parts(without_secrets(diff.text)), 0, diff.files)


def shown_part(parted: PartedDiff, number: int, files: list[FileChange]) -> str:
    text = parted.text(number)
    elsewhere = parted.unseen({number: text})
    if not (others := [file for file in files if file.path in elsewhere]):
        return text
    listed = "\n".join(map(_listed, others[:_LISTED_FILES]))
    return f"{text}[Changed files that are not shown here, or not whole: {len(others)}]\n{listed}"


def _listed(file: FileChange) -> str:
    status = f"renamed from {file.old_path}" if file.old_path else file.status
    return with_unseen_named(f"{file.path} ({status}, +{file.added} -{file.removed})")
