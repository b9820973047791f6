"""Expires old checkpoints, on request or in the background of a new one."""

from __future__ import annotations

import os
import time

from checkpoints.ddl.state import own_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.ddl.config import Config
    from checkpoints.ddl.state import State

INTERVAL_SECONDS = 15 * 60


def apply(state: State, config: Config) -> tuple[int, int, int]:
    """Remove expired checkpoints. Returns how many were removed and kept, and the bytes freed."""
    from checkpoints.ddl import runs

    store = state.store()
    snapshots = store.snapshots()
    oldest_allowed = time.time() - config.max_age_seconds
    keep = history_bytes = 0
    for snapshot, size in zip(snapshots, store.sizes(s.id for s in snapshots), strict=True):
        # The newest is not counted, or a large project could keep no history at all.
        history_bytes += size if keep else 0
        too_much = snapshot.created < oldest_allowed or history_bytes > config.max_size_bytes
        if too_much and keep >= config.keep_last:
            break
        keep += 1
    store.forget(snapshot.id for snapshot in snapshots[keep:])
    freed = store.collect()
    runs.remove_unused(state, {snapshot.details.get("run", "") for snapshot in snapshots[:keep]})
    _remove_recovered(state, {snapshot.id for snapshot in snapshots[:keep]})
    mark_done(state)
    return len(snapshots) - keep, keep, freed


def _remove_recovered(state: State, kept: set[str]) -> None:
    """Delete the copies that a restore or rewind wrote out for checkpoints that have expired."""
    import shutil
    from pathlib import Path

    for path in Path(state.recovered_directory).glob("*"):
        if path.name.partition("-")[0] in kept:
            continue
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def mark_done(state: State) -> None:
    with open(state.retention_stamp, "a"):
        os.utime(state.retention_stamp)


def start_if_due(state: State) -> None:
    """Start `ddl gc` detached, so that no action waits for it or fails with it."""
    try:
        last = os.path.getmtime(state.retention_stamp)
    except OSError:
        last = 0
    if 0 <= time.time() - last + 1 < INTERVAL_SECONDS:
        return
    import contextlib
    import subprocess

    with contextlib.suppress(OSError):
        mark_done(state)
        subprocess.Popen(
            [own_program(), "gc", "--state", state.directory],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
