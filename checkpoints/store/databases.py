"""Files that belong together, such as a database and its log. A restore takes all or none."""

from collections.abc import Callable

from checkpoints.store.contents import Contents, Entry, PathChange
from checkpoints.store.exclusions import IRREPLACEABLE, SPECIAL
from checkpoints.store.files import is_within
from checkpoints.store.reading import DATABASE_LOGS

COMPANIONS = (*DATABASE_LOGS, "-shm")
# A directory that holds all the names of one of these sets is one database.
DATA_DIRECTORIES = (
    {"PG_VERSION", "global"},  # PostgreSQL
    {"ibdata1"},  # MySQL and MariaDB
    {"WiredTiger"},  # MongoDB
    {"CURRENT", "LOCK"},  # LevelDB and RocksDB
    {"data.mdb", "lock.mdb"},  # LMDB
)

_SERVER_RUNS = ("postmaster.pid", "ibtmp1")  # Files that exist only while the server runs.

Group = tuple[str, ...]  # A database's directory alone, or its file and then the companions.


class DatabaseGroups:
    def __init__(self, present: Contents, target: Contents, left_out: dict[str, str]) -> None:
        """`left_out` is what the target snapshot left out, with the reasons."""
        self.held: list[str] = []  # Databases left as they are, since a part cannot be restored.
        self.live: list[str] = []  # Databases whose server ran while the target was taken.
        self._sides = (present, target)
        self._gaps = [path for path, why in left_out.items() if why in IRREPLACEABLE]
        self._listed: dict[str, list[dict[str, Entry]]] = {}
        self._databases: dict[str, str] = {}

    def choose(
        self, changes: list[PathChange], is_asked_for: Callable[[PathChange], bool]
    ) -> list[PathChange]:
        """The changes that were asked for, with each group among them whole or dropped."""
        chosen, grouped = [], dict[Group, list[PathChange]]()
        for change in changes:
            if group := self._group_of(change):
                grouped.setdefault(group, []).append(change)
            elif is_asked_for(change):
                chosen.append(change)
        for group, members in grouped.items():
            changed = {change.path for change in members}
            # Unchanged files are written anew too: a program that has the database open would
            # otherwise go on to write its old log into the restored file.
            both = [self._as_change(path) for path in group if path not in changed]
            members += [change for change in both if change.has_content]
            if not any(map(is_asked_for, members)):
                continue
            if self._is_incomplete(group, members):
                self.held.append(group[0])
            else:
                chosen += members
                if not self._children(group[0])[1].keys().isdisjoint(_SERVER_RUNS):
                    self.live.append(group[0])
        return sorted(chosen, key=lambda change: change.path.split("/"))

    def _is_incomplete(self, group: Group, members: list[PathChange]) -> bool:
        if len(group) == 1 and not self._as_change(group[0]).old:
            return False  # The whole directory is gone, so nothing can be mixed with it.
        stuck = (change.new or change.old for change in members if not change.is_restorable)
        has_gap = any(is_within(path, set(group)) for path in self._gaps)
        return has_gap or any(entry and entry.left_out != SPECIAL for entry in stuck)

    def _group_of(self, change: PathChange) -> Group:
        parent, _, name = change.path.rpartition("/")
        if database := self._database_around(change.path if change.is_directory else parent):
            return (database,)
        if change.is_directory:
            return ()
        main = next((name.removesuffix(end) for end in COMPANIONS if name.endswith(end)), name)
        sides = self._children(parent)
        names = [n for n in (main, *(main + end for end in COMPANIONS)) if self._is_file(sides, n)]
        if len(names) < 2 or names[0] != main or name not in names:
            return ()
        return tuple(change.path.removesuffix(name) + each for each in names)

    def _is_file(self, sides: list[dict[str, Entry]], name: str) -> bool:
        kinds = {side[name].kind for side in sides if name in side}
        return bool(kinds) and "directory" not in kinds

    def _database_around(self, directory: str) -> str:
        if directory and directory not in self._databases:
            sides = self._children(directory)
            is_one = any(names <= side.keys() for names in DATA_DIRECTORIES for side in sides)
            above = self._database_around(directory.rpartition("/")[0])
            self._databases[directory] = above or (directory if is_one else "")
        return self._databases.get(directory, "")

    def _as_change(self, path: str) -> PathChange:
        parent, _, name = path.rpartition("/")
        old, new = (side.get(name) for side in self._children(parent))
        return PathChange(path, old, new)

    def _children(self, directory: str) -> list[dict[str, Entry]]:
        if directory not in self._listed:
            entries = self._as_change(directory)[1:] if directory else [s.top for s in self._sides]
            self._listed[directory] = [
                side.children(entry) for side, entry in zip(self._sides, entries, strict=True)
            ]
        return self._listed[directory]
