"""A guarded step of the fleet: what `Manager` costs beyond the AM, and what it keeps."""

import gc
import io
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.measure import ROOT, Row
from pytest_fcl import Manager

FLEET = ROOT / "examples/fleet"
STEPS = 2000
LONG_STEPS = int(os.environ.get("GUARD_STEPS", "50000"))

_CLOCKED = """
import time

def _clocked(method):
    def call(self, components, environment, group_ids, step):
        start = time.perf_counter()
        method(self, components, environment, group_ids, step)
        self.seconds = getattr(self, "seconds", 0) + time.perf_counter() - start
        if step == {steps}:
            print(self.seconds)
    return call

Dispatcher.assign_requests = _clocked(Dispatcher.assign_requests)
Dispatcher.assign_cars = _clocked(Dispatcher.assign_cars)
"""


def guarded(am: Path, **options: Any) -> Manager:
    return Manager(am, FLEET / "fleet.fcdsl", fallback=FLEET / "fallback.py", **options)


def drive(manager: Manager, steps: int) -> Iterator[float]:
    """An evening without end. Gives the seconds that each call took."""
    sys.path.insert(0, str(FLEET))
    simulator = import_module("simulator")
    city = simulator.City(random.Random(1), 8, float("inf"))
    for _ in range(steps):
        state = simulator.state(city) | {"step_limit": None}
        start = time.perf_counter()
        assignments = manager.assign(state)
        yield time.perf_counter() - start
        simulator.carry_out(city, assignments)
        city.run(simulator.STEP_SECONDS)
        city.waits.clear()  # They are the simulator's own, and would hide what we measure.


def cost(work: str, source: str, has_checkpoint: bool = False, at_most: float | None = 1) -> Row:
    """By the wall clock, since the worker's part counts too. The AM times itself."""
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        am = Path(folder, "am.py")
        am.write_text(source + _CLOCKED.format(steps=STEPS), encoding="utf-8")
        checkpoint = Path(folder, "checkpoint") if has_checkpoint else None
        with guarded(am, checkpoint=checkpoint) as manager:
            whole = statistics.median(drive(manager, STEPS)) * 1e3
    own = float(printed.getvalue().split()[-1]) / STEPS * 1e3
    measured = f"{whole:.2f} ms, of which the AM {own:.2f}"
    return Row(
        f"`Manager`, a step of the fleet, {work}", measured, whole - own, "ms", None, at_most
    )


def memory() -> Row:
    """Set GUARD_STEPS for a longer run."""
    blocks = []
    with guarded(FLEET / "valid.py", in_process=True) as manager:
        for step, _ in enumerate(drive(manager, LONG_STEPS), 1):
            if step in (LONG_STEPS // 10, LONG_STEPS):
                gc.collect()
                blocks.append(sys.getallocatedblocks())
    work = f"`Manager`, memory after {LONG_STEPS:,} steps of the fleet"
    measured = f"{blocks[1] - blocks[0]:+,} blocks of {blocks[0]:,}"
    return Row(work, measured, blocks[1] / blocks[0], "× after a tenth of them", at_most=1.01)


def rows() -> Iterator[Row]:
    valid = (FLEET / "valid.py").read_text("utf-8")
    crowding = (FLEET / "fallback.py").read_text("utf-8").replace('"park"', '"charge"')
    yield cost("with a fallback", valid)
    yield cost("with a checkpoint too", valid, has_checkpoint=True, at_most=None)
    yield cost("if nearly every step falls back", crowding, at_most=None)
    yield memory()
