"""Faults of assignment: the run goes on, and repeats are counted."""

import pytest

from tests.adaptation.systems import ALL_ATTACK, ALL_FARM, ALL_GO, dragon_am, play

KEEP = "self.kept = getattr(self, 'kept', components)\n"


@pytest.mark.parametrize(
    ("village", "constraint", "code", "words"),
    [
        (ALL_FARM.replace("farm", "Farm"), "known-groups", "unknown-group", 'mean "farm"?'),
        (ALL_ATTACK, "known-groups", "unknown-group", "a group of `assign_in_cave`"),
        (ALL_FARM.replace('"farm"', "None"), "known-groups", "unknown-group", "to None, which"),
        (ALL_FARM.replace('"farm"', "[]"), "known-groups", "unknown-group", "of type `list`"),
        ("pass", "assigns-once", "unassigned", 'not assign Villager v1 (role "Farmer", hp 4)'),
        (
            f"{ALL_FARM}\nenvironment.assign_group(environment.dragon, 'farm')",
            "assigns-once",
            "not-given",
            "Dragon dragon (hp 50), which is beyond the AM's control",
        ),
        (
            f"{ALL_FARM}\nenvironment.assign_group('v1', 'farm')",
            "assigns-once",
            "not-a-component",
            "gave `assign_group` 'v1' in place of a component",
        ),
    ],
)
def test_a_wrong_assignment_is_one_fault_and_the_run_goes_on(village, constraint, code, words):
    run = play(dragon_am(village))
    (fault,) = run.faults
    assert (fault.constraint, fault.code, fault.steps) == (constraint, code, (1, 1))
    assert words in fault.message
    assert f"generated.py:{fault.line}: " in fault.message
    assert fault.count in (30, 90)
    assert (run.stopped, len(run.lines)) == (None, 30)


def test_of_two_assignments_the_first_stands():
    run = play(dragon_am(f"{ALL_FARM}\n{ALL_GO}"))
    (fault,) = run.faults
    assert 'twice: to "farm" (generated.py:6), and then to "cave"' in fault.message
    assert (fault.component, fault.line) == ("v1", 8)
    assert run.steps[0]["ensembles"] == {"Farm": ["v1", "v2", "v3"]}
    assert run.lines[0] == {"v1": 6, "v2": 6, "v3": 6}


def test_a_valid_assignment_stands_after_an_invalid_one():
    run = play(dragon_am(f"{ALL_ATTACK}\n{ALL_FARM}"))
    assert {fault.code for fault in run.faults} == {"unknown-group", "assigned-twice"}
    assert run.steps[0]["ensembles"] == {"Farm": ["v1", "v2", "v3"]}


def test_components_kept_from_an_earlier_step():
    run = play(dragon_am(KEEP + ALL_GO.replace("in components", "in self.kept")))
    moved, dead = run.faults
    assert (moved.code, moved.steps) == ("not-given", (2, 2))
    assert "which was given to `assign_in_cave` in this step" in moved.message
    assert dead.code == "stale-component"
    assert f"Villager {dead.component}, which was kept from an earlier step" in dead.message


def test_faults_before_an_exception_are_reported_with_it():
    run = play(dragon_am("pass", cave="1 / 0"))
    assert [fault.code for fault in run.faults] == ["unassigned", "exception"]


def test_a_message_shows_no_hidden_attribute():
    assert "location" not in play(dragon_am("pass")).faults[0].message
