"""Cuts a diff into parts that a model can read, with source before data."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.adapters.workspace.patches import FileChange, FilePatch, parse_patch, split_patch
from agents.harness.environment import TaskEnvironment
from agents.known_secrets import without_secrets
from agents.text.cleaning import with_unseen_named

_LISTED_FILES = 200
PART_CHARACTERS = 60_000
# What reviewing one change may cost. The gate names the files beyond these limits.
MOST_CHARACTERS = 8 * PART_CHARACTERS
LARGEST_DATA_FILE = 2 * PART_CHARACTERS

_DATA = re.compile(
    r"""\.(?:csv|tsv|jsonl?|ndjson|geojson|xml|svg|txt|log|dat|po|map|snap|ambr|golden|ipynb
            |lock|sum|min\.\w+|pb\.go)$
      | (?:-lock\.yaml|_pb2\.py)$
      | (?:^|/)(?:vendor|third[-_]?party|dist|fixtures|testdata|__snapshots__|cassettes)/""",
    re.VERBOSE | re.IGNORECASE,
)
_SMALL_DATA_FILE = 4000  # A data file this small is more often configuration, as package.json is.


class Piece(NamedTuple):
    path: str
    text: str


@dataclass(frozen=True)
class PartedDiff:
    parts: list[list[Piece]]  # At least one.
    left_out: set[str]  # The files that the parts do not show whole, binary ones included.

    def text(self, number: int) -> str:
        return "".join(piece.text for piece in self.parts[number])

    def unseen(self, prompts: Mapping[int, str]) -> set[str]:
        """The files that a model has not read whole, given what it was sent, by part."""
        return self.left_out | {
            piece.path
            for number, part in enumerate(self.parts)
            for piece in part
            if piece.text not in prompts.get(number, "")
        }


def in_parts(
    patch: str, part_characters: int = PART_CHARACTERS, *, numbered: bool = False
) -> PartedDiff:
    files = [(parse_patch(text)[0], text) for text in split_patch(patch)]
    left_out = {file.path for file, _ in files if file.binary and file.status != "deleted"}
    parts: list[list[Piece]] = [[]]
    room, room_in_part = MOST_CHARACTERS, part_characters
    for file, text in sorted(files, key=lambda each: _rank(*each)):
        text = _with_numbers(file, text) if numbered else text
        text = with_unseen_named(text.replace("\r\n", "\n"))
        if len(text) > (min(room, LARGEST_DATA_FILE) if _is_data(file, text) else room):
            left_out.add(file.path)
            continue
        room -= len(text)
        for piece in _pieces(text, part_characters):
            if len(piece) > room_in_part:
                parts.append([])
                room_in_part = part_characters
            parts[-1].append(Piece(file.path, piece))
            room_in_part -= len(piece)
    return PartedDiff(parts, left_out)


def _with_numbers(file: FilePatch, text: str) -> str:
    """Begin each line with its number in the new file or, if it is removed, in the old one."""
    lines = [text.partition("\n@@ ")[0].removesuffix("\n")]
    for hunk in file.hunks:
        lines.append(hunk.header)
        lines += [f"{line.new or line.old or ''} {line.sign}{line.text}" for line in hunk.lines]
    return "\n".join([*lines, ""])


def _is_data(file: FilePatch, text: str) -> bool:
    return len(text) > _SMALL_DATA_FILE and bool(_DATA.search(file.path))


def _rank(file: FilePatch, text: str) -> tuple[bool, ...]:
    """A file's place in the order. A huge one goes last of its kind, to crowd no other out."""
    is_bulk = _is_data(file, text) or file.status == "deleted"
    return is_bulk, len(text) > PART_CHARACTERS, is_test_file(file.path)


def _pieces(text: str, limit: int) -> Iterator[str]:
    """Cut a file's patch, between lines if possible. Each later piece names the file again."""
    continued = text.partition("\n")[0][: limit // 4] + " (continued)\n"
    heading, start = "", 0
    while len(heading) + len(text) - start > limit:
        end = start + limit - len(heading)
        end = text.rfind("\n", start, end) + 1 or end
        yield heading + text[start:end]
        heading, start = continued, end
    yield heading + text[start:]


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
