"""A margin has the verdict's sign, and shrinks as a run comes nearer to failing."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_fcl import Trace, check
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language.resolve import read_formula
from tests.logic.strategies import SEEDED, formulas, schema_of, text, traces


def margin(formula, **columns):
    """A string of 0 and 1 gives truth values, and `battery` a list of cars for each step."""
    steps = [{"values": {}} for _ in next(iter(columns.values()))]
    for name, values in columns.items():
        for step, value in zip(steps, values, strict=True):
            if name == "battery":
                cars = [{"id": id, "battery": level} for id, level in enumerate(value)]
                step["components"] = {"Cars": cars}
            else:
                step["values"][name] = value == "1" if isinstance(value, str) else value
    return check(formula, Trace.from_steps(steps)).margin


@settings(SEEDED, max_examples=400)
@given(formulas, st.lists(traces, min_size=1, max_size=3))
def test_each_run_has_its_own_margin_with_the_sign_of_its_verdict(formula, runs):
    schema = schema_of(runs)
    resolved = read_formula(text(formula), schema)
    together = judge(resolved, Trace.from_runs(runs, schema))
    assert (together.margins > 0).tolist() == (together.failures == 0).tolist()
    assert together.margins.all()
    assert together.margins[-1] == judge(resolved, Trace.from_runs(runs[-1:], schema)).margins[0]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x <= 5", 2),
        ("x <= 1", -2),
        ("eventually x > 7", -4),
        ("p and x <= 5", 2),
        ("always (p implies always x < 100)", 97),
        ("x <= 3", pytest.approx(0, abs=1e-8)),
        ("y != none implies y < 10", 6),
    ],
)
def test_a_limit_gives_the_gap(formula, expected):
    assert margin(formula, x=[1, 3, 2], p="111", y=[None, 4, None]) == expected


@pytest.mark.parametrize(
    ("formula", "name", "nearer_and_nearer", "others"),
    [
        ("x >= 0 and x <= 100", "x", [[0, 50], [0, 90], [0, 99], [0, 101]], {}),
        ("p implies x < 100", "x", [[500, 10], [500, 90], [500, 99]], {"p": "01"}),
        ("x > 90 implies p", "x", [[10, 10], [10, 80], [10, 89]], {"p": "11"}),
        ("STEP > 1 implies x < 9", "x", [[20, 1], [20, 5], [20, 8]], {}),
        ("within(2, 4) p", "p", ["1111", "1110", "1100", "0011", "0001", "0000"], {}),
        ("within(2, 3) x > 5", "x", [[9, 9, 9], [9, 9, 0], [9, 6, 0], [9, 4, 0], [9, 0, 0]], {}),
        ("not within(2, 3) x > 5", "x", [[0, 0, 0], [0, 4, 0], [0, 9, 0], [4, 9, 0]], {}),
        ("q implies within(1, 9) p", "p", ["0100", "0010", "0001", "0000"], {"q": "1000"}),
        ("q implies within(1, -3) p", "p", ["0010", "0100", "1000"], {"q": "0001"}),
        ("count[0, 2](x > 5) <= 1", "x", [[0, 0, 0], [0, 4, 0], [0, 9, 0], [4, 9, 0]], {}),
        ("eventually p", "p", ["100", "010", "001"], {}),
        ("x < 9 until p", "x", [[1, 1, 50], [1, 8, 50], [1, 10, 50]], {"p": "001"}),
        ("exists c in Cars: c.battery > 9", "battery", [[[50, 50]], [[50, 5]], [[20, 5]]], {}),
        (
            "|{c in Cars | c.battery < 10}| <= 2",
            "battery",
            [[[50, 50, 50]], [[12, 50, 50]], [[5, 12, 50]], [[5, 12, 13]], [[5, 5, 11]]],
            {},
        ),
        ("|{c in Cars | c.battery < 10}| == 0", "battery", [[[50]], [[11]], [[9]], [[1]]], {}),
        ("forall c in {d in Cars | d.battery < 9}: p", "battery", [[[50]], [[11]]], {"p": "0"}),
    ],
)
def test_it_shrinks_towards_failure(formula, name, nearer_and_nearer, others):
    margins = [margin(formula, **{name: values}, **others) for values in nearer_and_nearer]
    assert all(before > after for before, after in pairwise(margins)), margins
