"""Speeds up a process's start, by keeping the garbage collector away from its imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_frozen() -> Iterator[None]:
    """For a block that makes many objects which live as long as the process.

    Every Dagster run is a new process. Searching its modules for garbage, while they load and
    again at the exit, would be a quarter of a short run's CPU time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
