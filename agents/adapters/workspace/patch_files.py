"""Applying a patch that a person saved, however their tools encoded it."""

import json
import re
import tempfile
from pathlib import Path

from agents.adapters.files.problem import FileProblem
from agents.adapters.files.text import plain_newlines
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed, split_paths
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.patches import parse_patch
from agents.adapters.workspace.tree_files import document_in, with_files, with_text
from agents.text.decoding import BYTE_ORDER_MARK, exact_text

_FIRST_HEADER = re.compile(rb"^(?:diff --git |\+\+\+ ).*?(\r?)$", re.MULTILINE)
_WITHOUT_PREFIXES = re.compile(rb"^diff --git (.+) \1$", re.MULTILINE)


def apply_patch(clone: PrivateClone, tree: str, saved: bytes) -> str:
    """The tree with the patch applied. Each file keeps its encoding and its line endings."""
    patch = _as_written(saved)
    try:
        listed = split_paths(clone.run("apply", *_options(patch), "--numstat", "-z", stdin=patch))
    except GitFailed as failure:
        raise FileProblem(
            f"The patch cannot be read ({_reason(failure)}): "
            "make it anew with git diff or git format-patch."
        ) from None
    renamed = {file.path: file.old_path for file in parse_patch(patch.decode(errors="replace"))}
    sources = {path: renamed.get(path) or path for *_, path in (r.split("\t", 2) for r in listed)}
    documents = {path: document_in(clone, tree, source) for path, source in sources.items()}
    texts = {path: document for path, document in documents.items() if document}

    is_utf_8 = patch.decode(errors="ignore").encode() == patch
    has_other_encodings = any(_is_recoded(each.raw, each.to_bytes()) for each in texts.values())
    if not is_utf_8:
        if texts and not has_other_encodings:
            raise FileProblem("The patch is not in UTF-8, as its files are: save it as UTF-8.")
        return _applied(clone, tree, patch)
    if patch.isascii() or not has_other_encodings:
        try:
            return _applied(clone, tree, patch)
        except FileProblem:
            if not texts:
                raise

    # The patch and its files differ in encoding or line endings, so compare them as plain text.
    plain = with_files(clone, tree, {sources[p]: each.text.encode() for p, each in texts.items()})
    plain_patch = plain_newlines(patch.decode()).replace(BYTE_ORDER_MARK, "")
    patched = _applied(clone, plain, plain_patch.encode())
    gone = {entry.path for entry in changed_entries(clone, plain, patched) if entry.is_deleted}
    restored = {
        path: with_text(document, clone.run("cat-file", "blob", f"{patched}:{path}").decode())
        for path, document in texts.items()
        if path not in gone
    }
    return with_files(clone, patched, restored)


def _as_written(saved: bytes) -> bytes:
    """Undo what an editor or a shell did to the patch as a whole."""
    patch = saved
    if json.detect_encoding(saved) != "utf-8":
        try:
            patch = exact_text(saved).encode()
        except UnicodeError:
            raise FileProblem("That file is not a patch: make one with git diff.") from None
    if b"\n" not in patch:
        patch = patch.replace(b"\r", b"\n")
    if not (header := _FIRST_HEADER.search(patch)):
        raise FileProblem("That file holds no patch: make one with git diff or git format-patch.")
    if header[1]:
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


def _is_recoded(text: str, stored: bytes) -> bool:
    return not stored.endswith(text.encode(errors="replace"))


def _options(patch: bytes) -> list[str]:
    return ["--whitespace=nowarn", "-p0" if _WITHOUT_PREFIXES.search(patch) else "-p1"]


def _applied(clone: PrivateClone, tree: str, patch: bytes) -> str:
    """git refuses a path that leaves the tree, passes a link or lies in .git."""
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder), Path(folder, "index")
        clone.run_on(*place, "read-tree", tree)
        try:
            clone.run_on(*place, "apply", *_options(patch), "--cached", stdin=patch)
            patched = clone.run_on(*place, "write-tree").decode().strip()
        except GitFailed as failure:
            raise FileProblem(
                f"The patch does not apply ({_reason(failure)}): "
                "make it anew, on top of this change's files."
            ) from None
    clone.keep(patched)
    return patched


def _reason(failure: GitFailed) -> str:
    return failure.detail.replace("error: ", "")
