"""Credits each symbol with the files that name it, shared among its definitions.

The counts are stored by name, so a change to a few files costs only the names in those.
"""

import json
import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable


class References:
    def __init__(self, index: sqlite3.Connection, go_on: Callable[[], None]) -> None:
        self._index = index
        self._go_on = go_on
        self._mentions: Counter[str] = Counter()  # How many more than are stored.
        self._added: dict[str, list[int]] = defaultdict(list)  # Definers, by name.
        self._removed: dict[str, list[int]] = defaultdict(list)

    def add(self, file_id: int, defined: Iterable[str], mentioned: list[str]) -> None:
        self._mentions.update(mentioned)
        for name in set(defined):
            self._added[name].append(file_id)

    def remove(self, file_id: int, defined: Iterable[str], mentioned: list[str]) -> None:
        self._mentions.subtract(mentioned)
        for name in set(defined):
            self._removed[name].append(file_id)

    def store(self) -> None:
        """Store the counts, and the standing of each file whose symbols' counts have changed."""
        run = self._index.execute
        touched = {file_id for ids in self._added.values() for file_id in ids}
        changed = {name for name, more in self._mentions.items() if more}
        for name in sorted(changed.union(self._added, self._removed)):
            self._go_on()
            query = "SELECT mentions, definers FROM names WHERE name = ?"
            before, stored = run(query, (name,)).fetchone() or (0, "")
            old = set(map(int, stored.split()))
            definers = old.difference(self._removed.get(name, ())).union(self._added.get(name, ()))
            mentions = before + self._mentions[name]
            if (mentions, len(definers)) != (before, len(old)):
                touched |= definers
            if mentions or definers:
                row = (name, mentions, len(definers), " ".join(map(str, definers)))
                run("REPLACE INTO names VALUES (?, ?, ?, ?)", row)
            else:
                run("DELETE FROM names WHERE name = ?", (name,))
        for file_id in touched:
            self._go_on()
            self._store_standing(file_id)

    def _store_standing(self, file_id: int) -> None:
        counts = self._index.execute(
            "SELECT name, mentions, definitions FROM files JOIN tags USING (blob) "
            "CROSS JOIN json_each(symbols) AS symbol "
            "CROSS JOIN names ON name = json_extract(symbol.value, '$[0]') "
            "WHERE files.id = ? ORDER BY symbol.key",
            (file_id,),
        )
        users = [
            max(mentions - definitions, 0) / definitions * _mention_weight(name)
            for name, mentions, definitions in counts
        ]
        stored = json.dumps([round(count, 1) for count in users])
        self._index.execute(
            "UPDATE standing SET importance = ?, users = ? WHERE id = ?",
            (math.log1p(sum(map(math.sqrt, users))), stored, file_id),
        )


def _mention_weight(name: str) -> float:
    """How likely it is that a mention means this symbol. `get` and `name` occur everywhere."""
    return 0.1 if name.isalpha() and name.islower() else 1.0
