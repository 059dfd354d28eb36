import pytest

from pytest_fcl import Trace, check
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Schema

SCHEMA = Schema(
    components={"Units": ComponentSet("Unit", {"role": "string", "hp": "number"})},
    ensembles={"Go": EnsembleSchema("go"), "Rest": EnsembleSchema("rest")},
)


def run(**lives):
    """Each unit's ensemble in each step: `g`, `r`, or a space where it does not exist."""
    steps = []
    for index, places in enumerate(zip(*lives.values(), strict=True)):
        here = {id: place for id, place in zip(lives, places, strict=True) if place != " "}
        units = [{"id": id, "role": "Scout", "hp": 9 - index} for id in here]
        members = {e: [id for id in here if here[id] == e[0].lower()] for e in ("Go", "Rest")}
        steps.append({"components": {"Units": units}, "ensembles": members})
    return Trace.from_steps(steps, SCHEMA)


def judged(formula, trace):
    return judge(read_formula(formula, SCHEMA), trace, measure=True)


@pytest.mark.parametrize(
    ("formula", "story"),
    [
        (
            'forall u in {v in Units | v.role == "Scout"}: within(1, MAX) u in Go',
            """Unit b (role Scout, from step 2) was in "go" in 0 of steps 2-4; 1 is needed.
            b was removed after step 4.
            b was assigned to "rest" in step 2 (am.py:10) and "rest" in steps 3-4 (am.py:20), \
not to "go".""",
        ),
        (
            "forall u in Units: u in Go and MAX > 1 implies within(2, 2) u in Go",
            """In step 2, `u in Go and MAX > 1` held for Unit a: `MAX` was 3.
            a was in "go" in 1 of steps 3-4; 2 are needed.
            It fell short in step 4.
            It failed for step 3 too.
            a was assigned to "rest" in steps 4-5 (am.py:20), not to "go".""",
        ),
        (
            "|Rest| <= 1",
            """In step 4, `|Rest| <= 1` did not hold: `|Rest|` was 2 (a and b).
            a and b were assigned to "rest" in step 4 (am.py:20).""",
        ),
        (
            "forall u in Units: u.hp > 6 or BEG < 3",
            """In steps 4-5, `u.hp > 6 or BEG < 3` did not hold for Unit a: in step 4, \
`u.hp` was 6 and `BEG` was 3.
            a was assigned to "go" in steps 1-2 (am.py:10), "go" in step 3 (am.py:20) and \
"rest" in step 4 (am.py:20).""",
        ),
        (
            "within(1, 3) mean(u in Go: u.hp) >= 10",
            """`mean(u in Go: u.hp) >= 10` held in 0 of steps 1-3; 1 is needed.
            At the closest miss, in step 1, `mean(u in Go: u.hp)` was 9 (a: 9).
            a was assigned to "go" in steps 1-2 (am.py:10) and "go" in step 3 (am.py:20).""",
        ),
        (
            "STEP == 1 or Rest subset Go",
            """In step 2, `STEP == 1` did not hold: `STEP` was 2.
            In step 2, `Rest subset Go` did not hold.
            That is because of b, in `Rest`.
            It failed for steps 3-5 too.
            a and b were assigned to "rest" 4 times in steps 3-5 (am.py:20), not to "go".
            b was assigned to "rest" in step 2 (am.py:10).""",
        ),
    ],
)
def test_the_story_names_components_steps_values_and_lines(formula, story):
    judgement = judged(formula, run(a="gggrr", b=" rrr "))
    violation = judgement.violation(0, 0, "S", lambda id, step: 10 if step < 3 else 20)
    assert violation.describe("am.py").splitlines() == list(map(str.strip, story.splitlines()))


def test_a_stopped_run_is_blamed_on_the_lines_of_a_whole_one():
    formula = read_formula("|Go| >= 1 or next |Go| >= 1", SCHEMA)
    whole, stopped = judge(formula, run(a="grrgg")), judge(formula, run(a="grr"), cut_short=[True])
    told = [one.violation(0, 0, "S", lambda id, step: 10 * step) for one in (whole, stopped)]
    assert (told[0].key, told[0].stays) == (told[1].key, told[1].stays)
    assert set(told[0].lines) == {20, 30}
    assert (stopped.failures[0], stopped.coverage.left_open) == (1, 1)


