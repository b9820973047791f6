"""Keeps the garbage collector out of a process's start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collecting() -> Iterator[None]:
    """What start-up makes lives until the end, so collecting garbage would only delay it."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
