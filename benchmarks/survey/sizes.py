"""The two inputs. The second is ten times one that would be called large."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    tasks: int
    rows: int  # Of every other table: users, repositories, tokens, lessons and so on.
    events: int  # Of one task.
    checkpoints: int  # Of one task, and of `ddl`.
    files: int
    commits: int
    changed_files: int
    lines: int  # Of one change, file, page or command's output.


SIZES = {
    "small": Size(
        tasks=5, rows=2, events=50, checkpoints=2, files=30, commits=5, changed_files=2, lines=20
    ),
    "large": Size(
        tasks=5_000,
        rows=500,
        events=10_000,
        checkpoints=100,
        files=5_000,
        commits=5_000,
        changed_files=200,
        lines=20_000,
    ),
}
