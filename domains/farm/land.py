"""Points, flight and fields. A point is a complex number, so `abs(a - b)` is a distance."""

from dataclasses import dataclass
from math import floor
from random import Random

from .settings import Plot, Settings


@dataclass(slots=True)
class Location:
    """A point as the AM and the constraints read it."""

    x: float
    y: float


def random_point(random: Random, size: int) -> complex:
    return complex(random.randint(0, size), random.randint(0, size))


def fly(position: complex, goal: complex, speed: float) -> tuple[complex, bool]:
    """The position after one step, and whether that was an arrival."""
    way = goal - position
    distance = abs(way)
    if distance < speed:
        return goal, True
    return position + way / distance * speed, False


class Field:
    def __init__(self, plot: Plot, number: int, settings: Settings) -> None:
        self.id = plot.id
        self.left, self.top, self.right, self.bottom = plot.left, plot.top, plot.right, plot.bottom
        self.centre = Location((self.left + self.right) / 2, (self.top + self.bottom) / 2)
        self.area = (self.right - self.left) * (self.bottom - self.top)
        columns, rows = range(self.left, self.right + 1), range(self.top, self.bottom + 1)
        self.crops = [complex(x, y) for x in columns for y in rows]
        """Those that still stand."""
        spacing = settings.drones.post_spacing
        grid = slice(spacing // 2, None, spacing)
        self.posts = [complex(x, y) for x in columns[grid] for y in rows[grid]]
        self.drones_for_full_protection = len(self.posts)
        self.damage = 0
        self.birds = 0
        self._tie_breaker = number / 1000
        self._all_birds = settings.birds.count

    @property
    def threat_level(self) -> float:
        return (self.birds + self._tie_breaker) / self._all_birds if self.birds else 0.0


class Map:
    def __init__(self, fields: list[Field], size: int) -> None:
        side = size + 2  # One more, for a flight that rounding has taken just below 0.
        self._cells: list[list[Field | None]] = [[None] * side for _ in range(side)]
        """The field, if any, that has a cell's corner with the least x and y."""
        for field in fields:
            for crop in field.crops:
                self._cells[int(crop.real)][int(crop.imag)] = field

    def field_at(self, point: complex) -> Field | None:
        x, y = point.real, point.imag
        field = self._cells[floor(x)][floor(y)]
        if field and x <= field.right and y <= field.bottom:
            return field
        return None
