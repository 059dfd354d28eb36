import pytest

from tests.spec.samples import ADSL, FCDSL, changed, load, mistakes


def test_constraints_shares_and_targets(tmp_path):
    spec = load(tmp_path)
    assert [(one.slug, one.share, one.span.line) for one in spec.constraints] == [
        ("drives", 0.95, 13),
        ("no-box-is-carried-twice", None, 16),
    ]
    (target,) = spec.targets
    bound = (target.statistic, target.metric, target.operator, target.bound)
    assert (target.slug, *bound) == ("ten-parcels-arrive", "mean", "delivered", ">=", 10)


def test_other_spellings(tmp_path):
    fcdsl = changed(FCDSL, "as drives in 95% of runs", "in 100% of runs as: drives")
    for keyword in ("architecture", "initial state", "constraint", "target"):
        fcdsl = fcdsl.replace(keyword, f"{keyword}:")
    spec = load(tmp_path, changed(fcdsl, ">= 10", "≥ -1.5"))
    assert (spec.constraints[0].slug, spec.constraints[0].share) == ("drives", None)
    assert (spec.targets[0].operator, spec.targets[0].bound) == (">=", -1.5)


def test_a_target_may_name_any_metric_if_none_is_declared(tmp_path):
    adsl = changed(ADSL, 'metric delivered "Parcels delivered"', "")
    assert load(tmp_path, adsl=adsl).targets[0].metric == "delivered"


@pytest.mark.parametrize(
    ("old", "new", "marked", "message"),
    [
        ("95%", "0%", "0", "above 0"),
        ("95%", "101%", "101", "up to 100"),
        ("95%", "0.95", "0.95", "percentage"),
        ("as drives", "as Drives_It", "Drives_It", "Did you mean `drives-it`?"),
        ("as drives", "as loads", "loads", "generic constraint"),
        ("as drives", "as ten-parcels-arrive", '"Ten parcels arrive."', "taken by line 13"),
        ("Some van drives.", "Ten parcels arrive.", '"Ten parcels arrive."', "already declared"),
        ("Some van drives.", " ", '" "', "cannot be empty"),
        ('"Some van drives."', "Some van drives. #", "Some van drives. ", "in quotes"),
        ("eventually |Busy| > 0", "", '"Some van drives."', "no formula"),
        ("eventually |Busy| > 0", "x = 1", '"Some van drives."', "write `==`"),
        ("eventually |Busy| > 0", "within(5, 3) true", "within(5, 3) true", "never holds"),
        ("|Busy| > 0", "|Busy| >", "", "ends too early"),
        ("|Busy| > 0", "|Busy| > Most", "Most", "Unknown name"),
        ("v.state", "v.stat", "stat", "Did you mean `state`?"),
        ('"driving"}', '"driving"', "", "ends too early"),
        ("Most = 1", "Most = 1\nBusy = 2", "Busy", "already defined in line 11"),
        ("mean delivered", "average delivered", "average", "Did you mean `mean`?"),
        ("mean delivered", "mean deliverd", "deliverd", "Did you mean `delivered`?"),
        (">= 10", "== 10", "==", "is a bound"),
        (">= 10", '>= "10"', '"10"', "given as a string"),
    ],
)
def test_a_mistake_is_marked_and_causes_no_other(tmp_path, old, new, marked, message):
    ((text, said),) = mistakes(tmp_path, changed(FCDSL, old, new))
    assert text == marked
    assert message in said


ADDITIONS = """
minimize delivered
advice "Vans keep busy." as busy
  |Busy| > 0
initial state "Evening"
  case "1728"
  case: "a parameter"
  case 9
  minimize: true
  advice: "a parameter too"
"""


def test_goals_advice_and_cases_leave_their_words_free_for_parameters(tmp_path):
    spec = load(tmp_path, FCDSL + ADDITIONS)
    (goal,), evening = spec.goals, spec.states[1]
    assert (goal.metric, goal.maximize) == ("delivered", False)
    assert [one.slug for one in spec.constraints if one.is_advice] == ["busy"]
    assert [str(case) for case in evening.cases] == ["1728", "9"]
    assert [one.name for one in evening.parameters] == ["case", "minimize", "advice"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("minimize delivered", "maximize deliverd", "Did you mean `delivered`?"),
        ("minimize delivered", "minimize delivered\nmaximize delivered", "already declared"),
        ('"1728"', '"1728-3a00"', "mistyped or cut short"),
        ('"1728"', '"evening"', "is no case"),
    ],
)
def test_a_bad_goal_or_case_is_named(tmp_path, old, new, words):
    ((_, message),) = mistakes(tmp_path, FCDSL + changed(ADDITIONS, old, new))
    assert words in message
