"""Lengthens a task's timeline in a running installation, far faster than any agent could."""

import sqlite3
from contextlib import closing

_RESULT = "".join(f"{n}: total = add(total, price)\n" for n in range(20))


def add_lines(server, task, count):
    """Mostly tool calls, as in a real task. Returns the number of the last line."""
    with closing(sqlite3.connect(server.home / "daedalus.sqlite3", timeout=30)) as db, db:
        [(last,)] = db.execute(
            "UPDATE agents_task SET last_seq = last_seq + ? WHERE id = ? RETURNING last_seq",
            [count, task],
        )
        db.executemany(
            "INSERT INTO agents_event (task_id, seq, time, level, actor, kind, message) "
            "VALUES (?, ?, datetime(), 'info', 'Coder 1', ?, ?)",
            (
                (task, seq, "tool", f"read_file part{seq}.py\n{_RESULT}")
                if seq % 10
                else (task, seq, "agent", "I will read on.")
                for seq in range(last - count + 1, last + 1)
            ),
        )
    return last
