"""Intervals, durations and the other forms that came with time."""

import numpy as np
import pytest

from benchmarks.timescales import PATTERNS, steps_of
from pytest_fcl import Monitor, Trace, TraceError, check
from tests.logic.strategies import holds


def timed(times, **columns):
    """The signals are strings of 0 and 1, or lists."""
    values = [map("1".__eq__, one) if isinstance(one, str) else one for one in columns.values()]
    rows = zip(times, *values, strict=True)
    return [{"time": time, "values": dict(zip(columns, row, strict=True))} for time, *row in rows]


@pytest.mark.parametrize(
    ("formula", "q", "expected"),
    [
        ("p implies eventually[0, 20s] q", "000001", [4]),
        ("p implies eventually[11s, 19s] q", "111111", [3]),
        ("p implies eventually[2, 3] q", "110001", [4]),
        ("p implies within(2, 20s) q", "101011", [4]),
        ("p implies always[10s, 1min] q", "011011", [4]),
        ("p implies never[2, 4] q", "110100", [4]),
        ("p implies q until[3, 5] not q", "110000", [3]),
        ("p implies eventually[0, 1h] q", "000000", []),
        ("once[0, 20s] q", "100001", [4, 5]),
    ],
)
def test_a_violation_comes_in_the_step_that_settles_it(formula, q, expected):
    monitor, steps = Monitor(formula), timed(range(0, 60, 10), p="100000", q=q)
    assert [number for number, step in enumerate(steps, 1) for _ in monitor.step(step)] == expected


def test_an_obligation_has_its_deadline_in_seconds_or_in_steps():
    monitor = Monitor("p implies eventually[0, 30s] q and eventually[3, 4] q")
    for step in timed([100, 112.5], p="10", q="00"):
        monitor.step(step)
    found = {(one.seconds_left, one.deadline, one.steps_left) for one in monitor.obligations}
    assert found == {(17.5, None, None), (None, 5, 2)}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("p implies eventually[0, 300ms] q", True),
        ("p implies eventually[0, 299.999ms] q", False),
        ("p implies eventually[0.3 s, 0.3 s] q", True),
        ("Limit = 1min / 200\np implies within(1, Limit) q", True),
        ("q implies within(2, -300ms) true", True),
        ("q implies TIME == 300ms", True),
        ("TIME - prev(TIME) != 100ms or q", True),
        ("TIME - prev(TIME) != 100ms", False),
        ("STEP == 3 implies count[0, 0s](true) == 1", True),
        ("STEP == 4 implies count[0, 0s](true) == 2", True),
        ("STEP == 4 implies not eventually[0, 0s] q", True),
        ("within(1, 0s) p", True),
        ("p implies within(1, 0s) p", False),
        ("q <-> once[200ms, INF] p and not previously q and TIME > 0.25", True),
        ("p implies q ↔ not p", True),
        ("prev(STEP, 2) == max(1, STEP - 2)", True),
    ],
)
def test_times_are_exact_and_steps_may_share_one(formula, expected):
    assert holds(formula, timed([0.1, 0.3, 0.4, 0.4], p="1000", q="0010")) == expected


@pytest.mark.parametrize("formula", ["false implies once[0, 1s] p", "TIME >= 0", "1 < 2s"])
def test_a_duration_needs_a_time(formula):
    with pytest.raises(TraceError, match="needs the time"):
        check(formula, Trace.from_columns({"p": [True]}))
    with pytest.raises(TraceError, match="needs the time"):
        Monitor(formula).step({"values": {"p": True}})


@pytest.mark.parametrize(
    "formula",
    [
        "iff iff TIME == 7 and count + norm + time + s == 4",
        "Ready = iff\niff and Ready",
        "Ready = iff\niff ∧ Ready",
        "Ready = iff\niff not in {false}",
        "count[0, 1](iff) == count",
        "`cpu-load` == 2 and `next` == 3",
        "forall iff in {1}: iff == 1",
    ],
)
def test_a_name_of_the_trace_wins_over_a_new_word(formula):
    ones = dict.fromkeys(["count", "norm", "time", "s"], 1)
    assert holds(formula, [{"values": {"iff": True, "TIME": 7, "cpu-load": 2, "next": 3, **ones}}])


@pytest.mark.parametrize(
    "formula",
    [
        "T = x\neventually (p and x - T <= 2)",
        "Deadline = TIME + 2s\neventually (p and TIME <= Deadline)",
        "Old = abs(x)\nalways abs(x) == Old",
    ],
)
def test_a_definition_that_is_taken_for_a_memory_is_warned_of(formula):
    with pytest.warns(UserWarning, match="remembers nothing"):
        holds(formula, timed([0, 9], p="01", x=[0, 9]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("formula", ["Half = 0.5 * x\nx >= Half", "T = x\nT >= prev(T)"])
def test_a_definition_that_does_not_cancel_is_not(formula):
    assert holds(formula, timed([0, 9], x=[0, 9]))


@pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
@pytest.mark.parametrize("unit", ["", "s"])
def test_a_pattern_of_timescales_holds_up_to_its_bound(pattern, unit):
    kept = pattern.keeping(10, steps=40)
    for run, expected in (kept, True), (kept + pattern.breaking(10), False):
        steps = [{**step, "time": number} for number, step in enumerate(steps_of(run))]
        assert [holds(formula, steps) for formula in pattern.formulas(10, unit)] == [expected] * 2


@pytest.mark.parametrize("word", ["eventually", "always", "once", "historically"])
@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 7), (3, 40), (16, 24), (9, 500), (200, 300)])
def test_an_interval_slides_over_arrays(word, low, high):
    rng, is_universal = np.random.default_rng(high), word in ("always", "historically")
    q = (rng.random(150) < 0.05) != is_universal
    direction = 1 if word in ("eventually", "always") else -1
    distances = direction * (np.arange(150) - np.arange(150)[:, None])
    windows = [q[(low <= row) & (row <= high)] for row in distances]
    expected = np.array([window.all() if is_universal else window.any() for window in windows])
    trace = Trace.from_columns({"q": q, "expected": expected})
    assert check(f"expected iff {word}[{low}, {high}] q", trace).holds
