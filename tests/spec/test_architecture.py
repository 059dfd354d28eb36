import pytest

from pytest_fcl.logic.language.schema import EnsembleSchema
from pytest_fcl.spec.load import load_architecture
from pytest_fcl.spec.naming import plural
from tests.spec.samples import ADSL, ROBOTS, changed, load, mistakes, with_formula

PAPER = """\
component Dragon
attribute hp
name "Health"
component Villager
name name
attribute role
name "role"
description "’Farmer’ or ’Warrior’"
attribute location
ensemble Farm
name "farm"
ensemble GoToCave
name "cave"
description: "Go to the Cave"
beyond-control Dragon dragon "The Dragon"
periodically assign Villager[] "Villagers in the Village"
if location == ’Village’
into ensembles Farm, GoToCave
as assign_in_village
strategy: "Attack."
am_interface SmartAdaptation(dragon.DragonHuntAdaptation)
"""


def test_the_constructs_of_the_paper_are_enough(tmp_path):
    (tmp_path / "paper.adsl").write_text(PAPER, encoding="utf-8")
    architecture = load_architecture(tmp_path / "paper.adsl")
    villager, (assignment,) = architecture.components[1], architecture.assignments
    assert (architecture.description, architecture.simulator) == ("", None)
    assert villager.id_attribute == "name"
    assert villager.attributes[0].description == "’Farmer’ or ’Warrior’"
    assert assignment.condition.right.value == "Village"
    assert [one.description for one in assignment.ensembles] == [None, "Go to the Cave"]
    assert architecture.strategy == "Attack."
    assert architecture.interface.base_modules == ("dragon",)


def test_every_construct_reaches_the_model(tmp_path):
    architecture = load(tmp_path).architecture
    van, (assignment,) = architecture.components[0], architecture.assignments
    assert architecture.description == "Vans carry boxes."
    assert architecture.simulator.name == "sim.py"
    assert [one.path for one in van.attributes if one.hidden] == ["location.y"]
    assert van.attributes[0].values == ("idle", "driving")
    assert [one.name for one in assignment.types] == ["Van", "Lorry"]
    assert [(one.name, one.is_list, one.description) for one in architecture.beyond_control] == [
        ("boxes", True, "The parcels"),
        ("manager", False, None),
    ]
    assert architecture.metrics == {"delivered": "Parcels delivered"}
    assert architecture.strategy == "Heavy boxes first.\nRest otherwise."
    assert architecture.interface.base_modules == ("depot.base", "depot_base")
    assert architecture.interface.sees_obligations


def test_the_schema_has_the_names_for_constraints(tmp_path):
    schema = load(tmp_path).schema
    assert list(schema.components) == ["Vans", "Lorries", "Boxes", "People"]
    assert schema.components["Vans"].attributes == {
        "plate": "any",
        "state": "string",
        "load": "number",
        "location.x": "any",
        "location.y": "any",
    }
    carrying = EnsembleSchema("carrying", ("Vans", "Lorries"), True, "Boxes", ("Idle", "Carrying"))
    assert schema.ensembles["Carrying"] == carrying
    assert schema.named == {"manager": "People"}


def test_plurals():
    nouns = ["Villager", "Box", "Battery", "Day", "Bus", "Switch", "VM"]
    sets = ["Villagers", "Boxes", "Batteries", "Days", "Buses", "Switches", "VMs"]
    assert list(map(plural, nouns)) == sets


@pytest.mark.parametrize(
    "word",
    [
        "name",
        "type",
        "description",
        "target",
        "state",
        "values",
        "hidden",
        "attribute",
        "component",
        "metric",
    ],
)
def test_a_keyword_can_name_an_attribute(tmp_path, word):
    adsl = (
        f'component Job attribute {word} name "Label" ensemble Run\n'
        f"periodically assign Job[] if {word} == 1 into ensembles Run as go\n"
        f"beyond-control Job {word} am_interface A(base.B)"
    )
    spec = load(tmp_path, with_formula(f"X = 1\n{word}.{word} > X"), adsl)
    (attribute,) = spec.architecture.components[0].attributes
    assert (attribute.path, attribute.name) == (word, "Label")
    assert spec.constraints[0].formula.text == f"{word}.{word} > X"


