import pytest
from hypothesis import given, settings

from pytest_fcl import SpecError, limits
from pytest_fcl.errors import did_you_mean
from pytest_fcl.logic.language.feasibility import impossible_bounds
from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Schema
from tests.logic.strategies import SEEDED, damaged, formulas, randoms, text

SCHEMA = Schema(
    components={
        "Units": ComponentSet("Unit", {"hp": "number", "role": "string", "at.x": "number"}),
        "Fields": ComponentSet("Field"),
    },
    ensembles={
        "Red": EnsembleSchema("red", ("Units",)),
        "Blue": EnsembleSchema("blue", ("Units",)),
        "Guard": EnsembleSchema("guard", ("Units",), indexed=True, per="Fields"),
    },
    values={
        "p": "truth",
        "q": "truth",
        "x": "number",
        "v": "vector",
        "cpu-load": "number",
        "x-x": "number",
    },
)


def mistake_in(formula):
    with pytest.raises(SpecError) as caught:
        read_formula(formula, SCHEMA)
    return caught.value.mistakes[0]


@pytest.mark.parametrize(
    ("formula", "marked", "message"),
    [
        ("alwys p", "alwys", "Did you mean `always`?"),
        ("Always p", "Always", "Did you mean `always`?"),
        ("p AND q", "AND", "Did you mean `and`?"),
        ("whithin(1, 3) p", "whithin", "Did you mean `within`?"),
        ("Never (p)", "Never", "Did you mean `never`?"),
        ("p && q", "&", "Did you mean `and`?"),
        ("p == True", "True", "Did you mean `true`?"),
        ("(p", "", "Expected `)`"),
        ('x == "a', '"', "never closed"),
        ("1 < x < 3", "1 < x < 3", "do not chain"),
        ("forall u in Red: p until q until p", "p until q until p", "do not chain"),
        ("forall u in Unit: p", "Unit", "Did you mean `Units`?"),
        ("forall u in Units: u.hpp > 0", "hpp", "Did you mean `hp`?"),
        ("forall u in Units: u.at.z > 0", "z", "Known: `x`."),
        ("forall u in Units: u.at > 0", "u.at", "a group of attributes"),
        ("forall u in Units: u.role > 0", "u.role", "is a string, but a number is needed"),
        ('forall u in Units: u.hp == "4"', 'u.hp == "4"', "never equal"),
        ("forall u in Units: |Guard[u]| > 0", "u", "one instance for each of Fields"),
        ("forall f in Fields: f in Red", "f in Red", "so never in `Red`"),
        ("|Guard| > 0", "Guard", "Write `Guard[x]`"),
        ("Red", "Red", "write `|Red| > 0`"),
        ("Red > 1", "Red", "Its size is `|Red|`"),
        ("x + 1", "x + 1", "a truth value is needed"),
        ("sum(Red) > 0", "sum", "runs over a set"),
        ("abs(x, x) > 0", "abs(x, x)", "takes one argument"),
        ("x = 5", "x", "to compare, write `==`"),
        ("A = 1\nA = 2\np", "A", "already defined in line 1"),
        ("A = A + 1\np", "A", "Unknown name `A`"),
        ("A = u.hp\nforall u in Units: A > 0", "u", "Unknown name `u`"),
        ("", "", "Expected a formula"),
        ("Eventually[0, 5] p", "Eventually", "Did you mean `eventually`?"),
        ("eventually[5, 2] p", "[5, 2]", "lower bound comes first"),
        ("eventually[0.2, 0.5] p", "[0.2, 0.5]", "add a unit"),
        ("eventually[2, 30s] p", "2", "as in `2s`"),
        ("eventually[0, x] p", "x", "must be a constant"),
        ("eventually[0, MAX] p", "MAX", "must be a constant"),
        ("eventually[-5, 0] p", "-5", "use `once`"),
        ("eventually[0, 5m] p", "5m", "The units of a duration"),
        ("eventually[0, 5 seconds] p", "seconds", "The units of a duration"),
        ("within(1, x * 1s) p", "x * 1s", "must be a constant"),
        ("within(5s, 30s) p", "5s", "a number of steps"),
        ("count(Red) > 1", "count", "are `|S|`"),
        ("prev(x, x) > 1", "x", "a fixed whole number"),
        ("p iff q iff p", "p iff q iff p", "does not chain"),
        ("v > 1", "v", "Write `v[0]`, `norm(v)`"),
        ("v[-1] > 1", "-1", "the first is 0"),
        ("distance(v, x) > 1", "x", "a vector is needed"),
        ("cpu-load > 1", "cpu-load", "`cpu-load` is written in backticks"),
        ("x-x > 1", "x-x", "`x-x` is written in backticks"),
        ("eventually(0, 5) p", ",", "An example is `eventually[0, 30s] p`"),
    ],
)
def test_a_mistake_is_marked_and_named(formula, marked, message):
    mistake = mistake_in(formula)
    assert mistake.span.text == marked
    assert message in mistake.message


