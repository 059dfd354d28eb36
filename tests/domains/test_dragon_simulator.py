from random import Random
from statistics import fmean

import pytest

from pytest_fcl import Assignment
from pytest_fcl.domains.dragon import Game, simulate
from tests.domains import strategies


@pytest.mark.parametrize(
    ("strategy", "warriors", "won", "steps"),
    [
        (strategies.everyone_goes, 1, 0.157, 10.1),
        (strategies.everyone_goes, 0, 0, 7.7),
        (strategies.one_pair_spawns_warriors, 1, 1, 10.5),
        (strategies.one_pair_spawns_warriors, 0, 1, 12.6),
    ],
)
def test_known_strategies_get_their_figures(strategy, warriors, won, steps):
    games = [strategies.hunt(strategy, seed, warriors) for seed in range(5000)]
    assert fmean(outcome.metrics["won"] for outcome, _ in games) == pytest.approx(won, abs=0.001)
    assert fmean(length for _, length in games) == pytest.approx(steps, abs=0.05)
    for outcome, length in games:
        assert outcome.metrics["steps_to_win"] == (length if outcome.metrics["won"] else None)


@pytest.mark.parametrize(("warriors", "villagers"), [(1, 1080), (0, 1002)])
def test_a_village_that_only_spawns_grows_to_its_figure(warriors, villagers):
    outcome, length = strategies.hunt(strategies.only_farmers_are_spawned, 0, warriors)
    assert (len(outcome.final["Villagers"]), length) == (villagers, 30)
    assert outcome.metrics == {"won": 0, "steps_to_win": None}


def test_births_are_paid_before_the_harvest_and_farmers_first():
    game = Game(Random(0), ["Farmer"] * 8)
    game.farm.wheat = 21
    tasks = ["Farm"] * 3 + ["SpawnWarrior"] * 2 + ["SpawnFarmer"] * 3
    game.play([Assignment(*pair) for pair in zip(game.villagers, tasks, strict=True)])
    assert [villager.role for villager in game.villagers[8:]] == ["Farmer"]
    assert game.farm.wheat == 21 - 10 + 15


def test_the_dragon_harms_arrivals_and_spares_the_village():
    fates = set()
    for seed in range(50):
        game = Game(Random(seed), ["Warrior"] * 3)
        attacker, arrival, leaver = game.villagers
        attacker.location = leaver.location = "Cave"
        tasks = ["Attack", "GoToCave", "GoToVillage"]
        game.play([Assignment(*pair) for pair in zip(game.villagers, tasks, strict=True)])
        fates.add((attacker.hp, arrival.hp, leaver.hp))
    assert fates == {(6, 6, 6), (5, 5, 6), (0, 6, 6), (6, 0, 6)}


def test_a_negative_count_is_refused():
    with pytest.raises(ValueError, match="cannot be negative"):
        next(simulate(Random(0), farmer_count=-1))
