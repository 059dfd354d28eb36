"""Makes Python's garbage collector run less often. It is slow to walk many recorded steps."""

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
