import pytest

from pytest_fcl import FclError, verify
from pytest_fcl.spec.case_names import CaseName
from pytest_fcl.spec.specification import InitialState
from pytest_fcl.verifier.job import plan_states
from pytest_fcl.verifier.run_options import RunOptions

STATES = (
    InitialState("By day: busy", "day", 10, 3, (), None),
    InitialState("Night", "night", 20, 2, (), None, cases=(CaseName(99),)),
)


def seeds(**given):
    plans = plan_states(STATES, RunOptions(**given))
    return {plan.slug: (list(plan.sample), [case.seed for case in plan.cases]) for plan in plans}


def test_the_options_replace_the_specs_seeds():
    assert seeds() == {"day": ([10, 11, 12], []), "night": ([20, 21], [99])}
    assert seeds(seed=0, runs=1) == {"day": ([0], []), "night": ([0], [99])}


def test_cases_replace_the_sample_and_extra_cases_join_it_once():
    assert seeds(only=["day:7", "By day: busy:5", "day:7"], runs=9) == {"day": ([], [5, 7])}
    assert seeds(cases=["night:21", "night:3", "night:99"])["night"] == ([20, 21], [3, 21, 99])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"runs": 0}, "`runs` must be a whole number from 1"),
        ({"runs": 2.5}, "and not `2.5`"),
        ({"seed": -1}, "`seed` must be a whole number from 0"),
        ({"search": True}, "`search` must be a whole number"),
        ({"cases": [7]}, "STATE:CASE, such as farmers-and-warriors:42"),
        ({"cases": "no-wariors:7"}, "Did you mean `no-warriors`"),
        ({"cases": ["no-warriors:"]}, "is no case"),
    ],
)
def test_a_bad_value_is_named(given, words):
    with pytest.raises(FclError, match=words):
        verify("examples/dragon/valid.py", "dragon", **given)