def test_an_assignment_needs_no_description_or_condition(tmp_path):
    adsl = changed(ADSL, '"The fleet"\n  if load < 5', "")
    (assignment,) = load(tmp_path, adsl=adsl).architecture.assignments
    assert (assignment.description, assignment.condition) == (None, None)


@pytest.mark.parametrize(
    ("old", "new", "marked", "message"),
    [
        ('"depot.md"', '"depo.md"', '"depo.md"', "Did you mean `depot`?"),
        ('"sim.py"', '""', '""', "cannot be empty"),
        ('"sim.py"', '"a" simulator "b"', 'simulator "b"', "already given in line 2"),
        ("component Person", "component Box component Person", "Box", "already declared"),
        ("component Person", "component None component Person", "None", "keyword of Python"),
        ("name plate", 'name "plate"', '"plate"', "without quotes"),
        ("name plate", "hidden", "hidden", "under an `attribute`"),
        ("name plate", "name plate attribute id", "id", "kept in `plate`"),
        ("attribute weight", "attribute weight attribute weight", "weight", "already declared"),
        ("attribute weight", "attribute id hidden", "id", "cannot be hidden"),
        ("attribute weight", "attribute class", "class", "keyword of Python"),
        ("attribute weight", "attribute µ", "µ", "not usable"),
        ("attribute weight", "attribute _weight", "_weight", "private"),
        ("attribute weight", "attribute a attribute a.b.c", "a.b.c", "`a` is a single value"),
        ("attribute weight", "atribute weight", "atribute", "Did you mean `attribute`?"),
        ("component Box", "Component Box", "Component", "Did you mean `component`?"),
        ("type number", "type float", "float", "Did you mean `number`?"),
        ("type number", 'type number values 1, "2"', '"2"', "`load` is a number"),
        ("type number", "type number type string", "type", "given twice"),
        ('"Wait"', '"depot.md"', '"depot.md"', "named at the top"),
        ('"Wait"', '"Wait', '"', "never closed"),
        ('"Wait"', '"Wait" hidden', "hidden", "no `hidden`"),
        ('name "idle"', "name idle", "idle", "goes in quotes"),
        ('name "idle"', 'name ""', '""', "cannot be empty"),
        ('name "idle"', 'name "carrying"', "Carrying", 'both named "carrying"'),
        ("ensemble Idle", "ensemble Vans ensemble Idle", "Vans", "already declared in line 4"),
        ("ensemble Idle", "ensemble always ensemble Idle", "always", "word of FCL"),
        ("per Box", "per Bx", "Bx", "Did you mean `Box`?"),
        ("Person manager", "Person assign_group", "assign_group", "the AM calls"),
        ("Person manager", "Person obligations", "obligations", "its obligations"),
        ("Person manager", "Persn manager", "Persn", "Did you mean `Person`?"),
        ("Van[], Lorry[]", "Van[], Van[]", "Van[]", "listed twice"),
        ("load < 5", 'plate == "x"', "plate", "For a Lorry: Unknown name `plate`"),
        ("load < 5", "once load < 5", "once load < 5", "only the component's attributes"),
        ("Idle, Carrying", "Idle, Carying", "Carying", "Did you mean `Carrying`?"),
        ("Idle, Carrying", "Idle, Carrying, Idle", "Idle", "listed twice"),
        ("as assign_fleet", "as import", "import", "keyword of Python"),
        ("metric delivered", "metric delivered metric delivered", "delivered", "already declared"),
        ("depot.base.", "", "DepotAdaptation", "which module"),
        ("depot.base.", "queue.", "queue", "standard library"),
        (".DepotAdaptation", ".Van", "depot.base.Van", "is a component"),
        ("Dispatcher(", "DepotAdaptation(", "DepotAdaptation", "different names"),
        (ADSL[ADSL.index("am_interface") :], "", "", "Add `am_interface"),
        (ADSL[ADSL.index("periodically") : ADSL.index("metric")], "", "", "Nothing is assigned"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_mistake_is_marked_and_causes_no_other(tmp_path, old, new, marked, message):
    ((text, said),) = mistakes(tmp_path, adsl=changed(ADSL, old, new))
    assert text == marked
    assert message in said


def test_a_type_that_two_methods_always_get(tmp_path):
    adsl = ROBOTS + "periodically assign Robot[] into ensembles Rest as park"
    ((text, said),) = mistakes(tmp_path, with_formula("true"), adsl)
    assert (text, said[:36]) == ("park", "`steer` already assigns every Robot.")


def test_parameters_are_attributes_of_the_members(tmp_path):
    spec = load(tmp_path, with_formula("true"), ROBOTS)
    robots = spec.schema.components["Robots"]
    assert robots.parameters == ("speed", "gear", "force", "times")
    assert [robots.attributes[name] for name in ("position", "gear")] == ["vector", "string"]
    assert [one.wording for each in spec.architecture.ensembles for one in each.parameters] == [
        "a number from 0 to 2.5",
        "one of 'low', 'high'",
        "a tuple of 2 numbers: [0] from -1 to 1, [1] from 0 up",
        "a whole number from 1 to 3, or None",
    ]


@pytest.mark.parametrize(
    ("old", "new", "marked", "message"),
    [
        ("0..2.5", "2.5..0", "2.5..0", "Did you mean `0..2.5`?"),
        ("0..2.5", "0..2.5, 0..1", "0..1", "Only a `vector`"),
        ("1..3", "1..3.5", "1..3.5", "whole ends"),
        ("0..INF", "0..INF length 3", "3", "There are 2 ranges"),
        ('"low", "high"', "1, 2 range 1..2", "1..2", "either"),
        ("    optional", "    range 0..1", "range", "parameter of an ensemble"),
        ("parameter gear", "parameter eta", "eta", "an attribute of Robot"),
        ("parameter gear", "parameter speed", "speed", "already declared"),
        ("parameter gear", "parameter group_id", "group_id", "argument of `assign_group`"),
        ("parameter times", "parameter gear hidden", "hidden", "no `hidden`"),
        ('name "rest"', "parameter force", "force", "a tuple of 2 numbers"),
        ('name "rest"', "type number", "type", "under a `parameter`"),
        ('name "rest"', 'parameter time\n  name "rest"', "name", "before its first parameter"),
        ("Robot[] into", "Robot[] if speed > 1 into", "speed", "Unknown name"),
    ],
)
def test_a_mistake_in_a_parameter(tmp_path, old, new, marked, message):
    ((text, said),) = mistakes(tmp_path, with_formula("true"), changed(ROBOTS, old, new))
    assert text == marked
    assert message in said


def test_may_import_reads_modules_and_packages_without_running_them(tmp_path):
    files = {
        "helpers.py": "import numpy\nfrom kit import geometry\nraise SystemExit",
        "kit/__init__.py": "from . import secrets",
        "kit/secrets.py": "",
        "kit/geometry/__init__.py": "from .lines import length",
        "kit/geometry/lines.py": "from robots_base import Base",
        "broken.py": "def",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def given(names):
        return tmp_path, with_formula("true"), f"{ROBOTS}may import {names}"

    interface = load(*given("helpers, kit.geometry, yaml")).architecture.interface
    names = [one.name for one in interface.modules]
    assert names == ["helpers", "kit.geometry", "kit.geometry.lines"]
    assert "imports `kit.geometry`. List that one too." in mistakes(*given("helpers"))[0][1]
    assert "There is no module `kit.maps`" in mistakes(*given("kit.maps"))[0][1]
    assert "broken.py cannot be imported" in mistakes(*given("broken"))[0][1]
