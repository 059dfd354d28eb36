"""Intervals, durations and the other forms that came with time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_fcl import Trace, TraceError, check
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language.resolve import read_formula
from tests.logic.naive import Naive
from tests.logic.strategies import SEEDED, text, timed_formulas, timed_traces


def timed(times, **columns):
    """The signals are strings of 0 and 1, or lists."""
    values = [map("1".__eq__, one) if isinstance(one, str) else one for one in columns.values()]
    rows = zip(times, *values, strict=True)
    return [{"time": time, "values": dict(zip(columns, row, strict=True))} for time, *row in rows]


def holds(formula, steps):
    return check(formula, Trace.from_steps(steps)).holds


@settings(SEEDED, max_examples=300)
@given(timed_formulas, st.lists(timed_traces, min_size=1, max_size=2))
def test_it_agrees_with_the_literal_reading(formula, runs):
    trace = Trace.from_runs(runs, Trace.from_steps(runs[0]).schema)
    judgement = judge(read_formula(text(formula), trace.schema), trace, measure=True)
    verdicts = [Naive(run).holds(formula) for run in runs]
    assert (judgement.failures == 0).tolist() == verdicts == (judgement.margins > 0).tolist()
    assert all("step" in str(one) for one in judgement.violations(0, "", 2))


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
        holds(formula, [{"values": {"p": True}}])


@pytest.mark.parametrize(
    "formula",
    [
        "iff iff TIME == 7 and count + norm + time + s == 4",
        "Ready = iff\niff and Ready",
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
