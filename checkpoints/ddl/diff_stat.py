"""`ddl diff --stat`. Git's own would cut long names short, and misstate a large file's size."""

import os

from checkpoints.ddl.text import count, printable

WIDEST_BAR = 40
WIDEST_NAME = 60


def stat_lines(numstat: bytes) -> list[str]:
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
