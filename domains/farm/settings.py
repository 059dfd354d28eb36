"""What `farm.yaml` may say."""

from itertools import combinations
from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10_000)]
PositiveCount = Annotated[int, Meta(ge=1, le=10_000)]
Coordinate = Annotated[int, Meta(ge=0, le=1_000)]
Distance = Annotated[float, Meta(gt=0)]
Chance = Annotated[float, Meta(ge=0, le=1)]


class Plot(Struct, frozen=True):
    id: str
    left: Coordinate
    top: Coordinate
    right: Coordinate
    bottom: Coordinate

    def __post_init__(self) -> None:
        if self.left >= self.right or self.top >= self.bottom:
            raise ValueError("`left` must be less than `right`, and `top` less than `bottom`")

    def overlaps(self, other: "Plot") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom


class Drones(Struct, frozen=True):
    count: Count
    speed: Distance
    reach: Distance
    post_spacing: PositiveCount


class Taste(Struct, frozen=True):
    from_clock: PositiveCount
    weights: list[Chance]


class Birds(Struct, frozen=True):
    count: PositiveCount
    speed: Distance
    take_off_chance: Chance
    stay_chance: Chance
    scares_to_leave: Count
    search_tries: Count
    feeding_wait: Count
    flock_size: Count
    flock_radius: Distance
    tastes: list[Taste]

    def __post_init__(self) -> None:
        clocks = [taste.from_clock for taste in self.tastes]
        if clocks[:1] != [1] or clocks != sorted(set(clocks)):
            raise ValueError("The `from_clock` of the tastes must start at 1, and rise")


class Settings(Struct, frozen=True):
    steps: PositiveCount
    size: Coordinate
    fields: Annotated[list[Plot], Meta(min_length=1)]
    drones: Drones
    birds: Birds

    def __post_init__(self) -> None:
        for plot in self.fields:
            if max(plot.right, plot.bottom) > self.size:
                raise ValueError(f"{plot.id} reaches beyond `size`")
            if min(plot.right - plot.left, plot.bottom - plot.top) < self.drones.post_spacing // 2:
                raise ValueError(f"{plot.id} is too narrow for a post")
        for one, other in combinations(self.fields, 2):
            if one.id == other.id or one.overlaps(other):
                raise ValueError(f"{one.id} and {other.id} must differ in id, and not overlap")
        if any(len(taste.weights) != len(self.fields) for taste in self.birds.tastes):
            raise ValueError("Each taste needs one weight for each field")
