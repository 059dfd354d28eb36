"""The ten patterns of the Timescales benchmark, each as a past and as a future formula.

Their cost must not depend on the size of their bounds.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measure import Row, race
from pytest_fcl import Monitor, Trace, check

SIGNALS = "pqrs"

Run = list[str]
"""For each step, the signals that are true."""


class Pattern(NamedTuple):
    """In the formulas, `{a}` is the lower bound and `{b}` the upper."""

    past: str
    future: str
    episode: Callable[[int], Run]
    """From a distance in steps. It keeps the pattern if that is between the bounds."""
    is_gap: bool = False
    """The distance is one to keep: the episode breaks the pattern if it is within the bounds."""

    def formulas(self, bound: int, unit: str = "") -> list[str]:
        a, b = f"{_lower(bound)}{unit}", f"{bound}{unit}"
        return [text.format(a=a, b=b) for text in (self.past, self.future)]

    def keeping(self, bound: int, steps: int) -> Run:
        """At least that many steps. The first episode only just keeps the pattern."""
        low, high = (bound + 1, 2 * bound) if self.is_gap else (_lower(bound), bound)
        rng, run = random.Random(bound), self.episode(low if self.is_gap else high)
        while len(run) < steps:
            run += self.episode(rng.randint(low, high))
        return run

    def breaking(self, bound: int) -> Run:
        """An episode that is one step off."""
        return self.episode(bound if self.is_gap else bound + 1)


def _lower(bound: int) -> int:
    return 3 * bound // 10


def _apart(first: str, between: str, last: str, distance: int) -> Run:
    return [first, *[between] * (distance - 1), last]


_CLOSED = "r and not q and once q implies "
_OPENED = "q and not r and eventually r implies "
_RESPONDED = "(s implies once[{a}, {b}] p) and not (not s since[{b}, INF] p)"

PATTERNS = {
    "absence after q": Pattern(
        "once[0, {b}] q implies not p since q",
        "q implies never[0, {b}] p",
        partial(_apart, "q", "", "p"),
        is_gap=True,
    ),
    "absence before r": Pattern(
        "r implies historically[0, {b}] not p",
        "always (eventually[0, {b}] r implies not p until r)",
        partial(_apart, "p", "", "r"),
        is_gap=True,
    ),
    "absence between q and r": Pattern(
        _CLOSED + "not p since[{a}, {b}] q",
        _OPENED + "not p until[{a}, {b}] r",
        lambda distance: [*_apart("q", "", "r", distance), "p"],
    ),
    "always after q": Pattern(
        "once[0, {b}] q implies p since q",
        "q implies always[0, {b}] p",
        partial(_apart, "pq", "p", ""),
        is_gap=True,
    ),
    "always before r": Pattern(
        "r implies historically[0, {b}] p",
        "always (eventually[0, {b}] r implies p until r)",
        partial(_apart, "", "p", "pr"),
        is_gap=True,
    ),
    "always between q and r": Pattern(
        _CLOSED + "p since[{a}, {b}] q",
        _OPENED + "p until[{a}, {b}] r",
        lambda distance: [*_apart("pq", "p", "pr", distance), ""],
    ),
    "recurrence globally": Pattern(
        "once[0, {b}] p",
        "always eventually[0, {b}] p",
        lambda distance: _apart("p", "", "p", distance + 1),
    ),
    "recurrence between q and r": Pattern(
        _CLOSED + "once[0, {b}] (p or q) since q",
        _OPENED + "eventually[0, {b}] (p or r) until r",
        lambda distance: ["q", *3 * _apart("p", "", "p", distance + 1), "r"],
    ),
    "response globally": Pattern(
        _RESPONDED,
        "p implies eventually[{a}, {b}] s",
        partial(_apart, "p", "", "s"),
    ),
    "response between q and r": Pattern(
        _CLOSED + f"({_RESPONDED}) since q",
        _OPENED + "(p implies eventually[{a}, {b}] s) until r",
        lambda distance: ["q", *3 * _apart("p", "", "s", distance), "r"],
    ),
}


def steps_of(run: Run) -> list[dict[str, Any]]:
    return [{"values": {name: name in true for name in SIGNALS}} for true in run]


def _checked(formula: str, columns: dict[str, Any]) -> None:
    assert check(formula, Trace.from_columns(columns)).holds


def _monitored(formula: str, steps: list[dict[str, Any]]) -> None:
    monitor = Monitor(formula)
    for step in steps:
        monitor.step(step)
    assert monitor.finish().holds


def _for_check(run: Run) -> dict[str, Any]:
    kinds, places = np.unique(run, return_inverse=True)
    return {name: np.array([name in true for true in kinds])[places] for name in SIGNALS}


def rows() -> Iterator[Row]:
    """For each evaluator and tense, the pattern whose cost grows most with its bounds."""
    evaluators = [
        ("`check`", _checked, _for_check, 500_000),
        ("`Monitor`", _monitored, steps_of, 10_000),
    ]
    for evaluator, judge, prepare, steps in evaluators:
        costs: dict[str, list[tuple[float, str, float, float]]] = {"past": [], "future": []}
        for name, pattern in PATTERNS.items():
            runs = {bound: pattern.keeping(bound, steps) for bound in (10, 1000)}
            inputs = {bound: prepare(run) for bound, run in runs.items()}
            for index, found in enumerate(costs.values()):
                works = [partial(judge, pattern.formulas(b)[index], inputs[b]) for b in runs]
                seconds = zip(race(*works, repeats=3), runs.values(), strict=True)
                short, long = (1e9 * cost / len(run) for cost, run in seconds)
                found.append((long / short, name, short, long))
        for tense, found in costs.items():
            ratio, name, short, long = max(found)
            work = f"{evaluator}, Timescales' {tense} patterns with bounds of 1,000: the worst"
            measured = f"{name}: {long:,.0f} ns a step; {short:,.0f} ns with bounds of 10"
            yield Row(work, measured, ratio, "× bounds of 10", at_most=1.5)
