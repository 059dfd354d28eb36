"""Points, flight and fields. A point is a complex number, so `abs(a - b)` is a distance."""

from dataclasses import dataclass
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
        self.edges = float(plot.left), float(plot.top), float(plot.right), float(plot.bottom)
        """As floats, which Python compares with a position much faster."""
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


def field_at(point: complex, fields: list[Field]) -> Field | None:
    x, y = point.real, point.imag
    for field in fields:
        left, top, right, bottom = field.edges
        if left <= x <= right and top <= y <= bottom:
            return field
    return None
