"""An empty SQLite database with every migration applied, which tests copy instead of migrating.

Migrating takes seconds, so the file is kept in pytest's cache until a migration changes.
"""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from agents.disk import file_lock

_ROOT = Path(__file__).parents[2]
_CACHE = _ROOT / ".pytest_cache" / "d" / "migrated"
# What decides the tables. The pins stand for the migrations of Django and the other libraries.
_SOURCES = ("[a-z]*/migrations/*.py", "agents/engine/database/*.py", "constraints.txt")


def copy_migrated_database(destination):
    sources = sorted(path for pattern in _SOURCES for path in _ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    cached = _CACHE / f"{digest}.sqlite3"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with file_lock(_CACHE / "lock"):
        if not cached.exists():
            for outdated in _CACHE.glob("*.sqlite3*"):
                outdated.unlink()
            _migrate(_CACHE / "new.sqlite3").rename(cached)
        shutil.copyfile(cached, destination)


def _migrate(file):
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(
            [sys.executable, _ROOT / "manage.py", "migrate", "--verbosity=0"],
            cwd=home,
            env={"PATH": os.environ["PATH"], "DAEDALUS_HOME": home},
            check=True,
        )
        with closing(sqlite3.connect(Path(home, "daedalus.sqlite3"))) as database:
            database.execute("VACUUM INTO ?", [str(file)])
    return file
