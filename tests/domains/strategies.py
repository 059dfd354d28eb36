"""Strategies with known figures, played directly against the simulators."""

import math
from dataclasses import astuple
from random import Random

from pytest_fcl import Assignment
from pytest_fcl.domains import dragon, farm


def play(simulation, strategy):
    """The outcome of a run, and its number of steps."""
    state, steps = next(simulation), 0
    while True:
        steps += 1
        try:
            state = simulation.send([Assignment(*one) for one in strategy(state)])
        except StopIteration as end:
            return end.value, steps


def everyone_goes(villagers, wheat):
    return [(villager, "GoToCave") for villager in villagers]


def one_pair_spawns_warriors(villagers, wheat):
    farmers = [villager for villager in villagers if villager.role == "Farmer"]
    pair = farmers[:2] if wheat >= 12 else []
    tasks = {"Farmer": "Farm", "Warrior": "GoToCave"}
    return [(one, "SpawnWarrior" if one in pair else tasks[one.role]) for one in villagers]


def only_farmers_are_spawned(villagers, wheat):
    parents = 2 * min(len(villagers) // 2, wheat // 10)
    return [(one, "SpawnFarmer" if i < parents else "Farm") for i, one in enumerate(villagers)]


def hunt(in_village, seed, warriors):
    def strategy(state):
        home = [one for one in state["Villagers"] if one.location == "Village"]
        attack = [(one, "Attack") for one in state["Villagers"] if one.location == "Cave"]
        return in_village(home, state["farm"].wheat) + attack

    return play(dragon.simulate(Random(seed), 2, warriors), strategy)


def idle(state, random):
    return [(drone, "Idle") for drone in state["Drones"]]


def roaming(state, random):
    fields = [(drone, random.choice([None, *state["fields"]])) for drone in state["Drones"]]
    return [(drone, "Protecting" if field else "Idle", field) for drone, field in fields]


def nearest(state, random, sticky=False):
    free, assignments = list(state["Drones"]), []
    threatened = [field for field in state["fields"] if field.threat_level]
    for rank, field in enumerate(sorted(threatened, key=lambda field: -field.threat_level)):
        free.sort(key=lambda drone: math.dist(astuple(drone.location), astuple(field.centre)))
        if sticky and rank:
            free.sort(key=lambda drone: drone.target_id != field.id)
        needed = field.drones_for_full_protection
        assignments += [(drone, "Protecting", field) for drone in free[:needed]]
        del free[:needed]
    return assignments + [(drone, "Idle") for drone in free]


def sticky(state, random):
    return nearest(state, random, sticky=True)


def damage(strategy, seed):
    random = Random(f"strategy {seed}")
    outcome, _ = play(farm.simulate(Random(seed)), lambda state: strategy(state, random))
    return outcome.metrics["damage"]
