"""Removes the containers that killed workers, and tasks stopped between two steps, leave behind."""

import logging
import time
from functools import partial
from pathlib import Path

from agents.adapters.sandbox import SandboxFault
from agents.adapters.sandbox.containers import slots_in_engine, slots_on_disk, vacate
from agents.adapters.sandbox.engine import engine_problem
from agents.harness.sandboxes import MARKING_SLOT, SIDE_SLOT, has_work
from agents.queries.configuration import container_slots

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 60
_DOCTOR_SECONDS = 120


class Reaper:
    """Lists Docker's containers once at the start, if it was ever used, and then only on need."""

    def __init__(self) -> None:
        self._must_list = container_slots().is_dir()
        self._not_before = 0.0

    def reap(self) -> None:
        if time.monotonic() < self._not_before:
            return
        slots = container_slots()
        leftovers = {slot for slot in slots_on_disk(slots) if not _is_in_use(slot)}
        if not (leftovers or self._must_list):
            return
        try:
            if problem := engine_problem():
                raise SandboxFault(problem)
            for slot in leftovers | slots_in_engine(slots):
                vacate(slot, partial(_is_in_use, slot))
            self._must_list = False
        except SandboxFault as fault:
            logger.debug("Leftover containers must wait: %s", fault)
            self._not_before = time.monotonic() + _RETRY_SECONDS


def _is_in_use(slot: Path) -> bool:
    if slot.name.removeprefix(MARKING_SLOT).removeprefix(SIDE_SLOT).isdecimal():
        return has_work(slot)
    try:  # `daedalus doctor` has a slot that belongs to no task.
        return time.time() - slot.stat().st_mtime < _DOCTOR_SECONDS
    except FileNotFoundError:
        return False
