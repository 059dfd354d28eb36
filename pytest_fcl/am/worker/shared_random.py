"""The random generators that all code in a process shares: `random` and `numpy.random`."""

import os
import random
import sys
from _thread import RLock
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ENTROPY = random.Random(0)
"""NumPy gets this in place of the system's entropy. It asks for some even if it is given a seed."""
_LOCKS: dict[int, RLock] = {}
"""By process: a forked one must not wait for a thread that it did not inherit."""


def process_lock() -> RLock:
    """Held by the thread whose run may use the generators, or any other state of the process."""
    return _LOCKS.setdefault(os.getpid(), RLock())


def seed_shared(seed: int) -> None:
    random.seed(seed)
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random:
        numpy_random.seed(seed % 2**32)
        _ENTROPY.seed(seed + 1)


def save_shared() -> tuple[Any, Any]:
    numpy_random = sys.modules.get("numpy.random")
    if not numpy_random:
        return random.getstate(), None
    state = numpy_random.get_state(legacy=False)
    if state["bit_generator"] == "MT19937":
        # NumPy takes the words back one by one, which is many times faster from a list.
        state["state"]["key"] = state["state"]["key"].tolist()
    return random.getstate(), state


def restore_shared(saved: tuple[Any, Any]) -> None:
    random.setstate(saved[0])
    if saved[1]:
        sys.modules["numpy.random"].set_state(saved[1])


@contextmanager
def shared_seeded(seed: int) -> Iterator[None]:
    """Seed the generators, and afterwards leave them as they were."""
    with process_lock():
        outer = save_shared()
        try:
            seed_shared(seed)
            yield
        finally:
            restore_shared(outer)


def seed_new_generators_from_shared() -> None:
    """Make generators that are given no seed repeat too. This cannot be undone."""
    seed_any, seed_the_shared, draw = random.Random.seed, random.seed, random.getrandbits

    def or_drawn(seed: Any) -> Any:
        return draw(128) if seed is None else seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed_any(self, or_drawn(a), version)

    def seed_shared_repeatably(a: Any = None, version: int = 2) -> None:
        seed_the_shared(or_drawn(a), version)

    vars(random)["seed"] = seed_shared_repeatably
    random.Random.seed = seed_repeatably  # type: ignore[method-assign]
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random:
        vars(numpy_random.bit_generator)["randbits"] = _ENTROPY.getrandbits
        default_rng = numpy_random.default_rng
        vars(numpy_random)["default_rng"] = lambda seed=None: default_rng(or_drawn(seed))
