"""Steered chance, and the names that store it."""

from copy import deepcopy
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_fcl.adaptation.chance import Chance, SteeredChance
from pytest_fcl.spec.case_names import CaseName, Dial, Push, Roll, read_case_name

SMALL = st.integers(0, 5000)
EDITS = st.one_of(
    st.builds(Dial, SMALL, SMALL), st.builds(Roll, SMALL, SMALL), st.builds(Push, *[SMALL] * 6)
)


def draws(chance, steps=3):
    made = []
    for step in range(1, steps + 1):
        chance.start_step(step)
        made.append((chance.random(), chance.randint(1, 1000), chance.choice("abcde")))
    return made


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**64), st.lists(EDITS, max_size=4))
def test_a_name_reads_back(seed, edits):
    name = CaseName(seed, tuple(edits))
    assert read_case_name(str(name)) == name


def test_a_stored_name_keeps_its_meaning():
    name = CaseName(7, (Roll(1, 5), Push(2, 2, 1, 2, 1, 12)))
    assert str(name) == "7-4582121cfd"
    assert draws(SteeredChance(*name)) == [
        (0.47033276997646223, 686, "e"),
        (0.4187303373745157, 1000, "e"),
        (0.9249920793201342, 1000, "e"),
    ]


def test_a_plain_seed_draws_as_python_does():
    chance, python = Chance(5), Random(5)
    assert not chance.is_used
    assert draws(chance, 1) == [(python.random(), python.randint(1, 1000), python.choice("abcde"))]
    assert chance.is_used


def test_an_edit_changes_only_its_own_step():
    before, after = draws(SteeredChance(7)), draws(SteeredChance(7, [Roll(2, 1)]))
    assert [one == other for one, other in zip(before, after, strict=True)] == [True, False, True]


def test_a_forecast_from_a_copy_stays_true():
    chance = SteeredChance(7, [Push(1, 9, 0, 9, 0, 20)])
    chance.start_step(1)
    assert draws(deepcopy(chance))[0][0] > 2**-20
    forecast = Random()
    forecast.setstate(chance.getstate())
    assert draws(chance, 1)[0][0] == forecast.getrandbits(53) / 2**53
