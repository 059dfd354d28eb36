import pytest

from pytest_fcl.adaptation.case import case_of
from tests.spec.samples import FCDSL, changed, load, mistakes, with_formula


def test_a_state_has_defaults(tmp_path):
    (state,) = load(tmp_path, with_formula("true")).states
    assert (state.name, state.slug, state.seed, state.runs) == ("Morning", "morning", 0, None)


def test_a_sweep_is_drawn_by_seed(tmp_path):
    (state,) = load(tmp_path).states
    drawn = [case_of(state, seed).parameters for seed in range(200)]
    assert (state.seed, state.runs) == (7, 20)
    assert drawn[5] == case_of(state, 5).parameters
    assert len({(one["vans"], one["weather"]) for one in drawn}) == 5 * 2
    assert {one["vans"] for one in drawn} == {2, 3, 4, 5, 6}
    assert len({one["speed"] for one in drawn if -0.5 <= one["speed"] <= 1.5}) == 200
    assert {one["strike"] for one in drawn} == {False}


def test_a_new_parameter_leaves_the_other_draws_alone(tmp_path):
    (before,) = load(tmp_path).states
    (after,) = load(tmp_path, changed(FCDSL, "vans:", "lorries: 1..9 vans:")).states
    for seed in range(20):
        assert case_of(before, seed).parameters.items() < case_of(after, seed).parameters.items()


@pytest.mark.parametrize(
    "word",
    [
        "name",
        "type",
        "description",
        "target",
        "state",
        "values",
        "initial",
        "architecture",
        "next",
        "min",
    ],
)
def test_a_keyword_can_name_a_parameter(tmp_path, word):
    fcdsl = changed(FCDSL, '"Morning rush"', f'"Morning rush" as rush\n  {word}: "north"')
    (state,) = load(tmp_path, fcdsl).states
    assert (state.slug, case_of(state, 0).parameters[word]) == ("rush", "north")


@pytest.mark.parametrize(
    ("old", "new", "marked", "message"),
    [
        ("runs: 20", "runs: 0", "0", "1 or more"),
        ("runs: 20", "runs: -3", "-3", "1 or more"),
        ("runs: 20", "runs: 2.5", "2.5", "whole number"),
        ("runs: 20", "runs: 1..3", "1..3", "A number is needed"),
        ("runs: 20", "runs: true", "true", "A number is needed"),
        ("runs: 20", 'runs: "20"', '"20"', "Did you mean `20`?"),
        ("runs: 20", "runs: 1000000000", "1000000000", "past the limit"),
        ("runs: 20", "Runs: 20", "Runs", "Did you mean `runs`?"),
        ("random_seed: 7", "seed: 7", "seed", "Did you mean `random_seed`?"),
        ("random_seed: 7", "random_seed: -7", "-7", "0 or more"),
        ("random_seed: 7", f"random_seed: {'9' * 30}", "9" * 30, "too large"),
        ("2..6", '"2"', '"2"', "number given as a string"),
        ("2..6", "6..2", "6..2", "Did you mean `2..6`?"),
        ("2..6", "0...6", ".", "Unexpected"),
        ("2..6", "1,5", ",", "Unexpected"),
        ("2..6", "[1,000]", "000", "starts with a zero"),
        ("2..6", "1e999", "1e999", "too large"),
        ("2..6", "2 vans: 3", "vans", "already declared in line 6"),
        ("vans:", "lambda:", "lambda", "keyword of Python"),
        ("false", "False", "False", "Did you mean `false`?"),
        ("false", "general", "general", 'Did you mean `"general"`?'),
        ("strike: false", "strike = false", "strike", "Did you mean `strike: false`?"),
        ('"Morning rush"', "Morning rush", "Morning rush", "in quotes"),
        ("\nBusy", '\ninitial state "Morning, rush"\nBusy', '"Morning, rush"', "taken by line 3"),
    ],
)
def test_a_mistake_is_marked_and_causes_no_other(tmp_path, old, new, marked, message):
    ((text, said),) = mistakes(tmp_path, changed(FCDSL, old, new))
    assert text == marked
    assert message in said
