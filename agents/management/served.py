"""For commands typed in another shell: whether workers run, and on which repositories."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from agents.disk import file_lock, replace_text
from agents.engine.messaging import wake
from agents.queries.allow_list import allow_list
from agents.queries.configuration import target_path
from agents.queries.workers import running_workers


def is_served() -> bool:
    """Whether any worker takes steps, or is about to. While Redis is away, none listens."""
    if a_worker_is_starting() or wake.anyone_listens(wake.STEPS):
        return True
    taking = running_workers().filter(is_draining=False)
    return bool(settings.DAEDALUS_REDIS_URL) and taking.exists()


def a_worker_is_starting() -> bool:
    try:
        with file_lock(_starting_lock(), wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def starting_to_serve() -> Iterator[None]:
    """Around the seconds in which a worker loads its code, and does not yet report or listen."""
    places = {
        "TARGET_REPO_PATH": target_path(settings.READ_ENVIRONMENT()),
        "REPOS_YAML_PATH": allow_list().file or Path("repos.yaml"),  # It may be written later.
    }
    served = {name: str(place.absolute()) for name, place in places.items() if place}
    replace_text(_record(), json.dumps(served))
    with _starting_lock().open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # Its forks share the descriptor.


def adopt_served() -> None:
    """Whatever this shell or its .env files set comes first."""
    if not is_served():
        return
    own = settings.READ_ENVIRONMENT()
    with suppress(FileNotFoundError):
        for name, place in json.loads(_record().read_text()).items():
            if name not in own and os.path.exists(place):
                os.environ[name] = place


def _record() -> Path:
    return settings.DAEDALUS_HOME / "served.json"


def _starting_lock() -> Path:
    return settings.DAEDALUS_HOME / "starting.lock"
