import pytest

from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.logic.language.schema import ComponentSet, Schema
from pytest_fcl.spec.pitfalls import pitfalls
from tests.spec.samples import load, with_formula

SCHEMA = Schema(
    components={"S": ComponentSet("", {"role": "string", "ok": "truth"})},
    values={"p": "truth", "q": "truth"},
)


def warnings(text):
    return [warning.message for warning in pitfalls(read_formula(text, SCHEMA))]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("not within(3, 3) p", "never within(3, 3) p"),
        ("forall v in S: not within(3, 3) v.ok", "never within(3, 3) v.ok"),
        ("within(3, 3) p implies eventually q", "always (within(3, 3) p implies eventually q)"),
        ("always p implies eventually q", "always (p implies eventually q)"),
        ("always p and q implies next q", "always (p and q implies next q)"),
        (
            'forall v in S: v.role == "W" implies eventually v.ok',
            'forall v in {v in S | v.role == "W"}: eventually v.ok',
        ),
        ("within(0.8 * MAX, 10) q", "min(10, MAX)"),
        ("p implies within(BEG / 2, -10) q", "min(10, BEG)"),
        ("exists v in S: always v.ok", "always exists v in S: ..."),
    ],
)
def test_a_misleading_formula_gets_its_right_form(written, meant):
    (message,) = warnings(written)
    assert f"`{meant}`" in message


@pytest.mark.parametrize(
    "formula",
    [
        "never within(3, 3) p",
        "not within(1, 3) p",
        "within(3, 3) p implies q",
        "always (within(3, 3) p implies eventually q)",
        "(always p) implies eventually q",
        "Always = always p\nAlways implies eventually q",
        'forall v in {v in S | v.role == "W"}: eventually v.ok',
        'always forall v in S: v.role == "W" implies eventually v.ok',
        'forall v in S: v.role == "W" implies eventually v.role == "F"',
        "within(0.8 * min(10, MAX), 10) q",
        "within(0.8 * MAX, MAX) q",
        "always exists v in S: v.ok",
        "exists v in S: eventually v.ok",
    ],
)
def test_a_right_form_gets_no_warning(formula):
    assert warnings(formula) == []


def test_loading_a_spec_warns(tmp_path):
    (warning,) = load(tmp_path, with_formula("not within(3, 3) |Idle| > 0")).warnings
    assert "depot.fcdsl:3:7: warning: This is checked once" in str(warning)
