"""Runs share a process and a message only where each still goes as it would alone."""

import gc
import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from pytest_fcl import SimulatorError, limits
from pytest_fcl.adaptation.case import Case
from pytest_fcl.am.worker.footprint import Footprint
from pytest_fcl.am.worker_host import WorkerHost
from pytest_fcl.domains.dragon import simulate as simulate_dragon
from tests.adaptation.systems import ALL_FARM, dragon_am, loop_for, play

VALID = (Path(__file__).parents[2] / "examples/dragon/valid.py").read_text(encoding="utf-8")
CASES = [Case(seed, {"farmer_count": count}) for seed, count in enumerate([2, 2, 3, 5, 2, 5])]


def counting(head, count):
    """It acts on a count that would go on from run to run. The first runs leave it alone."""
    village = f"""
        count = {count} if len(components) > 4 else 0
        for c in components:
            environment.assign_group(c, "cave" if count % 7 == 3 else "farm")
    """
    return dragon_am(village, head=head)


def keeping_in(imports, place):
    head = f"{imports}\ndef tick(it):\n    it.n = getattr(it, 'n', 0) + 1\n    return it.n"
    return counting(head, f"tick({place})")


MORE_DIGITS = "setcontext(Context(digits := getcontext().prec + 1)) or digits"
KEEPING = {
    "module": counting("import itertools; ticks = itertools.count()", "next(ticks)"),
    "library": keeping_in("import math", "math"),
    "library class": keeping_in("import collections", "collections.Counter"),
    "library function": keeping_in("from statistics import mean", "mean"),
    "library table": counting("import copy", "copy.dispatch_table.setdefault(1, step)"),
    "base class": keeping_in("", "DragonHuntAdaptation"),
    "class of a view": keeping_in("", "type(environment.farm)"),
    "setting": counting("import numpy", "len(numpy.seterr(all='raise')['over']) + step"),
    "context": counting("from decimal import *", MORE_DIGITS),
    "random": counting("import random", "random.randrange(7)"),
    "numpy.random": counting("import numpy", "int(numpy.random.normal() * 9)"),
    "unseeded": counting("from random import Random", "Random().randrange(7)"),
    "output": counting("", "print(step) or step"),
    "warning": counting("import numpy", "int(numpy.isnan(numpy.mean([])))"),
    "crash": counting("import numpy", "len(numpy.ones(10**10))"),
}  # fmt: skip


@pytest.fixture
def messages(monkeypatch):
    """How many runs each message to the worker had a step of."""
    sizes, step = [], WorkerHost.step
    monkeypatch.setattr(WorkerHost, "step", lambda *both: sizes.append(len(both[1])) or step(*both))
    return sizes


def alone(am, case, **settings):
    with loop_for(am, **settings) as loop:
        return loop.run(case)


@pytest.mark.parametrize("kind", KEEPING)
def test_no_state_of_an_am_passes_between_runs(kind):
    with loop_for(KEEPING[kind]) as loop:
        runs = list(loop.runs(CASES))
    assert runs[-1] == alone(KEEPING[kind], CASES[-1])
    assert kind == "crash" or runs[-1].faults == []


@pytest.mark.parametrize("kind", ["module", "base class", "random", "numpy.random"])
def test_in_process_runs_are_those_of_the_worker(kind):
    with loop_for(KEEPING[kind], in_process=True) as loop:
        assert list(loop.runs(CASES))[-1] == alone(KEEPING[kind], CASES[-1])


@pytest.mark.parametrize("head", ["", "import numpy, math, dataclasses, typing, collections\n"])
def test_plain_runs_go_side_by_side(messages, head):
    with loop_for(head + VALID, measure_arcs=True) as loop:
        runs = list(loop.runs(CASES))
        assert max(messages) == len(CASES) - 1
        assert runs == [loop.run(case) for case in CASES]


def test_runs_do_not_take_each_others_memory(monkeypatch):
    monkeypatch.setattr(limits, "AM_MEMORY_BYTES", 200_000_000)
    head = "try: table = bytes(60_000_000)\nexcept MemoryError: table = None"
    with loop_for(dragon_am(f"assert table\n{ALL_FARM}", head=head)) as loop:
        assert [run.faults for run in loop.runs(CASES)] == [[]] * len(CASES)


def test_a_run_that_never_returns_takes_no_other_with_it():
    am = dragon_am(f"while len(components) == 4: pass\n{ALL_FARM}")
    with loop_for(am, timeout=0.3) as loop:
        assert [run.stopped for run in loop.runs(CASES[:4])] == [None, None, "timeout", None]


