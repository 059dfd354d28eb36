"""The monitor's verdicts are those of `check`, and come as soon as they are certain."""

import pickle
import random
import re
from itertools import accumulate, product

import pytest
from hypothesis import given, settings

from pytest_fcl import Monitor, Trace, check
from tests.logic.strategies import CASES, SEEDED, continued, formulas, text, traces


def signals(**columns):
    """From strings of 0 and 1."""
    rows = zip(*columns.values(), strict=True)
    return [{"values": dict(zip(columns, map("1".__eq__, row), strict=True))} for row in rows]


def failing_steps(formula, steps):
    monitor = Monitor(formula)
    found = [number for number, step in enumerate(steps, 1) for _ in monitor.step(step)]
    return found + ["finish" for _ in monitor.finish().violations]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_semantics(case):
    monitor = Monitor(case["formula"])
    violations = [one for step in case["steps"] for one in monitor.step(step)]
    result = monitor.finish()
    violations += result.violations
    assert result.holds == case["holds"] == (not violations)
    for violation in violations:
        first, last = violation.steps
        assert 1 <= first <= last <= len(case["steps"])
        assert "step" in str(violation)


@settings(SEEDED, max_examples=600)
@given(formulas, traces)
def test_it_ends_with_the_verdict_of_check(formula, steps):
    monitor = Monitor(text(formula))
    early = [one for step in steps for one in monitor.step(step)]
    result = monitor.finish()
    assert result.holds == check(text(formula), Trace.from_steps(steps)).holds
    assert result.holds == (not early and not result.violations)


@pytest.mark.parametrize(
    "conclusion",
    [
        "within(1, 3) x > 1",
        "within(2, 4) q",
        "eventually[2, 4] x >= 1.5",
        "always[1, 3] x > 0",
        "q until[1, 3] x < 1",
        "not eventually[1, 2] x == 2",
        "not always[0, 2] q",
        "not within(1, 2) q",
        "eventually[2s, 4s] x >= 1.5",
        "always[1s, 3s] x > 0",
        "within(1, 2s) q",
        "not eventually[0, 1s] q",
        "once[0, 2s] q",
        "within(1, -2s) q",
    ],
)
def test_with_only_signals_each_trigger_fails_as_in_check(conclusion):
    rows = product([False, True], [False, True], [0, 0.5, 1, 1.5, 2])
    choices = [{"values": dict(zip("pqx", row, strict=True))} for row in rows]
    rng = random.Random(0)
    steps = rng.choices(choices, k=50)
    if re.search(r"\ds", conclusion):
        times = accumulate(rng.choices([0, 1, 1, 3], k=50), initial=-9)
        steps = [step | {"time": time} for step, time in zip(steps, times, strict=False)]
    trace = Trace.from_steps(steps)
    verdicts = [check(f"p and STEP == {n} implies {conclusion}", trace).holds for n in range(1, 51)]
    assert len(failing_steps(f"p implies {conclusion}", steps)) == verdicts.count(False) > 0


@pytest.mark.parametrize(
    "formula", ["p implies eventually[1, 2] q", "p implies once q", "p until q"]
)
def test_signals_alone_are_a_step(formula):
    monitor, twin = Monitor(formula), Monitor(formula)
    for number, step in enumerate(signals(p="1101100110", q="0000010000")):
        assert monitor.step_values(step["values"]) == twin.step(step)
        assert monitor.obligations == twin.obligations
        if number % 4 == 3:
            monitor = pickle.loads(pickle.dumps(monitor))
    result = monitor.finish()
    assert result == twin.finish()
    assert not result.holds


@settings(SEEDED, max_examples=100)
@given(formulas, traces)
def test_a_copy_goes_on_as_the_original_does(formula, steps):
    monitor, twin = Monitor(text(formula)), Monitor(text(formula))
    for step in steps:
        assert twin.step(step) == monitor.step(step)
        twin = pickle.loads(pickle.dumps(twin))
        assert twin.obligations == monitor.obligations
    assert twin.finish() == monitor.finish()


