"""`check`, beside sentil. sentil computes a margin; only its sign is compared."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sentil

from benchmarks.measure import Row, race
from pytest_fcl import Trace, check

STEPS = 1_000_000
RESPONSE = "p implies within(1, {}) q"
OPERATORS = [
    ("A counting window", "p implies within(3, 50) q", 1),
    ("A past window", "p implies within(1, -50) q", 1),
    ("`until`", "p implies r until q", 1),
    ("Windows three deep", "p implies within(1, 10) within(2, 20) within(1, 30) q", 3),
]


def signals(window: int, holds: bool) -> dict[str, Any]:
    """A trigger in a tenth of the steps, and responses just dense enough."""
    rng = np.random.default_rng(window)
    p, q, r = (rng.random(STEPS) < share for share in (0.1, 1 / window, 0.9))
    q[::window] = True
    p[-window:] = False
    if not holds:
        p[STEPS // 2], q[STEPS // 2 : STEPS // 2 + window + 1] = True, False
    return {"p": p, "q": q, "r": r}


def ours(formula: str, make_trace: Any, data: object) -> bool:
    return check(formula, make_trace(data)).holds


def holds_in_sentil(invariant: str, times: list[float], columns: dict[str, list[float]]) -> bool:
    formula = sentil.Formula.parse(f"always({invariant})")
    return bool(formula.robustness(sentil.Trace(times, columns)) > 0)


def theirs(window: int, times: list[float], columns: dict[str, list[float]]) -> bool:
    return holds_in_sentil(f"(p>0.5) implies (eventually[1,{window}](q>0.5))", times, columns)


def theirs_from_dicts(window: int, times: list[float], steps: list[dict[str, Any]]) -> bool:
    return theirs(window, times, {name: [step["values"][name] for step in steps] for name in "pq"})


def beside_sentil(window: int) -> Iterator[Row]:
    formula, times = RESPONSE.format(window), list(map(float, range(STEPS)))
    for holds in (False, True):
        arrays = {name: signals(window, holds)[name] for name in "pq"}
        lists = {name: column.astype(float).tolist() for name, column in arrays.items()}
        pairs = zip(arrays["p"].tolist(), arrays["q"].tolist(), strict=True)
        steps = [{"values": {"p": p, "q": q}} for p, q in pairs]
        races = {
            "arrays": (
                partial(ours, formula, Trace.from_columns, arrays),
                partial(theirs, window, times, lists),
            ),
            "dicts": (
                partial(ours, formula, Trace.from_steps, steps),
                partial(theirs_from_dicts, window, times, steps),
            ),
        }
        assert {side() for sides in races.values() for side in sides} == {holds}
    for source, sides in races.items():
        own, peer = race(*sides, repeats=15)
        work = f"`check`, 1M steps from {source}, window {window:,}"
        measured = f"{own * 1e3:.3g} ms; sentil {peer * 1e3:.3g} ms"
        yield Row(
            work, measured, peer / own, "× sentil", at_least=20 if source == "arrays" else 1.2
        )


FLOAT_FORMULAS = {
    "x > 0.7 implies eventually[5, 40] y > 0.3": "eventually[5,40](y>0.3)",
    "x > 0.7 implies always[0, 20] y > -0.5": "always[0,20](y>-0.5)",
    "x > 0.7 implies (x > -1 until[2, 30] y > 0.9)": "(x>-1) until[2,30] (y>0.9)",
}
"""Each with its consequent as sentil writes it."""


def floats_beside_sentil() -> Iterator[Row]:
    x, y = np.random.default_rng(0).random((2, STEPS))
    x[-50:], y[::20] = 0, 1
    times, lists = list(map(float, range(STEPS))), {"x": x.tolist(), "y": y.tolist()}
    for formula, consequent in FLOAT_FORMULAS.items():
        own = partial(ours, formula, Trace.from_columns, {"x": x, "y": y})
        peer = partial(holds_in_sentil, f"(x>0.7) implies ({consequent})", times, lists)
        assert own() == peer()
        own_time, peer_time = race(own, peer, repeats=15)
        measured = f"{own_time * 1e3:.3g} ms; sentil {peer_time * 1e3:.3g} ms"
        work = f"`{formula}`, 1M steps from arrays"
        yield Row(work, measured, peer_time / own_time, "× sentil", at_least=20)


def churning_steps(components: int, length: int, turnover: float = 0.01) -> list[dict[str, Any]]:
    rng, alive, born = random.Random(0), [f"c{n}" for n in range(components)], components
    steps = []
    for _ in range(length):
        for place in rng.sample(range(components), max(1, int(components * turnover))):
            alive[place], born = f"c{born}", born + 1
        units = [{"id": id, "hp": rng.randrange(9)} for id in alive]
        asked, served = ([id for id in alive if rng.random() < share] for share in (0.1, 0.5))
        steps.append({"components": {"Units": units}, "ensembles": {"Ask": asked, "Serve": served}})
    return steps


QUANTIFIED = "forall u in Units: u in Ask implies within(1, 10) u in Serve"


def rows() -> Iterator[Row]:
    for window in (10, 10_000):
        yield from beside_sentil(window)
    yield from floats_beside_sentil()
    arrays = signals(10, holds=True)
    plain = partial(ours, RESPONSE.format(10), Trace.from_columns, arrays)
    for work, formula, operators in OPERATORS:
        own, simplest = race(partial(ours, formula, Trace.from_columns, arrays), plain, repeats=15)
        ratio, unit = own / operators / simplest, "× the simplest, per operator"
        yield Row(f"{work}, 1M steps", f"{own * 1e3:.3g} ms", ratio, unit, at_most=3)
    [own] = race(partial(ours, QUANTIFIED, Trace.from_steps, churning_steps(1000, 1000)))
    work = "Quantified response, 1,000 components × 1,000 steps, from dicts"
    yield Row(work, f"{own * 1e3:.3g} ms", 1 / own, "M component-steps/s", at_least=3)