SIMULATOR = """
import math, random as shared, threading, numpy
from pytest_fcl.domains.dragon import simulate as play
class Clock: now = 0
now, table, lock = 0, {{"now": 0}}, threading.Lock()
def simulate(random, farmer_count):
    global now
    game, assignments = play(random, farmer_count), None
    if farmer_count > 2:
        {start}
    for _ in range(4):
        state = game.send(assignments)
        if farmer_count > 2:
            {tick}
            state["farm"].wheat = {value}
        assignments = yield state
"""
PLACES = ["now", "table['now']", "Clock.now", "math.now", "simulate.now"]
KEEPERS = [(f"{place} = 0", f"{place} += 1", place) for place in PLACES]
KEEPERS += [("pass", "pass", "shared.random()"), ("pass", "pass", "numpy.random.rand()")]


def simulator_of(start, tick, value):
    module = ModuleType("game")
    exec(SIMULATOR.format(start=start, tick=tick, value=value), vars(module))
    return module.simulate


@pytest.mark.parametrize("keeper", KEEPERS, ids=lambda keeper: keeper[2])
def test_a_simulator_with_state_of_its_own_has_one_run_at_a_time(keeper, monkeypatch):
    monkeypatch.setattr("math.now", 0, raising=False)
    simulator = simulator_of(*keeper)
    with loop_for(VALID, simulator=simulator, in_process=True) as loop:
        runs = list(loop.runs(CASES))
    singles = [alone(VALID, case, simulator=simulator, in_process=True) for case in CASES]
    assert [(run.steps, run.faults) for run in runs] == [(run.steps, run.faults) for run in singles]


@pytest.mark.parametrize("statement", ["lock.locked()", "open", "print()", "numpy.loadtxt"])
def test_what_cannot_be_looked_into_is_not_interleaved(statement):
    footprint = Footprint([simulator_of(statement, "pass", 1)])
    assert footprint.prints
    assert not Footprint([simulator_of("numpy.sqrt(math.pi)", "pass", 1)]).prints


def test_a_simulators_error_comes_after_the_runs_before_it():
    with loop_for(VALID, in_process=True) as loop:
        runs = loop.runs([*CASES[:3], Case(9, {"farmer_count": -1}), *CASES])
        assert [next(runs).case for _ in range(3)] == CASES[:3]
        with pytest.raises(SimulatorError, match="Seed 9, before step 1"):
            next(runs)


def process_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    chance = random.getstate(), repr(np.random.get_state())
    places = list(sys.path), set(sys.modules), dict(os.environ), Path.cwd()
    return handlers, chance, places, gc.isenabled(), sys.gettrace(), threading.enumerate()


@pytest.mark.parametrize("in_process", [False, True])
def test_threads_at_once_get_their_own_runs_and_leave_no_mark(in_process):
    simulator = simulator_of("now = 0", "now += shared.random()", "now")

    def sweep():
        settings = {"in_process": in_process, "measure_arcs": True}
        with loop_for(KEEPING["random"], simulator=simulator, **settings) as loop:
            return list(loop.runs(CASES * 5))

    sweep()
    before = process_state()
    serial = sweep()
    with ThreadPoolExecutor() as pool:
        sweeps = [pool.submit(sweep) for _ in range(2)]
    assert [one.result() for one in sweeps] == [serial, serial]
    assert process_state() == before


def test_a_run_says_whether_its_seed_mattered():
    assert not play(dragon_am(), simulator=simulate_dragon).used_chance
    assert play(VALID).used_chance
    assert play(KEEPING["random"]).used_chance
    drawing = simulator_of("pass", "shared.random()", 1)
    assert alone(dragon_am(), CASES[2], simulator=drawing).used_chance


SETTINGS = """
import random, time
from msgspec import Struct, field
from pytest_fcl import read_yaml
made = []

class Inner(Struct):
    {inner}

class Outer(Struct):
    parts: list[Inner | None]

def simulate(rng):
    yield read_yaml("settings.yaml", Outer)
"""


def footprint_of_settings(inner):
    names = {"__name__": "settings"}
    exec(SETTINGS.format(inner=inner), names)
    return Footprint([names["simulate"]]), names


def test_what_reading_settings_runs_is_looked_into():
    assert not footprint_of_settings("size: int = 3")[0].draws
    assert footprint_of_settings("size: float = field(default_factory=random.random)")[0].draws
    assert not footprint_of_settings("at: float = field(default_factory=time.time)")[0].is_known
    footprint, names = footprint_of_settings("def __post_init__(self): made.append(1)")
    assert footprint.is_untouched()
    names["Inner"]()
    assert not footprint.is_untouched()
