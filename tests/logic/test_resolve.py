import pytest
from hypothesis import given, settings

from pytest_fcl import SpecError, limits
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
    values={"p": "truth", "q": "truth", "x": "number"},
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
    ],
)
def test_a_mistake_is_marked_and_named(formula, marked, message):
    mistake = mistake_in(formula)
    assert mistake.span.text == marked
    assert message in mistake.message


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
