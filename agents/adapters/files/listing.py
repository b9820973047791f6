"""Lists a folder as deeply as fits in a bounded answer."""

from collections import Counter

from agents.adapters.files.display import count, shown_path
from agents.adapters.files.paths import Place
from agents.adapters.files.patterns import Deadline
from agents.adapters.files.walk import walk

MOST_ENTRIES = 300


def list_folder(place: Place) -> str:
    files, notes = [], []
    try:
        for found in walk(place, Deadline()):
            files.append(found.path.split("/"))
    except TimeoutError:
        notes.append("[Listing took too long and is incomplete. List a smaller folder.]")
    if not files and not notes:
        return f"{place.path} has no files, apart from any that are ignored."

    depth = len(place.parts) + 1
    entries = _entries(files, depth)
    while any(entry.endswith("/") for entry in entries):
        deeper = _entries(files, depth + 1)
        if len(deeper) > MOST_ENTRIES:
            notes.append("[Folders are shown with their number of files. List one to see inside.]")
            break
        entries, depth = deeper, depth + 1

    # If some must be cut, the folders stay: they lead to the rest.
    kept = sorted(sorted(entries, key=lambda entry: not entry.endswith("/"))[:MOST_ENTRIES])
    if len(entries) > len(kept):
        notes.append(f"[{len(entries) - len(kept):,} more entries are not shown. Search instead.]")
    lines = [
        shown_path(entry) + (f" ({count(entries[entry], 'file')})" if entry.endswith("/") else "")
        for entry in kept
    ]
    return "\n".join(lines + notes)


def _entries(files: list[list[str]], depth: int) -> Counter[str]:
    return Counter("/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in files)
