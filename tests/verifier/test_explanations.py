"""What a failure tells, on a small system in which requests are matched to cars."""

import re
from itertools import pairwise

import pytest

from pytest_fcl import verify
from pytest_fcl.spec.explanation import explain_constraint
from pytest_fcl.spec.load import load_spec

SIMULATOR = """
def simulate(random):
    for step in range(1, 7):
        cars = [{"id": "c1", "kind": "van"}, {"id": "c2", "kind": "cab"}][: 2 if step < 5 else 1]
        requests = [{"id": f"r{number}"} for number in range(1, 4)]
        depot = {"id": "depot", "load": 10 * step, "plan": step}
        yield {"Cars": cars, "Requests": requests, "depot": depot}
"""
ADSL = """
simulator "sim.py"
component Car
  attribute kind
component Request
component Depot
  attribute load
  attribute plan
    hidden
beyond-control Depot depot
ensemble Match per Car
  name "match"
ensemble Wait
  name "wait"
ensemble Ready
  name "ready"
periodically assign Request[] into ensembles Match, Wait as dispatch
periodically assign Car[] into ensembles Ready as manage
am_interface Dispatcher(base.Base)
"""
AM = """from base import Base
class Dispatcher(Base):
    def dispatch(self, components, environment, group_ids, step):
        for one in components: environment.assign_group(one, "match c1" if step == 3 else "wait")
    def manage(self, components, environment, group_ids, step):
        for car in components: environment.assign_group(car, "ready")
"""
FCDSL = """
initial state "Day"
Vans = {c in Cars | c.kind == "van"}
constraint "A van gets one request at most." as one
  forall c in Vans: |Match[c]| <= 1
constraint "The load stays low." as low
  depot.load < 60
constraint "Most requests are matched at once." as most in 50% of cases
  forall r in Requests: r not in Wait
constraint "Some requests are matched at once." as some in 15% of cases in 90% of runs
  forall r in Requests: r not in Wait
"""


def verified(folder, am, spec=FCDSL, simulator=SIMULATOR, adsl=ADSL):
    files = {"sim.py": simulator, "s.adsl": adsl, "s.fcdsl": spec, "am.py": am}
    for name, text in files.items():
        (folder / name).write_text(text)
    return {item.slug: item for item in verify(folder / "am.py", folder / "s.fcdsl").items}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cars")


@pytest.fixture(scope="module")
def items(folder):
    return verified(folder, AM)


def test_a_set_that_is_too_large_blames_its_members(items):
    [example] = items["one"].violations
    assert example.assignments == ['r1, r2 and r3 were assigned to "match c1" in step 3 (am.py:4).']
    assert 'where Vans = {c in Cars | c.kind == "van"}' in items["one"].message


def test_a_value_beyond_control_blames_nobody_and_shows_the_run(items):
    [example] = items["low"].violations
    assert (example.assignments, example.lines) == ([], [])
    assert example.table == [
        ["step", "3", "4", "5", "6"],
        ["depot.load", "30", "40", "50", "60"],
        ["|Cars|", "2", "2", "1", "1"],
        ['in "match c1"', "3", "0", "0", "0"],
        ['in "wait"', "0", "3", "3", "3"],
        ['in "ready"', "2", "2", "1", "1"],
    ]
    assert example.events == ["Removed: c2 (kind cab) after step 4."]


DRAINING = """
def simulate(random):
    car = {"id": "c1", "kind": "van", "charge": 50}
    for step in range(40):
        state = {"Cars": [car], "Requests": [], "depot": {"id": "depot", "load": 0, "plan": 0}}
        [(_, ensemble, _)] = yield state
        car["charge"] -= ensemble == "Touring"
"""
TOURS_EARLY = AM.replace(
    'for car in components: environment.assign_group(car, "ready")',
    """if step <= 12:
            environment.assign_group(components[0], "tour")
        else:
            environment.assign_group(components[0], "ready")""",
)


