"""Dragon Hunt: a village raises warriors to kill a dragon. `specs/dragon.md` has the rules."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import NamedTuple

from pytest_fcl import Assignment, Outcome, Simulation, State

STEP_LIMIT = 30
WOUND_CHANCE = 0.4
EAT_CHANCE = 0.2


class Role(NamedTuple):
    hp: int
    damage: int
    harvest: int
    cost: int


ROLES = {
    "Farmer": Role(hp=4, damage=1, harvest=5, cost=10),
    "Warrior": Role(hp=6, damage=3, harvest=2, cost=12),
}


@dataclass(slots=True)
class Villager:
    name: str
    role: str
    hp: int
    location: str = "Village"


@dataclass(slots=True)
class Dragon:
    hp: int = 50


@dataclass(slots=True)
class Farm:
    wheat: int = 10


class Game:
    def __init__(self, random: Random, roles: list[str]) -> None:
        self.random = random
        self.dragon = Dragon()
        self.farm = Farm()
        self._numbers = count(1)
        self.villagers = [self._villager(role) for role in roles]

    def state(self) -> State:
        return {
            "Villagers": self.villagers,
            "dragon": self.dragon,
            "farm": self.farm,
            "step_limit": STEP_LIMIT,
        }

    def play(self, assignments: list[Assignment]) -> None:
        members: dict[str, list[Villager]] = defaultdict(list)
        for villager, ensemble, _ in assignments:
            members[ensemble].append(villager)

        newborn = self._spawn("Farmer", members["SpawnFarmer"])
        newborn += self._spawn("Warrior", members["SpawnWarrior"])
        for villager in members["Farm"]:
            self.farm.wheat += ROLES[villager.role].harvest
        for villager in members["Attack"]:
            self.dragon.hp -= ROLES[villager.role].damage
        for villager in members["GoToCave"]:
            villager.location = "Cave"
        for villager in members["GoToVillage"]:
            villager.location = "Village"
        if members["Attack"] and self.dragon.hp > 0:
            self._strike_back()
        self.villagers = [villager for villager in self.villagers if villager.hp > 0] + newborn

    def _villager(self, role: str) -> Villager:
        return Villager(f"v{next(self._numbers)}", role, ROLES[role].hp)

    def _spawn(self, role: str, parents: list[Villager]) -> list[Villager]:
        cost = ROLES[role].cost
        births = min(len(parents) // 2, self.farm.wheat // cost)
        self.farm.wheat -= births * cost
        return [self._villager(role) for _ in range(births)]

    def _strike_back(self) -> None:
        in_cave = [villager for villager in self.villagers if villager.location == "Cave"]
        draw = self.random.random()
        if draw < WOUND_CHANCE:
            for villager in in_cave:
                villager.hp -= 1
        elif draw < WOUND_CHANCE + EAT_CHANCE:
            self.random.choice(in_cave).hp = 0


def simulate(random: Random, farmer_count: int = 2, warrior_count: int = 1) -> Simulation:
    if farmer_count < 0 or warrior_count < 0:
        raise ValueError("farmer_count and warrior_count cannot be negative.")
    game = Game(random, ["Farmer"] * farmer_count + ["Warrior"] * warrior_count)
    for step in range(1, STEP_LIMIT + 1):
        game.play((yield game.state()))
        if game.dragon.hp <= 0:
            return Outcome(game.state(), {"won": 1, "steps_to_win": step})
        if not game.villagers:
            break
    return Outcome(game.state(), {"won": 0, "steps_to_win": None})
