import pytest

from pytest_fcl.spec.lint import architecture_warnings, spec_warnings
from tests.spec.samples import ADSL, FCDSL, changed, load, with_formula


def warnings(folder, fcdsl=FCDSL, adsl=ADSL):
    spec = load(folder, fcdsl, adsl)
    found = [*architecture_warnings(spec.architecture), *spec_warnings(spec)]
    return [(warning.span.text, warning.message) for warning in found]


def test_a_sound_spec_has_none(tmp_path):
    assert warnings(tmp_path) == []


def test_unused_definitions(tmp_path):
    fcdsl = changed(changed(FCDSL, "|Busy|", "|Vans|"), "<= Most", "<= 1")
    assert sorted(warnings(tmp_path, fcdsl)) == [
        ("Busy", "Nothing uses the definition `Busy`."),
        ("Most", "Nothing uses the definition `Most`."),
    ]


@pytest.mark.parametrize(
    "formula",
    [
        'forall v in Vans: v.state != "Driving"',
        'forall v in Idle: "Driving" == prev(v.state)',
        'forall v in {w in Vans | true} union Lorries: v.state in {"towed", "Driving"}',
    ],
)
def test_a_string_that_an_attribute_never_takes(tmp_path, formula):
    assert warnings(tmp_path, with_formula(formula)) == [
        ('"Driving"', '`v.state` is never "Driving". Did you mean `"driving"`?')
    ]


def test_values_belong_to_a_type(tmp_path):
    formula = 'forall v in Vans: v.state != "towed" and v.state != none and v.location.x != "a"'
    assert [text for text, _ in warnings(tmp_path, with_formula(formula))] == ['"towed"']


def test_ensembles_that_no_assignment_can_fill(tmp_path):
    unlisted = changed(ADSL, "Idle, Carrying", "Carrying")
    assert warnings(tmp_path, adsl=unlisted) == [
        ("Idle", "No assignment lists `Idle`, so it is always empty.")
    ]
    assert warnings(tmp_path, adsl=changed(ADSL, "load < 5", 'state == "towed"')) == []
    found = warnings(tmp_path, adsl=changed(ADSL, "load < 5", 'state == "idel"'))
    assert [text for text, _ in found] == ['"idel"', "Idle", "Carrying"]
    assert "No component meets the condition" in found[1][1]
