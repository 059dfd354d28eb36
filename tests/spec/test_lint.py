import pytest

from pytest_fcl.spec.lint_checks import architecture_warnings, spec_warnings
from tests.spec.samples import ADSL, FCDSL, ROBOTS, changed, load, with_formula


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


def test_two_methods_that_can_get_one_component(tmp_path):
    def found(first, second):
        extra = f"periodically assign Van[] {second} into ensembles Idle as rest\nmetric"
        adsl = changed(changed(ADSL, "if load < 5", first), "metric", extra)
        return [text for text, _ in warnings(tmp_path, adsl=adsl)]

    assert found("if load < 5", "") == ["rest"]
    assert found('if state == "idle"', 'if state != "driving"') == ["rest"]
    assert found('if state == "idle"', 'if state != "idle"') == []
    assert found("if load < 5", "if load >= 5") == []


def test_instances_that_the_am_cannot_see(tmp_path):
    adsl = changed(ADSL, 'beyond-control Box[] boxes "The parcels"', "")
    ((text, message),) = warnings(tmp_path, adsl=adsl)
    assert text == "Carrying"
    assert "Declare `beyond-control Box[] boxes`." in message


@pytest.mark.parametrize(
    ("formula", "unguarded"),
    [
        ("forall r in Robots: r.eta + 1 > 0 and r.speed < 2", ["r.eta", "r.speed"]),
        ("forall r in Robots: r.eta != none or r.eta > 0", ["r.eta"]),
        ("forall r in Robots: r.eta != none implies next r.eta > 0", ["r.eta"]),
        ("forall r in Drive: forall s in Robots: r.speed < s.speed", ["s.speed"]),
        ("forall r in Push: r.times < 3", ["r.times"]),
        ("forall r in Robots: r.eta == none or r.eta > 0", []),
        ("forall r in Robots: r in Drive implies r.speed < 2 and r.eta != prev(r.eta)", []),
        ("sum(r in {s in Drive | not s.eta == none}: r.eta * r.speed) < 9", []),
    ],
)
def test_arithmetic_on_what_can_be_none(tmp_path, formula, unguarded):
    found = warnings(tmp_path, with_formula(formula), ROBOTS)
    assert [text for text, message in found if "can be none" in message] == unguarded
    assert len(found) == len(unguarded)


def test_a_string_that_a_parameter_never_takes(tmp_path):
    found = warnings(tmp_path, with_formula('forall r in Drive: r.gear != "hihg"'), ROBOTS)
    assert found == [('"hihg"', '`r.gear` is never "hihg". Did you mean `"high"`?')]
