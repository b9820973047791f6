"""Tells commands typed in another shell whether workers run, and on which repositories."""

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


def workers_take_steps() -> bool:
    """Whether any worker takes steps, or is about to. While Redis is down, none listens."""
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
def marked_as_starting() -> Iterator[None]:
    """Record this worker's paths, and mark it as starting until it reports and listens."""
    places = {
        "TARGET_REPO_PATH": target_path(settings.READ_ENVIRONMENT()),
        "REPOS_YAML_PATH": allow_list().file or Path("repos.yaml"),  # It may be written later.
    }
    paths = {name: str(place.absolute()) for name, place in places.items() if place}
    replace_text(_paths_file(), json.dumps(paths))
    with _starting_lock().open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing is not enough: forks share the descriptor.


def adopt_worker_paths() -> None:
    """Use the running workers' repository paths, unless this shell or its .env sets its own."""
    if not workers_take_steps():
        return
    own = settings.READ_ENVIRONMENT()
    with suppress(FileNotFoundError):
        for name, place in json.loads(_paths_file().read_text()).items():
            if name not in own and os.path.exists(place):
                os.environ[name] = place


def _paths_file() -> Path:
    return settings.DAEDALUS_HOME / "served.json"


def _starting_lock() -> Path:
    return settings.DAEDALUS_HOME / "starting.lock"