@pytest.mark.parametrize(
    "formula",
    [
        "p xor q",
        "p nor q",
        "p if q",
        "<> p",
        "exp(x) > 1",
        "log(x) > 1",
        "sin(x) > 1",
        "sqr(x) > 1",
    ],
)
def test_no_suggestion_changes_the_meaning(formula):
    assert "Did you mean" not in mistake_in(formula).message


@pytest.mark.parametrize(
    ("typed", "known", "is_suggested"),
    [
        ("max_sped", "max_speed", True),
        ("maxSpeed", "max_speed", True),
        ("threat", "threat_level", True),
        ("min_speed", "max_speed", False),
        ("inactive", "active", False),
        ("sensor1", "sensor2", False),
        ("delay_ms", "delay_s", False),
    ],
)
def test_only_a_slip_of_the_pen_is_corrected(typed, known, is_suggested):
    expected = f" Did you mean `{known}`?" if is_suggested else f" Known: `{known}`."
    assert did_you_mean(typed, [known]) == expected


def test_a_mistake_shows_its_line_with_a_caret():
    assert str(mistake_in("p and\n\t|Rde| > 0")) == (
        "<formula>:2:3: Unknown name `Rde`. Did you mean `Red`?\n   |Rde| > 0\n    ^^^"
    )


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("within(5, 3) p", "`within(3, 5)`"),
        ("q implies within(5, -3) p", "`within(3, -5)`"),
        ("within(INF, 3) p", "`within(3, 3)`"),
        ("within(80 * MAX, MAX) p", "never holds"),
        ("always within(1, 3) p", "`MAX >= 3 implies within(1, 3) p`"),
        ("always forall u in Units: next u in Red", "fails in the last step"),
        ("always eventually[2, 5] p", "`MAX >= 5 implies eventually[2, 5] p`"),
        ("always within(1, 90s) p", "`eventually[90s, INF] true implies within(1, 90s) p`"),
        ("within(MAX, 1min) p", "`always[0, 1min]`"),
        ("always eventually[0, 5s] p", None),
        ("always always[2, 5] p", None),
        ("within(3, 3) p", None),
        ("within(0.8 * MAX, MAX) p", None),
        ("always within(MAX, MAX) p", None),
        ("always (|Red| > 0 and next p)", None),
        ("always forall u in Red: next u in Blue", None),
    ],
)
def test_impossible_bounds(formula, advice):
    messages = [mistake.message for mistake in impossible_bounds(read_formula(formula, SCHEMA))]
    assert [advice in message for message in messages] == [True] if advice else not messages


def test_limits():
    assert "nests past" in mistake_in("not " * 100_000 + "p").message
    doubling = "".join(f"A{n + 1} = A{n} + A{n}\n" for n in range(25))
    assert f"{limits.FORMULA_PARTS:,} parts" in mistake_in(f"A0 = x\n{doubling}A25 > 0").message
    assert len(read_formula(" and ".join(["p"] * 2000), SCHEMA).parts) == 2000


@settings(SEEDED, max_examples=500)
@given(formulas, randoms)
def test_damaged_text_gives_a_formula_or_a_positioned_error(whole, random):
    formula, mistakes = damaged(text(whole), random), ()
    try:
        assert read_formula(formula, SCHEMA).parts
    except SpecError as error:
        mistakes = error.mistakes
    assert all(0 <= one.span.start <= len(formula) and "^" in str(one) for one in mistakes)
