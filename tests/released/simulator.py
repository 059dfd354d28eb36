"""The simulator: it yields each state, and gets the AM's assignments back."""

from dataclasses import dataclass
from random import Random

from pytest_fcl import Outcome, Simulation

STEPS = 48


@dataclass
class Room:
    id: str
    temperature: float


def simulate(random: Random, room_count: int, capacity: int) -> Simulation:
    """The parameters come from the initial state. Draw only from `random`, so that runs repeat."""
    rooms = [Room(f"r{number + 1}", random.uniform(18, 21)) for number in range(room_count)]
    state = {"Rooms": rooms, "boiler": {"capacity": capacity}}
    energy = 0

    for _ in range(STEPS):
        assignments = yield state
        for assignment in assignments:
            if assignment.ensemble == "Heated":
                assignment.component.temperature += 1.5
                energy += 1
        for room in rooms:
            room.temperature -= random.uniform(0.2, 0.6)

    return Outcome(final=state, metrics={"energy": energy})