@settings(SEEDED, max_examples=400)
@given(formulas, traces, traces)
def test_no_continuation_undoes_an_early_violation(formula, steps, later):
    monitor = Monitor(text(formula))
    seen = next((steps[:n] for n, step in enumerate(steps, 1) if monitor.step(step)), None)
    if seen is None or seen[-1].get("final"):
        return
    for start in range(len(later) + 1):
        assert not check(text(formula), Trace.from_steps(continued(seen, later[start:]))).holds


@pytest.mark.parametrize(
    ("formula", "p", "q", "expected"),
    [
        ("always p", "11011", "00000", [3]),
        ("never q", "00000", "01000", [2]),
        ("within(MAX, MAX) p", "11011", "00000", [3]),
        ("eventually q", "00000", "00000", ["finish"]),
        ("within(1, 3) q", "00000", "00001", [3]),
        ("within(3, 4) q", "00000", "00111", [2]),
        ("p implies within(2, 3) q", "10000", "00010", [3]),
        ("p implies within(1, 3) q", "00010", "00000", ["finish"]),
        ("p implies not within(2, 4) q", "10000", "01100", [3]),
        ("p implies next q", "01000", "00000", [3]),
        ("p until q", "11011", "00001", [3]),
        ("p implies always q", "01101", "01100", [4, 5]),
        ("p implies not eventually q", "01000", "10011", [4]),
        ("p implies once q", "01000", "00100", [2]),
        ("p implies within(1, -2) q", "00010", "10000", [4]),
        ("p implies within(1, 2) within(1, 2) q", "100000", "000000", [5]),
        ("p implies eventually q and always not p", "00100", "00000", [3, "finish"]),
        ("p and MAX >= 2 implies q", "10000", "00000", [3]),
        ("p and MAX >= 2 implies q", "00010", "00000", []),
        ("p and MAX >= 2 implies within(1, 3) q", "00110", "00000", ["finish"]),
        ("p and MAX > 2 implies within(1, 3) q", "01100", "00000", [5]),
        ("p implies eventually[2, 3] q", "11000", "01100", [5]),
        ("p implies always[1, 2] q", "10010", "01001", [3]),
        ("p implies always[1, 2] q", "10000", "01100", []),
        ("STEP <= 2 implies p until[2, 3] q", "11100", "01100", [4]),
        ("within(0.8 * MAX, MAX) p", "00000", "00000", ["finish"]),
    ],
)
def test_a_violation_comes_in_the_step_that_settles_it(formula, p, q, expected):
    assert failing_steps(formula, signals(p=p, q=q)) == expected


def test_an_obligation_fails_when_its_component_is_gone():
    steps = [
        {"components": {"Requests": [{"id": id} for id in ids]}, "ensembles": {"Served": served}}
        for ids, served in (("ab", []), ("ab", ["b"]), ("b", []), ("b", []))
    ]
    monitor = Monitor("forall r in Requests: eventually r in Served")
    found = [monitor.step(step) for step in steps]
    assert [[one.component for one in step] for step in found] == [[], [], ["a"], []]
    assert "a was removed after step 2" in str(found[2][0])
    result = monitor.finish()
    assert (result.holds, list(result.violations)) == (False, [])


@pytest.mark.parametrize("times", [[{}] * 4, [{"time": time} for time in (0, 5, 10, 15)]])
def test_it_tells_the_story_that_check_tells(times):
    formula = "p implies eventually[0, 2] q"
    steps = [step | time for step, time in zip(signals(p="0100", q="1000"), times, strict=True)]
    monitor = Monitor(formula)
    [online] = [one for step in steps for one in monitor.step(step)]
    [offline] = check(formula, Trace.from_steps(steps)).violations
    assert (online.steps, online.needed, online.seen) == (
        offline.steps,
        offline.needed,
        offline.seen,
    )
