"""A network that several containers share, and that none of them outlives."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agents.adapters.sandbox.containers import remove_network, side_name, start_container

# Standard input closes without a line if the worker is killed. A paused container cannot notice.
_LIFELINE = 'read -r _ || exec "$@"'
_REMOVE = (
    "import pathlib, sys; from agents.adapters.sandbox.containers import remove_network; "
    "remove_network(pathlib.Path(sys.argv[1]), sys.argv[2])"
)


@contextlib.contextmanager
def network_container(slot: Path, describe: Callable[[Path], dict[str, Any]]) -> Iterator[str]:
    """Gives the name of an idle container, whose network others can join."""
    name = side_name(slot)
    lifeline = subprocess.Popen(
        ["/bin/sh", "-c", _LIFELINE, "sh", sys.executable, "-c", _REMOVE, slot, name],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        start_container(slot, name, describe, network=name)
        yield name
    finally:
        try:
            remove_network(slot, name)
        finally:
            lifeline.communicate(b"\n")
