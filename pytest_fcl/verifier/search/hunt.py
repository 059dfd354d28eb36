"""Chooses each round of cases from what the earlier rounds have shown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from pytest_fcl.adaptation.case import Case
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.search.moves import MOST_SURPRISE, Moves, surprise

Key = TypeVar("Key")

_FRESH_PART = 0.38
"""Over a third, so that the search is never three times worse than plain seeds."""
_WILD_PART = 0.2
_CURIOUS_PART = 0.3
"""Of the rest: the part that follows new branches and extreme values, and not margins."""
_PATIENCE = 80
"""After so many tries with no gain, a climb starts anew."""
_LEAST_GAIN = 1e-6
"""A smaller one only breaks a tie."""


@dataclass
class _Climb:
    """The best run so far, by one measure that is better the lower it is."""

    best: Record
    score: float
    tries: int = 0
    """Since the last gain."""
    has_varied: bool = False

    @property
    def promise(self) -> float:
        """A measure that is the same in every run is hardly worth a try."""
        return (1 if self.has_varied else 0.1) / (10 + self.tries)


class Hunt:
    def __init__(
        self, moves: Moves, random: Random, known_arcs: Collection[tuple[int, int]]
    ) -> None:
        self._moves = moves
        self._random = random
        self._arcs = set(known_arcs)
        self._by_margin: dict[str, _Climb] = {}
        self._by_novelty: dict[object, _Climb] = {}
        self._shapes: list[Sequence[int]] = []
        """The draws of the latest fresh runs."""

    def propose(self, size: int) -> list[Case]:
        return [self._propose_one(place / size) for place in range(size)]

    def learn(self, record: Record, open_slugs: Collection[str]) -> None:
        """`open_slugs` name the constraints that no run has broken yet."""
        if not record.case.edits:
            self._shapes = [*self._shapes[-20:], record.draws]
        self._by_margin = {slug: one for slug, one in self._by_margin.items() if slug in open_slugs}
        if record.stopped:
            return
        new_arcs = set(record.arcs) - self._arcs
        if new_arcs:
            self._arcs |= new_arcs
            self._by_novelty[min(new_arcs)] = _Climb(record, 0, has_varied=True)
        if surprise(record.case.edits or (), record.draws) > MOST_SURPRISE:
            return
        for slug, margin in record.margins.items():
            if slug in open_slugs:
                _offer(self._by_margin, slug, record, margin)
        for name, value in record.extremes.items():
            _offer(self._by_novelty, name, record, value)

    def _propose_one(self, place: float) -> Case:
        random = self._random
        if place < _FRESH_PART or not self._shapes:
            return self._moves.fresh()
        is_curious = random.random() < _CURIOUS_PART or not self._by_margin
        climbs = list((self._by_novelty if is_curious else self._by_margin).values())
        if place < _FRESH_PART + _WILD_PART or not climbs:
            return self._moves.wild(random.choice(self._shapes))
        (climb,) = random.choices(climbs, [one.promise for one in climbs])
        climb.tries += 1
        return self._moves.neighbour(climb.best)


def _offer(climbs: dict[Key, _Climb], key: Key, record: Record, score: float) -> None:
    climb = climbs.get(key)
    if not climb or climb.tries > _PATIENCE:
        climbs[key] = _Climb(record, score)
        return
    if abs(score - climb.score) > _LEAST_GAIN:
        climb.has_varied = True
    if score < climb.score - _LEAST_GAIN:
        climb.tries = 0
    if score <= climb.score:
        climb.best, climb.score = record, score
