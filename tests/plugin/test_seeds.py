from types import SimpleNamespace

import pytest

from pytest_fcl import FclError
from pytest_fcl.plugin.seeds import plan_states
from pytest_fcl.spec.model import InitialState

STATES = (
    InitialState("By day: busy", "day", 10, 3, (), None),
    InitialState("Night", "night", 20, 2, (), None),
)


def seeds(**given):
    options = {f"fcl_{name}": given.get(name) for name in ("seed", "runs", "case", "extra_case")}
    plans = plan_states(SimpleNamespace(option=SimpleNamespace(**options)), STATES)
    return {plan.slug: (list(plan.sample), list(plan.cases)) for plan in plans}


def test_the_options_replace_the_specs_seeds():
    assert seeds() == {"day": ([10, 11, 12], []), "night": ([20, 21], [])}
    assert seeds(seed="0", runs="1") == {"day": ([0], []), "night": ([0], [])}


def test_cases_replace_the_sample_and_extra_cases_join_it_once():
    assert seeds(case=["day:7", "By day: busy:5", "day:7"], runs="9") == {"day": ([], [5, 7])}
    assert seeds(extra_case=["night:21", "night:3"])["night"] == ([20, 21], [3])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"runs": "0"}, "--fcl-runs must be a whole number from 1"),
        ({"runs": "2.5"}, "and not `2.5`"),
        ({"seed": "-1"}, "--fcl-seed must be a whole number from 0"),
        ({"case": ["7"]}, "takes STATE:SEED, such as day:10"),
        ({"case": ["nigth:7"]}, "Did you mean `night`"),
        ({"extra_case": ["night:"]}, "The seed of --fcl-extra-case"),
    ],
)
def test_a_bad_value_is_named(given, words):
    with pytest.raises(FclError, match=words):
        seeds(**given)
