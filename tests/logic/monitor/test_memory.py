"""What a monitor holds does not grow with the length of the run."""

import gc
import random
from types import CodeType, FunctionType, ModuleType

import pytest

from pytest_fcl import Monitor


def references(monitor):
    """How many references can be reached from it, short of the program's own code."""
    seen, waiting, count = set(), [monitor], 0
    while waiting:
        thing = waiting.pop()
        if id(thing) in seen or isinstance(thing, type | ModuleType | CodeType):
            continue
        if isinstance(thing, FunctionType) and "__name__" in thing.__globals__:
            held = list(thing.__closure__ or ())
        else:
            held = gc.get_referents(thing)
        seen.add(id(thing))
        waiting += held
        count += len(held)
    return count


def traffic(first, last):
    """One unit stays for good, and the others for four steps. `off` never holds."""
    for now in range(first, last):
        chance = random.Random(now % 100).random
        ids = [-1, *range(now, now + 4)]
        yield {
            "time": now // 2,
            "components": {"Units": [{"id": id, "hp": int(chance() * 3)} for id in ids]},
            "ensembles": {"Red": [id for id in ids if chance() < 0.5], "Blue": []},
            "values": {"p": chance() < 0.5, "q": chance() < 0.3, "off": False},
        }


def growth(formula):
    monitor, sizes = Monitor(formula), []
    for first, last in ((0, 200), (200, 800)):
        for step in traffic(first, last):
            monitor.step(step)
        sizes.append(references(monitor))
    return sizes[1] - sizes[0]


@pytest.mark.parametrize(
    "formula",
    [
        "p implies within(2, 10) q",
        "p implies eventually off",
        "p and MAX > 0 implies within(1, MAX) off",
        "p implies within(3, MAX) off",
        "p implies always not off",
        "p implies not off until off",
        "always (p implies eventually (q and eventually off))",
        "always eventually off",
        "eventually always not off",
        "p implies within(1, 5) (q until off)",
        "(eventually off) implies always p",
        "p and MAX > 3 implies eventually off",
        "within(0.8 * MAX, MAX) p",
        "p implies historically not off and (p since q)",
        "p implies within(3, -20) q or within(0.5 * BEG, -BEG) q",
        "p implies once eventually off",
        "p since eventually off",
        "forall u in Units: eventually u in Blue",
        "forall u in Red: eventually (u in Blue or removed(u))",
        "forall u in Red: within(1, 3) u.hp > prev(u.hp)",
        "forall u in Red: exists v in Units: once (u in Red and v in Red) and next u.hp == v.hp",
        "|{u in Units | eventually u in Blue}| >= 1",
        "p implies eventually[2s, INF] off and always[3, INF] not off",
        "p implies eventually[0, 1d] q and not off until[1s, 5s] q",
        "count[2s, INF](p) >= count[0, 5s](eventually off) + prev(STEP, 9)",
        "forall u in Red: u.hp > 0 since[1s, 3s] u in Red",
    ],
)
def test_it_is_flat(formula):
    assert growth(formula) <= 50


@pytest.mark.parametrize(
    "formula", ["p implies within(0.8 * MAX, MAX) q", "within(1, 0.5 * MAX) off"]
)
def test_arithmetic_on_max_keeps_more(formula):
    assert growth(formula) > 500
