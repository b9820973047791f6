"""The file tools. Each returns the text that the model reads, or raises FileProblem."""

import difflib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.adapters.files import paths
from agents.adapters.files.attributes import PathAttributes, into_submodule, under_filter
from agents.adapters.files.display import around, count, page, printable
from agents.adapters.files.elisions import refuse_elision
from agents.adapters.files.listing import list_folder
from agents.adapters.files.matching import find_changes, line_numbers
from agents.adapters.files.paths import Place
from agents.adapters.files.places import WORKSPACE_IN_SANDBOX
from agents.adapters.files.problem import FileProblem
from agents.adapters.files.search import Shortlist, search_folder
from agents.adapters.files.storage import LARGEST_FILE, read_bytes, replace_bytes
from agents.adapters.files.syntax_errors import new_syntax_error
from agents.adapters.files.text import Document, TextEdit, decode, plain_newlines, split_lines
from agents.faults import Fault
from agents.text.decoding import without_mark

_GUESSED = "\n[This file's encoding is not known: what is not ASCII may be shown wrongly.]"


class _NotText(FileProblem):
    """The file is not text. Reading describes it, and editing refuses it."""


class Files:
    def __init__(
        self,
        root: Path,
        shortlist: Shortlist | None = None,
        attributes: Callable[[str], PathAttributes] = lambda path: PathAttributes(),
    ) -> None:
        self.root = root
        self._shortlist = shortlist
        self._attributes = attributes

    def relative(self, path: str) -> str:
        return paths.normalise(self.root, path)

    def read(self, path: str, offset: int | None = None, limit: int | None = None) -> str:
        with self._at(path) as place:
            try:
                document, _ = _load(place, self._attributes(place.path))
            except _NotText as description:
                return printable(str(description))
            shown = page(place.path, split_lines(document.text), offset, limit)
        return printable(shown + _GUESSED * document.is_guess)

    def read_bytes(self, path: str) -> bytes | None:
        """None for what is too large, or no regular file."""
        with self._at(path) as place:
            _existing(place)
            return read_bytes(place.folder, place.name)

    def list(self, path: str = ".") -> str:
        with self._at(path or ".") as place:
            status = _existing(place)
            if not stat.S_ISDIR(status.st_mode):
                return printable(f"{place.path} is a file of {count(status.st_size, 'byte')}.")
            return printable(list_folder(place))

    def search(
        self, pattern: str, file_glob: str | None = None, max_hits: int | None = None
    ) -> str:
        file_glob = (file_glob or "").strip()
        for prefix in (str(self.root), WORKSPACE_IN_SANDBOX):
            file_glob = file_glob.removeprefix(f"{prefix}/")
        with self._at(".") as place:
            return printable(
                search_folder(
                    place, pattern, file_glob, max_hits, self._shortlist, self._attributes
                )
            )

    def edit(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        old, new = plain_newlines(old), plain_newlines(_writable(new))
        if not old:
            raise FileProblem("`old` is empty. Give the text to replace, or use write_file.")
        if old == new:
            raise FileProblem("`old` and `new` are the same, so there is nothing to change.")
        with self._at(path) as place:
            before, status = _load(place, self._for_writing(place))
            changes, exact = find_changes(before.text, old, new, replace_all)
            refuse_elision(old, new)
            if len(before.raw) + len(changes) * (len(new) - len(old)) > LARGEST_FILE:
                raise _too_large()
            after = before.changed(changes)
            if after.raw == before.raw:
                raise FileProblem("Nothing was changed: the file already reads like `new`.")
            replace_bytes(place.folder, place.name, after.to_bytes(), status)
        how = "" if exact else ", matched apart from whitespace and indented like the file"
        return printable(
            f"Edited {place.path} ({count(len(changes), 'replacement')}{how}):\n"
            + _changed_lines(after.text, changes)
            + new_syntax_error(place.path, before.text, after.text)
        )

    def write(self, path: str, content: str) -> str:
        content = _writable(content)
        if path.endswith("/"):
            raise FileProblem(f"{path} names a folder. Write a file in it, and it is made too.")
        with self._at(path, make_folders=True) as place:
            before, status, attributes = None, place.status(), self._for_writing(place)
            if status:
                with suppress(_NotText):
                    before, status = _load(place, attributes)
            if before and before.raw:
                after = _rewritten(before, content)
            else:
                after = _created(place.path, content, attributes)
            replace_bytes(place.folder, place.name, after.to_bytes(), status)
        lines = count(len(split_lines(after.text)), "line")
        return printable(
            f"{'Replaced' if status else 'Created'} {place.path} ({lines})."
            + new_syntax_error(place.path, before.text if before else None, after.text)
        )

    def delete(self, path: str) -> str:
        with self._at(path, follow=False) as place:
            _refuse_submodule(place, self._attributes(place.path))
            if not stat.S_ISDIR(_existing(place).st_mode):
                os.unlink(place.name, dir_fd=place.folder)
            elif place.parts:
                os.rmdir(place.name, dir_fd=place.folder)
            else:
                raise FileProblem("The workspace itself cannot be deleted.")
        return printable(f"Deleted {place.path}.")

    def _for_writing(self, place: Place) -> PathAttributes:
        attributes = self._attributes(place.path)
        _refuse_submodule(place, attributes)
        if attributes.unapplied_filter:
            raise FileProblem(under_filter(place.path, attributes.filter))
        return attributes

    @contextmanager
    def _at(self, path: str, *, follow: bool = True, make_folders: bool = False) -> Iterator[Place]:
        path = self.relative(path)
        try:
            with paths.locate(self.root, path, follow=follow, make_folders=make_folders) as place:
                yield place
        except FileProblem as problem:
            raise FileProblem(printable(str(problem))) from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Fault("The disk of the workspace is full: free some space.") from error
            raise FileProblem(_explain(error, path)) from None


def _refuse_submodule(place: Place, attributes: PathAttributes) -> None:
    if attributes.submodule:
        raise FileProblem(into_submodule(place.path, attributes.submodule))


def _explain(error: OSError, path: str) -> str:
    explanations: dict[int | None, str] = {
        errno.ENOENT: f"{path} does not exist. Use list_files to see what does.",
        errno.ENOTDIR: f"{path} cannot exist: one of its folders is a file.",
        errno.ENOTEMPTY: f"{path} is a folder that is not empty. Delete its files first.",
    }
    return explanations.get(error.errno, f"Cannot use {path}: {error.strerror}.")


def _existing(place: Place) -> os.stat_result:
    if status := place.status():
        return status
    names = [name for name in os.listdir(place.folder)[:5000] if not paths.is_git(name)]
    similar = [
        "/".join([*place.parts[:-1], n]) for n in difflib.get_close_matches(place.name, names)
    ]
    hint = f"Similar: {', '.join(similar)}." if similar else "Use list_files to see what does."
    raise FileProblem(f"{place.path} does not exist. {hint}")


def _load(place: Place, attributes: PathAttributes) -> tuple[Document, os.stat_result]:
    status = _existing(place)
    if stat.S_ISDIR(status.st_mode):
        raise FileProblem(f"{place.path} is a folder. Use list_files to see inside it.")
    if not stat.S_ISREG(status.st_mode):
        raise FileProblem(f"{place.path} is not a regular file.")
    size = count(status.st_size, "byte")
    data = read_bytes(place.folder, place.name)
    if data is None:
        raise _NotText(f"{place.path} has {size}, too many for the file tools. Use a command.")
    document = decode(data, place.path, attributes.encoding)
    if document is None:
        raise _NotText(f"{place.path} is a binary file of {size}.")
    return document, status


def _writable(text: str) -> str:
    if printable(text) != text:
        raise FileProblem("The text holds a NUL or half a surrogate pair. Write it as an escape.")
    if len(text) > LARGEST_FILE:
        raise _too_large()
    return text


def _too_large() -> FileProblem:
    return FileProblem(f"Nothing was changed: the file would pass {LARGEST_FILE:,} characters.")


def _created(path: str, content: str, attributes: PathAttributes) -> Document:
    """A new file's content, with the line endings and encoding that git would check out."""
    empty = decode(b"", path, attributes.encoding)
    assert empty
    content = without_mark(content) if attributes.encoding else content
    if attributes.newline != "\n":
        content = plain_newlines(content).replace("\n", attributes.newline)
    return empty.with_raw(content)


def _rewritten(before: Document, content: str) -> Document:
    """New content in the old file's encoding and line endings, which the model cannot see."""
    content = without_mark(content) if before.mark else content
    refuse_elision(before.text, plain_newlines(content))
    if content and before.text.endswith("\n") and not content.endswith("\n"):
        content += "\r\n" if "\r\n" in content else "\n"
    if "\r\n" in content:
        return before.with_raw(content)
    return before.changed([TextEdit(0, len(before.text), content)])


def _changed_lines(text: str, changes: list[TextEdit]) -> str:
    positions, shift = [], 0
    for change in changes:
        start = change.start + shift
        positions += [start, start + len(change.text.removesuffix("\n"))]
        shift += len(change.text) - (change.end - change.start)
    numbers = line_numbers(text, positions)
    spans = zip(numbers[::2], numbers[1::2], strict=True)
    return around(split_lines(text), spans) or "[The file is now empty.]"
