"""Drones, and the queues that they form at the fields' posts."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

from .land import Field, Location, fly, random_point
from .settings import Settings


@dataclass(slots=True, eq=False)
class Drone:
    id: str
    position: complex
    state: str = "idle"
    field: Field | None = None
    post: complex = 0

    @property
    def location(self) -> Location:
        return Location(self.position.real, self.position.imag)

    @property
    def target_id(self) -> str | None:
        return self.field.id if self.field else None


class Fleet:
    def __init__(self, random: Random, settings: Settings) -> None:
        self.drones = [
            Drone(f"d{number}", random_point(random, settings.size))
            for number in range(1, settings.drones.count + 1)
        ]
        self._speed = settings.drones.speed
        self._queues: dict[complex, list[Drone]] = defaultdict(list)

    @property
    def guards(self) -> list[complex]:
        return [drone.position for drone in self.drones if drone.field]

    def is_short(self, field: Field) -> bool:
        return sum(drone.field is field for drone in self.drones) < len(field.posts)

    def send(self, drone: Drone, field: Field | None) -> None:
        """With no field, the drone becomes idle."""
        if drone.field is field:
            return
        if drone.field:
            self._queues[drone.post].remove(drone)
        drone.field = field
        drone.state = "moving_to_field" if field else "idle"
        if field:
            self._take_post(drone, field)

    def take_turns(self) -> None:
        for drone in self.drones:
            if not drone.field:
                continue
            drone.position, arrived = fly(drone.position, drone.post, self._speed)
            if arrived:
                drone.state = "protecting"
                queue = self._queues[drone.post]
                if queue[0] is not drone:
                    queue.remove(drone)
                    self._take_post(drone, drone.field)

    def _take_post(self, drone: Drone, field: Field) -> None:
        drone.post = min(
            field.posts, key=lambda post: (len(self._queues[post]), abs(post - drone.position))
        )
        self._queues[drone.post].append(drone)
