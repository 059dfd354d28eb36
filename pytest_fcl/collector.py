"""Python's collector. The steps that runs record are no garbage, and to walk them often is slow."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 100_000


def collect_rarely() -> None:
    """For a process that is ours alone. A threshold of 0 means never, and stays."""
    threshold = gc.get_threshold()[0]
    if threshold:
        gc.set_threshold(max(threshold, _ALLOCATIONS_PER_COLLECTION))


@contextmanager
def collecting_rarely() -> Iterator[None]:
    thresholds = gc.get_threshold()
    collect_rarely()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
