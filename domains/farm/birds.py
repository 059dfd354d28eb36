"""Birds: how they choose a field, feed in flocks and flee from drones."""

from dataclasses import dataclass
from random import Random

from .land import Field, Map, fly, random_point
from .settings import Settings

RESTING, APPROACHING, FEEDING, WANDERING, DODGING, ESCAPING = range(6)
_SCARABLE = (FEEDING, APPROACHING, WANDERING)


@dataclass(slots=True, eq=False)
class Bird:
    position: complex
    ranking: list[Field]
    """The fields, the nearest to its starting point first."""
    field: Field
    """The one that it has chosen."""
    over: Field | None = None
    """The one that it is in."""
    activity: int = RESTING
    goal: complex = 0
    scares: int = 0
    wait: int = 0


class Flock:
    def __init__(self, random: Random, settings: Settings, fields: list[Field]) -> None:
        self._random = random
        self._size = settings.size
        self._reach = settings.drones.reach
        self._habits = settings.birds
        self._speed = settings.birds.speed
        self._fields = fields
        self._field_at = Map(fields, settings.size).field_at
        self._guards: list[complex] = []
        self._birds = [self._hatch() for _ in range(self._habits.count)]

    def take_turns(self, clock: int, guards: list[complex]) -> None:
        habits = self._habits
        taste = [one.weights for one in habits.tastes if one.from_clock <= clock][-1]
        self._guards = guards
        draw, take_off_chance = self._random.random, habits.take_off_chance
        for bird in self._birds:
            activity = bird.activity
            if activity == RESTING:
                if draw() < take_off_chance:
                    self._take_off(bird, taste)
            elif activity in _SCARABLE and self._is_guarded(bird.position):
                self._scare(bird)
            elif activity != FEEDING:
                self._fly(bird)
            elif bird.wait:
                bird.wait -= 1
            else:
                self._feed(bird)

    def _hatch(self) -> Bird:
        start = random_point(self._random, self._size)
        ranking = sorted(self._fields, key=lambda one: min(abs(post - start) for post in one.posts))
        bird = Bird(start, ranking, ranking[0], over=self._field_at(start))
        if bird.over:
            bird.over.birds += 1
        return bird

    def _is_guarded(self, point: complex) -> bool:
        reach = self._reach
        for guard in self._guards:  # noqa: SIM110 (`any` takes twice as long)
            if abs(point - guard) <= reach:
                return True
        return False

    def _take_off(self, bird: Bird, taste: list[float]) -> None:
        threats = [field.threat_level for field in bird.ranking]
        total = sum(threats)
        weights = [
            liking + (threat / total if total else 1 / len(threats))
            for liking, threat in zip(taste, threats, strict=True)
        ]
        [bird.field] = self._random.choices(bird.ranking, weights)
        bird.scares = 0
        if bird.field.crops:
            bird.activity, bird.goal = APPROACHING, self._random.choice(bird.field.crops)

    def _scare(self, bird: Bird) -> None:
        if bird.scares < self._habits.scares_to_leave:
            bird.scares += 1
            self._look_for_crop(bird, DODGING, otherwise=ESCAPING)
        else:
            self._leave(bird, ESCAPING)

    def _fly(self, bird: Bird) -> None:
        position, arrived = fly(bird.position, bird.goal, self._speed)
        bird.position = position
        over = self._field_at(position)
        if over is not bird.over:
            if bird.over:
                bird.over.birds -= 1
            if over:
                over.birds += 1
            bird.over = over
        if not arrived:
            return
        if bird.activity in (APPROACHING, DODGING):
            bird.activity, bird.wait = FEEDING, self._habits.feeding_wait
        else:
            bird.activity = RESTING

    def _feed(self, bird: Bird) -> None:
        habits, here = self._habits, bird.position
        radius = habits.flock_radius
        feeding = [other.position for other in self._birds if other.activity == FEEDING]
        others_near = len([place for place in feeding if abs(place - here) < radius]) - 1
        if others_near >= habits.flock_size and here in bird.field.crops:
            bird.field.crops.remove(here)
            bird.field.damage += 1
        if self._random.random() < habits.stay_chance:
            self._look_for_crop(bird, APPROACHING, otherwise=WANDERING)
        else:
            self._leave(bird, WANDERING)

    def _look_for_crop(self, bird: Bird, activity: int, otherwise: int) -> None:
        crops = bird.field.crops
        for _ in range(self._habits.search_tries if crops else 0):
            crop = self._random.choice(crops)
            if not self._is_guarded(crop):
                bird.activity, bird.goal = activity, crop
                return
        self._leave(bird, otherwise)

    def _leave(self, bird: Bird, activity: int) -> None:
        bird.activity, bird.goal = activity, random_point(self._random, self._size)
