import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_fcl import Trace, TraceError, check
from pytest_fcl.logic.batch import membership
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language.resolve import read_formula
from tests.logic.naive import Naive
from tests.logic.strategies import CASES, SEEDED, formulas, schema_of, text, traces


def signals(**columns):
    return Trace.from_columns(columns)


def drones(*steps):
    return Trace.from_steps([{"components": {"Drones": list(step)}} for step in steps])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_semantics(case):
    result = check(case["formula"], Trace.from_steps(case["steps"]))
    assert result.holds == case["holds"] == (not result.violations)
    for violation in result.violations:
        first, last = violation.steps
        assert 1 <= first <= last <= len(case["steps"])
        assert "step" in str(violation)
        assert violation.values
        if case["formula"].startswith("forall"):
            assert violation.component in str(violation)


@settings(SEEDED, max_examples=600)
@given(formulas, traces)
def test_it_agrees_with_the_literal_reading(formula, steps):
    result = check(text(formula), Trace.from_steps(steps))
    assert result.holds == Naive(steps).holds(formula)
    assert all("step" in str(violation) for violation in result.violations[:2])


@settings(SEEDED, max_examples=300)
@given(formulas, st.lists(traces, min_size=2, max_size=4))
def test_runs_in_one_trace_are_judged_apart(formula, runs):
    trace = Trace.from_runs(runs, schema_of(runs))
    failures = judge(read_formula(text(formula), trace.schema), trace, measure=True).failures
    assert (failures == 0).tolist() == [Naive(run).holds(formula) for run in runs]


@settings(SEEDED, max_examples=200)
@given(formulas, traces)
def test_exact_reading_in_small_portions_changes_nothing(formula, steps):
    # The guarded read of none sends the whole formula to the exact evaluator.
    steps = [{**step, "values": {**step["values"], "gone": None}} for step in steps]
    guarded = f"(gone == none or gone > 0) and {text(formula)}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(membership, "_PAIRS_AT_ONCE", 2)
        assert check(guarded, Trace.from_steps(steps)).holds == Naive(steps).holds(formula)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 200), (3, 11), (9, 30)])
def test_until_and_since_over_many_bytes_of_steps(low, high):
    random = np.random.default_rng(high)
    way, goal = random.random(101) < 0.9, random.random(101) < 0.1
    steps, distances = range(101), range(low, high + 1)
    until = [
        any(goal[t + d] and way[t : t + d].all() for d in distances if t + d in steps)
        for t in steps
    ]
    since = [
        any(goal[t - d] and way[t - d + 1 : t + 1].all() for d in distances if d <= t)
        for t in steps
    ]
    trace = Trace.from_columns({"way": way, "goal": goal, "ahead": until, "back": since})
    assert check(f"ahead iff (way until[{low}, {high}] goal)", trace).holds
    assert check(f"back iff (way since[{low}, {high}] goal)", trace).holds


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        ("∀ d ∈ Drones: d.x ≥ 1 ∧ ¬ d.x = 5 ⟹ d ∉ {‘b’}", True),
        ("∃ d ∈ Drones: ◊(1, 2) d.x · 2 ≤ 1", False),
        ("Drones ∩ {“a”} ⊆ Drones ∪ Drones", True),
        ('Drones == {"a"}', True),
        ("Drones != {}", True),
        ('Drones - {"a"} == {}', True),
        ('"b" in Drones', False),
        ("|{1, 2, 2} union {3}| == 3 and |{1, 2} - {2}| == 1", True),
        ("forall n in {1, 2}: eventually a.x == n", True),
        ("forall n in {1, 3}: eventually a.x == n", False),
        ("Back = -1\nNow = a.x\nNow == 2 implies within(1, Back) Now == 1", True),
        ("Left = MAX\nforall d in Drones: Left + d.x == 2", True),
        ('forall d in Drones:\n  # a comment\n  d.id == "a"', True),
    ],
)
def test_other_spellings_and_forms(formula, holds):
    assert check(formula, drones([{"id": "a", "x": 1}], [{"id": "a", "x": 2}])).holds == holds


@pytest.mark.parametrize(
    "formula",
    [
        "x != none implies x < 5",
        "x == none or x < 5",
        "STEP == 1 implies next x < 5",
        "STEP == 2 implies x < 5 until x == none",
        "STEP == 3 implies prev(x) == 1",
    ],
)
def test_what_the_meaning_skips_is_not_read(formula):
    assert check(formula, signals(x=[None, 1, None])).holds


@pytest.mark.parametrize(
    ("formula", "values", "message"),
    [
        ("x < 5", [1, None], "In step 2, `x` is none, but a number is needed. Guard it"),
        ("x < 5", [1, "2"], 'In step 2, `x` is "2", but a number is needed.'),
        ("x != 5", [1, "5"], 'In step 2, `x != 5` compares "5" with 5'),
        ("x", [True, 1], "In step 2, `x` is 1, but a truth value is needed."),
        ("x == 1", [1, [1]], "In step 2, `x == 1` compares [1] with 1"),
    ],
)
def test_an_ill_typed_value_is_an_error(formula, values, message):
    with pytest.raises(TraceError) as caught:
        check(formula, signals(x=values))
    assert message in str(caught.value)


def test_a_wrong_value_names_its_component():
    step = {"components": {"Rooms": [{"id": "hall", "heat": 1}, {"id": "attic", "heat": None}]}}
    with pytest.raises(TraceError, match=r"`r.heat` is none, .* It was read for attic\.$"):
        check("forall r in Rooms: r.heat > 0", Trace.from_steps([step]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("always p", "Step 2 has no `p`"),
        ("forall d in Drones: d.x > 0", "Step 2 has no `d.x` for b"),
        ("a.x > 0", "Step 2 has no `a`"),
    ],
)
def test_a_missing_value_is_an_error(formula, message):
    first = {"components": {"Drones": [{"id": "a", "x": 1}]}, "values": {"p": True}}
    with pytest.raises(TraceError, match=message):
        check(formula, Trace.from_steps([first, {"components": {"Drones": [{"id": "b"}]}}]))


def test_a_window_slides_over_a_long_trace():
    q = np.ones(100_000, bool)
    q[70_000:70_010] = False
    result = check("MAX >= 10 implies within(1, 10) q", signals(q=q))
    assert [violation.steps for violation in result.violations] == [(70_001, 70_010)]
    assert check("MAX >= 11 implies within(1, 11) q", signals(q=q)).violations == []
