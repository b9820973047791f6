"""What no approval can admit in a tree, whether an agent or a person wrote it."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

from agents.adapters.files.attributes import LFS, under_filter
from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.blobs import mapped_contents
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.lfs_changes import lfs_objections
from agents.adapters.workspace.merges import with_conflict_markers
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries
from agents.models import Repository
from agents.text.masking import Secrets
from agents.text.secrets_in_files import count_secrets

_REGULAR = ("100644", "100755")


def objections_to_tree(
    repository: Repository, tree: str, *, parent: str, approved: str, merged: str, secrets: Secrets
) -> list[str]:
    """The faults of the change from `parent`, by the rules of the last `approved` commit.

    `merged` is a merge's second parent, and otherwise empty.
    """
    clone = PrivateClone(repository.store_directory)
    unsettled = with_conflict_markers(clone, tree, approved, merged) if merged else []
    return [
        *(f"{path} holds conflict markers. Settle each conflict." for path in unsettled),
        *against_attributes(clone, tree, parent, approved, is_merge=bool(merged)),
        *_against_the_checkout(repository, tree, parent, approved),
        *(
            f"{path} adds a secret of this server, which nobody can approve. Remove it."
            for path in _adding_secrets(clone.directory, parent, tree, secrets)
        ),
    ]


def against_attributes(
    clone: PrivateClone, tree: str, parent: str, approved: str, *, is_merge: bool
) -> list[str]:
    """Files that break git attributes, Git LFS's included."""
    lfs_rules = parent if is_merge else approved
    return _against_rules(clone, tree, parent, approved) + lfs_objections(clone, lfs_rules, tree)


def _against_rules(clone: PrivateClone, tree: str, parent: str, approved: str) -> list[str]:
    """The change's own attributes can forbid more than the approved ones, but never allow more."""
    entries = changed_entries(clone, parent, tree)
    blobs = _written(entries)
    new = {entry.path for entry in entries if entry.is_new}
    committed = Attributes.committed(clone, approved)
    is_changing = any(entry.is_attributes for entry in entries)
    before = committed.of(list(blobs))
    after = Attributes.committed(clone, tree).of(list(blobs)) if is_changing else before
    found = []
    for path in blobs:
        if name := before[path].unapplied_filter or after[path].unapplied_filter:
            found.append(f"{under_filter(path, name)} Undo your change to it.")
        elif after[path].filter == LFS != before[path].filter:
            found.append(
                f"{path} gets a Git LFS rule that counts only once it is committed. "
                "Leave the file to a later change than its rule."
            )
        elif after[path].encoding not in ("", before[path].encoding) and not _is_utf_8(
            clone.run("cat-file", "blob", blobs[path])
        ):
            found.append(
                f"{path} gets a working-tree-encoding that counts only once it is committed. "
                "Save the file as UTF-8 in this change: git converts it from then on."
            )
        elif (
            path in new
            and after[path].is_text
            and not before[path].is_text
            and _has_crlf(clone.run("cat-file", "blob", blobs[path]))
        ):
            found.append(
                f"{path} gets a rule for its line ends that counts only once it is committed. "
                "Save the file with LF in this change: git converts it from then on."
            )
    return found


def _against_the_checkout(
    repository: Repository, tree: str, parent: str, approved: str
) -> list[str]:
    clone = PrivateClone(repository.store_directory)
    if (
        repository.url
        or not (own := Attributes.uncommitted_filters(clone, repository.checkout)).rules
    ):
        return []
    paths = list(_written(changed_entries(clone, parent, tree)))
    committed = Attributes.committed(clone, approved).of(paths)
    return [
        f"{under_filter(path, its.filter, '.git/info/attributes')} Undo your change to it."
        for path, its in own.of(paths).items()
        if its.filter not in ("", committed[path].filter)
    ]


def _written(entries: list[ChangedEntry]) -> dict[str, str]:
    """The blob of each regular file that has new content, by its path."""
    return {e.path: e.new_blob for e in entries if e.mode in _REGULAR and e.new_blob != e.old_blob}


def _has_crlf(blob: bytes) -> bool:
    return b"\r\n" in blob and b"\0" not in blob


def _is_utf_8(blob: bytes) -> bool:
    return b"\0" not in blob and blob.decode(errors="ignore").encode() == blob


@lru_cache(maxsize=8)
def _adding_secrets(directory: Path, parent: str, tree: str, secrets: Secrets) -> list[str]:
    """The paths that gain a secret. One that is only moved, or was there, does not count."""
    clone = PrivateClone(directory)
    entries = changed_entries(clone, parent, tree)
    named = [e.path for e in entries if e.is_new and secrets.masked(e.path) != e.path]
    new = _secrets_in(clone, {e.path: e.new_blob for e in entries if _has_content(e)}, secrets)
    if not any(new.values()):
        return named
    was_there = (e for e in entries if not e.is_new and e.old_mode != "160000")
    old = _secrets_in(clone, {e.path: e.old_blob for e in was_there}, secrets)
    added = sum(new.values(), Counter[str]()) - sum(old.values(), Counter[str]())
    gaining = [path for path in new if (new[path] - old.get(path, Counter())) & added]
    return sorted({*named, *gaining})


def _has_content(entry: ChangedEntry) -> bool:
    return not entry.is_deleted and entry.mode != "160000"


def _secrets_in(
    clone: PrivateClone, blobs: dict[str, str], secrets: Secrets
) -> dict[str, Counter[str]]:
    counts = {
        blob: count_secrets(data, secrets) for blob, data in mapped_contents(clone, blobs.values())
    }
    return {path: counts[blob] for path, blob in blobs.items()}
