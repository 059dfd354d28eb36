from pathlib import Path
from random import Random
from statistics import fmean

import pytest

from pytest_fcl import Assignment, SpecError
from pytest_fcl.domains.farm import DEFAULT_SETTINGS, simulate
from tests.domains import strategies


@pytest.mark.parametrize(
    ("strategy", "damage", "margin"),
    [
        (strategies.idle, 223, 10),
        (strategies.roaming, 328, 10),
        (strategies.nearest, 40.2, 6),
        (strategies.sticky, 40.7, 6),
    ],
)
def test_known_strategies_get_their_damage(strategy, damage, margin):
    mean = fmean(strategies.damage(strategy, seed) for seed in range(50))
    assert mean == pytest.approx(damage, abs=margin)


def test_the_map():
    fields = next(simulate(Random(1)))["fields"]
    assert [len(field.crops) for field in fields] == [256, 272, 153, 192]
    assert [field.drones_for_full_protection for field in fields] == [4, 4, 2, 3]
    assert fields[0].posts == [8 + 7j, 8 + 15j, 16 + 7j, 16 + 15j]
    assert fields[3].posts == [41 + 8j, 41 + 16j, 41 + 24j]


def test_a_run_has_300_steps_after_its_preparation():
    simulation = simulate(Random(42), drones_sent=8, warm_up_steps=50)
    outcome, steps = strategies.play(simulation, lambda state: [])
    assert steps == 300
    assert {drone.state for drone in outcome.final["Drones"]} == {"protecting"}
    assert outcome.metrics["damage_rate"] == outcome.metrics["damage"] / 754


def test_damage_done_in_the_preparation_is_not_counted():
    fields = next(simulate(Random(42), warm_up_steps=100))["fields"]
    assert sum(len(field.crops) for field in fields) < 873
    assert [field.damage for field in fields] == [0] * 4


def test_only_the_first_drones_are_sent():
    drones = next(simulate(Random(42), drones_sent=6, warm_up_steps=1))["Drones"]
    assert [drone.target_id is not None for drone in drones] == [True] * 6 + [False] * 2


def test_a_waiting_drone_takes_the_post_that_another_leaves():
    simulation = simulate(Random(1))
    state = next(simulation)
    field, drones = state["fields"][2], state["Drones"][:3]
    simulation.send([Assignment(drone, "Protecting", field) for drone in drones])
    [alone] = [one for one in drones if [other.post for other in drones].count(one.post) == 1]
    simulation.send([Assignment(alone, "Idle")])
    for _ in range(40):
        simulation.send([])
    assert {drone.position for drone in drones if drone is not alone} == set(field.posts)


@pytest.fixture
def edited(tmp_path):
    def simulation(old, new):
        path = tmp_path / "mine.yaml"
        path.write_text(Path(DEFAULT_SETTINGS).read_text().replace(old, new))
        return simulate(Random(1), settings_file=str(path))

    return simulation


def test_another_settings_file_is_used(edited):
    assert strategies.play(edited("steps: 300", "steps: 7"), lambda state: [])[1] == 7


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("right: 19", "right: 3", "mine.yaml:5:5: `left` must be less than `right`"),
        ("right: 19", "right: 5", "Field_1 is too narrow for a post"),
        ("right: 19", "right: 51", "Field_1 reaches beyond `size`"),
        ("right: 19", "right: 37", "Field_1 and Field_4 must differ in id, and not overlap"),
        ("[0, 0, 0.5, 0.5]", "[0.5, 0.5]", "one weight for each field"),
        ("from_clock: 200", "from_clock: 20", "must start at 1, and rise"),
        ("stay_chance: 0.6", "stay_chance: 60", "Expected `float` <= 1.0"),
    ],
)
def test_impossible_settings_are_refused(edited, old, new, message):
    with pytest.raises(SpecError) as refusal:
        next(edited(old, new))
    assert message in str(refusal.value)
