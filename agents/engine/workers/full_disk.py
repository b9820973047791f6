"""A disk is often full only for the moment until the command that filled it has been ended."""

import re
import time

from django.conf import settings

from agents.disk import has_room
from agents.engine.workers.shutdown import shutdown
from agents.faults import Fault

_PATIENCE_SECONDS = 10
# The system's words, SQLite's and git's. The last two give no error number.
_FULL = re.compile(r"No space left|disk is full|Out of diskspace|(unable to|couldn't) write")


def room_came_back(error: BaseException) -> bool:
    """If a full disk caused `error`, wait briefly and return whether there is room again."""
    if not (_FULL.search(str(error)) or (isinstance(error, Fault) and not _have_room())):
        return False
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and not shutdown.is_immediate:
        time.sleep(0.2)
        if _have_room():
            return True
    return False


def _have_room() -> bool:
    places = (settings.DAEDALUS_HOME, settings.DAEDALUS_HOME / "stores")
    return all(map(has_room, (*places, settings.DAEDALUS_WORKSPACE_DIR)))
