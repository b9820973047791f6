"""Formats a diff for the terminal."""

import os
from typing import TYPE_CHECKING

from checkpoints.ddl.text import count, printable, shorten

if TYPE_CHECKING:
    from rich.text import Text

WIDEST_BAR = 40
WIDEST_NAME = 60
STYLES = {"+": "green", "-": "red", "@": "cyan"}
PREVIEW_WIDTH = 400


def stat_lines(numstat: bytes) -> list[str]:
    """`ddl diff --stat`. Git's own would cut long names, and misstate a large file's size."""
    rows = [os.fsdecode(row).split("\t", 2) for row in numstat.split(b"\0") if row]
    if not rows:
        return []
    counts = {path: (int(plus), int(minus)) for plus, minus, path in rows if plus != "-"}
    scale = min(1.0, WIDEST_BAR / max([1, *map(sum, counts.values())]))
    width = min(WIDEST_NAME, max(len(printable(path)) for _, _, path in rows))
    lines = []
    for _, _, path in rows:
        size = f"{'Bin':>5}"
        if path in counts:
            plus, minus = (max(round(n * scale), min(n, 1)) for n in counts[path])
            size = f"{sum(counts[path]):5} {'+' * plus}{'-' * minus}"
        lines.append(f" {printable(path):{width}} | {size}".rstrip())
    added, deleted = (sum(pair[side] for pair in counts.values()) for side in (0, 1))
    totals = f"{count(added, 'insertion')}(+), {count(deleted, 'deletion')}(-)"
    return [*lines, f" {count(len(rows), 'file')} changed, {totals}"]


def coloured(patch: bytes, most_lines: int | None = None) -> "Text":
    """A unified diff in colour, with whatever the files hold kept as plain text."""
    from rich.text import Text  # Slow to load, and a diff into a pipe needs none.

    lines = patch.removesuffix(b"\n").split(b"\n") if patch else []
    text = Text()
    in_header = False
    for raw in lines[:most_lines]:
        line = raw.decode(errors="surrogateescape")
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@@"))
        line = shorten(line, PREVIEW_WIDTH) if most_lines else line
        style = "bold" if in_header else STYLES.get(line[:1], "")
        text.append(printable(line, keep="\t") + "\n", style)
    if most_lines and len(lines) > most_lines:
        text.append(f"… {count(len(lines) - most_lines, 'more line')}: see `ddl diff`.\n", "dim")
    return text