def test_the_example_is_a_step_that_an_assignment_could_have_helped():
    formula = "within(4, MAX) |{u in Units | u.hp < 7}| >= 1"
    [violation] = check(formula, run(a="rrrrr")).violations
    assert (violation.misses, violation.example) == (((1, 3),), 2)


@pytest.mark.parametrize(
    ("levels", "told"),
    [([1, 1, 1, 0], "the final state"), ([1, 0, 0, 0], "steps 2-3, and in the final state")],
)
def test_the_final_state_is_not_told_as_a_step(levels, told):
    steps = [{"values": {"level": level}} for level in levels]
    steps[-1]["final"] = True
    [violation] = check("within(4, 4) level > 0", Trace.from_steps(steps)).violations
    assert f"It fell short in {told}." in violation.seen


def test_zero_by_zero_is_named_as_the_cause():
    [violation] = check("x / y >= 0.5", Trace.from_columns({"x": [0], "y": [0]})).violations
    assert violation.values == {"x / y": "NaN", "x": "0", "y": "0"}
    assert "0 / 0" in str(violation)


def test_repeats_in_a_row_are_one_violation_for_each_component():
    result = check("forall u in Units: u in Go", run(a="rrgrg", b="grrrr"))
    found = [(violation.component, violation.steps) for violation in result.violations]
    assert found == [("a", (1, 2)), ("b", (2, 5)), ("a", (4, 4))]


def test_escape_codes_in_an_id_stay_text():
    [violation] = check("forall u in Units: u in Go", run(**{"\x1b[2J": "r"})).violations
    assert "\\x1b[2J" in str(violation)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("|Rest| > 5 implies next |Go| > 0", "`|Rest| > 5` never held"),
        ("forall u in Rest: u.hp > 100", "`Rest` was always empty"),
        ("MAX == 0 implies within(MAX, MAX) |Go| > 5", "was always empty"),
        ("within(0.8 * MAX, MAX) (|Rest| > 5 implies |Go| > 5)", "`|Rest| > 5` never held"),
        ("|Go| > 0 and (|Rest| > 0 implies |Go| > 5)", "`|Rest| > 0` never held"),
        ("not exists u in Rest: u.hp > 0", "`Rest` was always empty"),
        ("forall u in Units: eventually u in Go", None),
        ("never |Rest| > 0", None),
    ],
)
def test_vacuous_passes(formula, reason):
    judgement = judged(formula, run(a="ggg"))
    assert judgement.holds
    assert reason in judgement.coverage.vacuous if reason else judgement.coverage.vacuous is None


def test_triggers_and_the_closest_call():
    formula = "forall u in Units: u in Rest implies within(1, 3) u in Go"
    early, late = judged(formula, run(a="rgggg")).coverage, judged(formula, run(a="grrgg")).coverage
    both = early.merge(late)
    assert (early.triggers, late.triggers, both.triggers) == (1, 2, 3)
    assert early.closest.margin > late.closest.margin
    assert both.closest.text == ("`within(1, 3) u in Go`, due in step 2, for a, was met in step 4")


def test_a_numeric_id_does_not_read_as_a_count():
    step = {"components": {"Jobs": [{"id": 3}, {"id": 4}]}, "ensembles": {"Busy": [3, 4]}}
    [violation] = check("|Busy| <= 1", Trace.from_steps([step])).violations
    assert "`|Busy|` was 2 (#3 and #4)" in str(violation)


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("forall u in Units: within(1, 1) (u not in Go and u.hp > 0)", "`u in Go` was true"),
        ("forall u in Units: u ∉ {v in Go | v.hp > 0}", "`u in {v in Go | v.hp > 0}` held for"),
        ("Late = STEP not in {1, 2}\nLate", "`STEP in {1, 2}` held"),
        ("Go != Go intersect Units", "`Go == Go intersect Units` held"),
        ("not (Go == Units) implies false", "`Go == Units` was false"),
    ],
)
def test_no_text_is_quoted_with_the_value_of_another(formula, said):
    violation = check(formula, run(a="g", b="r")).violations[0]
    assert said in str(violation)
