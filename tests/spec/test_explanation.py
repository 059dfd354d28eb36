import pytest

from pytest_fcl.spec.explanation import explain_constraint
from tests.spec.samples import load, with_formula


@pytest.mark.parametrize(
    ("formula", "sentences"),
    [
        ("|Vans| > 0", ["Checked at every step, and in the final state."]),
        (
            "within(1, 15.5) |Idle| > 0",
            ["Checked once, at step 1.", "`within(1, 15.5)` covers steps 1 to 15."],
        ),
        (
            "within(2, -3) |Idle| > 0 implies next |Vans| > 0",
            [
                "Checked at every step.",
                "`within(2, -3)` covers the 3 steps before that step.",
                "`next` covers the step after that step.",
            ],
        ),
        (
            "forall v in Vans: within(1, 4) v in Idle",
            [
                "Checked once, at step 1.",
                "`v` is each member of `Vans`, from the step where it joins.",
                "`within(1, 4)` covers the 4 steps starting with the step of joining,"
                " while `v` exists.",
            ],
        ),
        (
            "always (|Idle| > 0 since |Vans| > 0)",
            [
                "Checked once, at step 1.",
                "`always` covers step 1 and all steps after it, without the final state.",
                "`since` covers each outer step and all steps before it.",
            ],
        ),
    ],
)
def test_a_reading_says_when_and_over_which_steps(tmp_path, formula, sentences):
    (constraint,) = load(tmp_path, with_formula(formula)).constraints
    assert [line.strip() for line in explain_constraint(constraint).split("\n")[1:]] == [
        formula,
        *sentences,
    ]


def test_each_side_of_an_outermost_and_is_read_on_its_own(tmp_path):
    (constraint,) = load(tmp_path, with_formula("|Idle| > 0 and eventually true")).constraints
    assert (
        "  |Idle| > 0\n    Checked at every step.\n  eventually true\n    Checked once"
        in explain_constraint(constraint)
    )
