"""Large whole numbers and vectors."""

import re

import pytest

from pytest_fcl import Monitor, Trace, TraceError, check
from tests.logic.strategies import holds

NANOSECONDS = 1_700_000_000_000_000_000


@pytest.mark.parametrize("b", [NANOSECONDS, NANOSECONDS * 10**6])
@pytest.mark.parametrize(
    "formula",
    [
        "a - b == 100",
        "a > b and a != b and -a < -b",
        "a - 100 == b and a + 0.25 > b + 0.25",
        "a * 2 - b * 2 == 200 and a / 1 > b / 1",
        "abs(-a) == a and floor(a) == a and max(a, b) == a and min(a, INF) == a",
        "1700000000000000100 - 1700000000000000000 == 100",
        "seconds * 1000000000 + 1 == 1700000000000000001",
        "seconds * 1000000000 + 1 > 1.7e18",
        "sum(c in Clocks: c.at) - 2 * b == 100 and mean(c in Clocks: c.at) == b + 50",
        'argmax(c in Clocks: c.at) == {"late"}',
    ],
)
def test_large_whole_numbers_are_exact(formula, b):
    clocks = [{"id": "late", "at": b + 100}, {"id": "early", "at": b}]
    values = {"a": b + 100, "b": b, "seconds": 1_700_000_000}
    step = {"values": values, "components": {"Clocks": clocks}}
    assert holds(formula, [step])
    assert not holds(f"not ({formula})", [step])


@pytest.mark.parametrize(
    "formula",
    [
        "v[0] == 3 and norm(v) == 5 and distance(v, w) == 4",
        "v != w and v == prev(v) and v != none",
        "goal != none implies distance(v, goal) == 2 and goal[1] == 6",
        "forall i in {0, 1}: v[i] >= w[i]",
    ],
)
def test_vectors(formula):
    steps = [{"values": {"v": [3, 4], "w": (3, 0), "goal": goal}} for goal in ([3, 6], None)]
    assert holds(formula, steps)
    assert not holds(f"not ({formula})", steps)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("v[2] > 0", "In step 1, `v` has the entries 0 to 1, so there is no `v[2]`."),
        ("distance(v, w) > 0", "have the lengths 2 and 3."),
        ("norm(goal) > 0", "In step 2, `goal` is none, but a vector is needed. Guard it"),
    ],
)
def test_a_vector_that_does_not_fit_is_an_error(formula, message):
    steps = [{"values": {"v": [3, 4], "w": [1, 2, 3], "goal": goal}} for goal in ([3, 6], None)]
    with pytest.raises(TraceError, match=re.escape(message)):
        check(formula, Trace.from_steps(steps))
    monitor = Monitor(formula)
    assert message in str([str(one) for step in steps for one in monitor.step(step)])
