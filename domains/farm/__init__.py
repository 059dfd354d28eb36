"""Smart Farm: drones keep birds off the fields. `specs/farm.md` has the rules."""

from pathlib import Path
from random import Random

from pytest_fcl import Outcome, Simulation, State, read_yaml

from .birds import Flock
from .drones import Fleet
from .land import Field
from .settings import Settings

DEFAULT_SETTINGS = str(Path(__file__).with_name("farm.yaml"))


class Farm:
    def __init__(self, random: Random, settings: Settings) -> None:
        self._random = random
        self._step_limit = settings.steps
        self._clock = 0
        self.fields = [
            Field(plot, number, settings) for number, plot in enumerate(settings.fields, 1)
        ]
        self.fleet = Fleet(random, settings)
        self._flock = Flock(random, settings, self.fields)

    def state(self) -> State:
        return {"Drones": self.fleet.drones, "fields": self.fields, "step_limit": self._step_limit}

    def scatter(self, count: int) -> None:
        """Send the first drones to random threatened fields that are short of them."""
        for drone in self.fleet.drones[:count]:
            needy = [one for one in self.fields if one.threat_level and self.fleet.is_short(one)]
            if needy:
                self.fleet.send(drone, self._random.choice(needy))

    def advance(self) -> None:
        self._clock += 1
        self.fleet.take_turns()
        self._flock.take_turns(self._clock, self.fleet.guards)


def simulate(
    random: Random, drones_sent: int = 0, warm_up_steps: int = 0, settings_file: str | None = None
) -> Simulation:
    """`settings_file`, a path from the working folder, replaces `farm.yaml`."""
    settings = read_yaml(settings_file or DEFAULT_SETTINGS, Settings)
    if not 0 <= drones_sent <= settings.drones.count or warm_up_steps < 0:
        most = settings.drones.count
        raise ValueError(f"drones_sent must be 0 to {most}, and warm_up_steps at least 0.")
    farm = Farm(random, settings)
    farm.scatter(drones_sent)
    for _ in range(warm_up_steps):
        farm.advance()
    for field in farm.fields:
        field.damage = 0  # What was eaten before the run is not the AM's doing.

    for _ in range(settings.steps):
        for drone, _, field in (yield farm.state()):
            farm.fleet.send(drone, field)
        farm.advance()

    damage = sum(field.damage for field in farm.fields)
    area = sum(field.area for field in farm.fields)
    return Outcome(farm.state(), {"damage": damage, "damage_rate": damage / area})