def drained(folder, formula):
    adsl = ADSL.replace("attribute kind", "attribute kind attribute charge")
    adsl = adsl.replace("ensembles Ready", "ensembles Ready, Touring")
    adsl += 'ensemble Touring name "tour"'
    spec = f'initial state "Day"\nconstraint "Charged." as charged forall c in Cars: {formula}'
    [example] = verified(folder, TOURS_EARLY, spec, DRAINING, adsl)["charged"].violations
    return example


@pytest.mark.parametrize(
    "formula", ["MAX == 0 implies c.charge >= 45", "eventually always c.charge >= 45"]
)
def test_a_value_that_is_short_at_the_end_is_traced_through_the_run(tmp_path, formula):
    example = drained(tmp_path, formula)
    assert re.search(r"In step 40, .*`c.charge` was 38", example.story)
    [assigned] = example.assignments
    assert re.fullmatch(r'c1 was assigned to "tour" in steps 1-12 \(am.py:7\)\.', assigned)
    rows = {heading: cells for heading, *cells in example.table}
    assert (rows["c1.charge"][0], rows["c1.charge"][-1]) == ("50", "38")
    assert (rows["c1 was mostly in"][0], rows["c1 was mostly in"][-1]) == ("tour", "ready")
    steps = [*map(int, rows["step"]), 41]
    means = map(float, rows['in "tour" (mean)'])
    tours = sum(
        mean * (end - start) for mean, (start, end) in zip(means, pairwise(steps), strict=True)
    )
    assert round(tours) == 12


def test_a_value_that_was_due_all_along_gets_a_close_up(tmp_path):
    example = drained(tmp_path, "STEP > 2 and STEP < 13 implies c.charge >= 40")
    assert example.table[0] == ["step", "9", "10", "11", "12"]


def test_an_invariant_after_a_warm_up_is_not_due_at_a_set_time(tmp_path):
    example = drained(tmp_path, "STEP >= 9 implies c.charge >= 45")
    assert example.table[0][:5] == ["step", "6", "7", "8", "9"]


def test_each_step_whose_values_are_told_is_a_column(tmp_path):
    spec = 'initial state "Day"\nconstraint "Either." as either\n'
    spec += " or ".join(f"(always[{first},{first + 9}] depot.load < 0)" for first in (2, 20, 36))
    simulator = SIMULATOR.replace("range(1, 7)", "range(1, 50)")
    [example] = verified(tmp_path, AM, spec, simulator)["either"].violations
    told = set(re.findall(r"in step (\d+)[,:]", example.story))
    assert len(told) > 2
    assert told <= set(example.table[0])


def test_a_share_of_cases_is_counted_and_names_all_who_missed(items, folder):
    [example] = items["most"].violations
    assert example.seen[0] == "It held in 3 of 18 cases (16.7%); 50% is needed."
    assert example.seen[-1] == "In this run it also failed for r2 and r3."
    assert items["some"].outcome == "passed"
    [most] = (one for one in load_spec(folder / "s.fcdsl").constraints if one.slug == "most")
    assert "A case is each step and member of `Requests`. In each run, 50%" in explain_constraint(
        most
    )


def test_what_follows_from_a_generic_fault_says_so(tmp_path):
    twice = AM.replace("for one in components:", "for one in [*components, *components]:")
    [example] = verified(tmp_path, twice)["one"].violations
    assert example.follows_from == "assigns-once"
    assert example.story.startswith(
        "This may be a consequence of the `assigns-once` fault in step 1"
    )


@pytest.mark.parametrize(("typed", "suggests"), [("macth C1", True), ("match c", False)])
def test_no_group_of_another_component_is_suggested(tmp_path, typed, suggests):
    am = AM.replace('"match c1" if step == 3', f'"{typed}" if step == 5')
    message = verified(tmp_path, am)["known-groups"].message
    assert ('Did you mean "match c1"?' in message) == suggests
