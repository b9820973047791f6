"""Reads the hunks of non-test code that lie between two trees."""

import re
from dataclasses import dataclass
from typing import Any

from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.test_files import is_test_file
from agents.adapters.syntax.outline import Outline, TooIntricate
from agents.adapters.workspace.blobs import CommitBlobs
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import diff_between
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries
from agents.flow.evidence.hunks.splitting import ChangedFile, Hunk, hunks_of
from agents.flow.triggers.detection import is_ci
from agents.text.cleaning import storable

# The gate waits while the files are parsed.
LARGEST_FILE_BYTES = 300_000
MOST_BYTES = 2_000_000
MOST_HUNKS = 500

_NO_CODE = re.compile(
    r"""(?:.*/)?(?:
        [^/]*\.(?:mdx?|markdown|rst|adoc|txt|svg|po|pyi|d\.[cm]?ts|lock|map)
      | \.[^/]*
      | (?:readme|licen[cs]e|copying|notice|authors|contributors|change(?:s|log)|history|news
          |codeowners|manifest\.in|py\.typed)(?:-\w+)?
    )|(?:docs?|\.github)/.*""",
    re.VERBOSE | re.IGNORECASE,
)
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class ChangedCode:
    hunks: list[Hunk]
    too_large: list[dict[str, Any]]  # The places of whole files that were not cut into hunks.


def changed_code(clone: PrivateClone, parent: str, tree: str) -> ChangedCode:
    entries = {storable(entry.path): entry for entry in changed_entries(clone, parent, tree)}
    files = []
    for change in diff_between(clone, parent, tree).files:
        entry, old = entries.get(change.path), entries.get(change.old_path or change.path)
        is_text = not change.binary and (change.added or change.removed)
        if entry and old and is_text and _is_code(change.path):
            mode = old.old_mode if entry.is_deleted else entry.mode
            if mode.startswith("100") and old.old_mode.startswith(("100", "000")):
                files.append((entry, mode, (old.old_blob, entry.new_blob)))
    sizes = _sizes(clone, [blob for *_, blobs in files for blob in blobs if blob.strip("0")])
    wanted, room = {}, MOST_BYTES
    for entry, _, blobs in files:
        own = [sizes.get(blob, 0) for blob in blobs]
        if max(own) <= LARGEST_FILE_BYTES and sum(own) <= room:
            wanted[entry], room = blobs, room - sum(own)
    ids = [blob for blobs in wanted.values() for blob in blobs if blob in sizes]
    contents = dict(zip(ids, CommitBlobs(clone, tree).read(ids), strict=True)) if ids else {}

    hunks: list[Hunk] = []
    too_large = []
    for entry, mode, blobs in files:
        sources = [contents.get(blob, b"") for blob in blobs]
        if any(source.startswith(_LFS_POINTER) for source in sources):
            continue
        found = _hunks_in(entry, mode, sources) if entry in wanted else None
        if found is not None and len(hunks) + len(found) <= MOST_HUNKS:
            hunks += found
        else:
            first = int(not entry.is_deleted)
            lines = {"start": first, "end": first, "old_start": 0, "old_end": 0}
            too_large.append({"path": entry.path, **lines, "is_removal": entry.is_deleted})
    return ChangedCode(_without_moves(hunks), too_large)


def _hunks_in(entry: ChangedEntry, mode: str, sources: list[bytes]) -> list[Hunk] | None:
    try:
        old, new = (Outline(entry.path, source) for source in sources)
        return hunks_of(ChangedFile(entry.path, mode, old, new, entry.is_deleted))
    except TooIntricate:
        return None


def _is_code(path: str) -> bool:
    return not (is_test_file(path) or is_manifest(path) or is_ci(path) or _NO_CODE.fullmatch(path))


def _sizes(clone: PrivateClone, blobs: list[str]) -> dict[str, int]:
    if not blobs:
        return {}
    listed = clone.text("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(blobs).encode())
    return dict(zip(blobs, map(int, listed.split()), strict=True))


def _without_moves(hunks: list[Hunk]) -> list[Hunk]:
    """Leave out the removal of functions that another file now has. There they are marked."""
    new = {hunk.function.name for hunk in hunks if hunk.function and hunk.is_new_function}

    def has_moved(hunk: Hunk) -> bool:
        old = hunk.file.old
        gone = [each for each in old.functions if each.lines.start in hunk.old]
        is_all = {*hunk.old} <= {*old.frames, *(n for each in gone for n in each.lines)}
        return is_all and all(each.name and each.name in new for each in gone)

    return [hunk for hunk in hunks if hunk.new or hunk.function or not has_moved(hunk)]
