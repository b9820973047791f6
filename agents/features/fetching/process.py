"""Reads a page in a process of its own.

A slow server or a page that is costly to parse then holds up no other step of the worker, and Stop
or the time limit ends it wherever it is.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from agents.faults import Cancelled
from agents.features.fetching.page import MOST_SECONDS, Page, PageProblem

_POLL_SECONDS = 0.1


def fetch_page(
    url: str, hosts: str, cancelled: Callable[[], bool], seconds: int = MOST_SECONDS
) -> Page:
    """`hosts` is the repository's list. Raises PageProblem or Cancelled."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.reader", json.dumps([url, hosts, seconds])],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the worker, which then cancels the step.
    ) as reader:
        try:
            output = _output_of(reader, cancelled)
        finally:
            reader.kill()
    if reader.returncode == -signal.SIGALRM:
        raise PageProblem(f"The page was not read within {seconds} s: try another.")
    if reader.returncode:
        raise PageProblem(f"Reading the page failed with exit code {reader.returncode}.")
    answer = json.loads(output)
    if "problem" in answer:
        raise PageProblem(answer["problem"])
    return Page(**answer)


def _output_of(reader: subprocess.Popen[bytes], cancelled: Callable[[], bool]) -> bytes:
    while not cancelled():
        with suppress(subprocess.TimeoutExpired):
            return reader.communicate(timeout=_POLL_SECONDS)[0]
    raise Cancelled
