"""Chooses each round of cases from what the earlier rounds have shown."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from pytest_fcl.adaptation.case import Case
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.search.moves import MOST_SURPRISE, Moves, surprise

_FRESH_PART = 0.38
"""Over a third, so that the search is never three times worse than plain seeds."""
_WILD_PART = 0.26
"""Fresh runs with unusual draws or parameters. The remaining runs vary a promising one."""
_EXTREME_WEIGHT = 0.5
_ARC_WEIGHT = 1.5
"""How much an extreme value and a rare branch of the AM promise, where a margin promises 1."""
_RARE_PART = 0.3
"""A branch is rare if a smaller part of the fresh runs take it."""
_PATIENCE = 80
"""After so many tries with no gain, a climb starts anew."""
_LEAST_GAIN = 1e-6
"""A smaller gain only breaks a tie."""


@dataclass
class _Climb:
    """The best run so far, by one measure that is better the lower it is."""

    best: Record
    score: float
    tries: int = 0
    """How many were made since the last gain."""
    has_varied: bool = False

    @property
    def promise(self) -> float:
        """A measure that is the same in every run is hardly worth a try."""
        return (1 if self.has_varied else 0.1) / (10 + self.tries)


class Hunt:
    def __init__(self, moves: Moves, random: Random) -> None:
        self._moves = moves
        self._random = random
        self._by_margin: dict[str, _Climb] = {}
        self._by_extreme: dict[str, _Climb] = {}
        self._by_arc: dict[tuple[int, int], _Climb] = {}
        self._fresh_runs = 0
        self._fresh_arcs: Counter[tuple[int, int]] = Counter()
        self._fresh_draws: deque[Sequence[int]] = deque(maxlen=20)
        """For each of the latest fresh runs, how often it drew in each step."""

    def propose(self, size: int) -> list[Case]:
        return [self._propose_one(place / size) for place in range(size)]

    def learn(self, record: Record, open_slugs: Collection[str]) -> None:
        """`open_slugs` name the constraints that no run has broken yet."""
        if not record.case.edits:
            self._fresh_draws.append(record.draws)
            self._fresh_runs += 1
            self._fresh_arcs.update(record.arcs)
        self._by_margin = {slug: one for slug, one in self._by_margin.items() if slug in open_slugs}
        if record.stopped:
            return
        is_plausible = surprise(record.case.edits or (), record.draws) <= MOST_SURPRISE
        for arc in sorted(record.arcs):
            climb = self._by_arc.setdefault(arc, _Climb(record, 0))
            if is_plausible:
                climb.best = record
        if not is_plausible:
            return
        for slug, margin in record.margins.items():
            if slug in open_slugs:
                _offer(self._by_margin, slug, record, margin)
        for name, value in record.extremes.items():
            _offer(self._by_extreme, name, record, value)

    def _propose_one(self, place: float) -> Case:
        random = self._random
        if place < _FRESH_PART or not self._fresh_draws:
            return self._moves.fresh()
        leads = self._leads()
        if place < _FRESH_PART + _WILD_PART or not leads:
            return self._moves.wild(random.choice(self._fresh_draws))
        climbs, weights = zip(*leads, strict=True)
        (climb,) = random.choices(climbs, weights)
        climb.tries += 1
        return self._moves.neighbour(climb.best)

    def _leads(self) -> list[tuple[_Climb, float]]:
        """The climbs, with weights. Each kind weighs as much in all as its best climb alone."""
        kinds = [
            [(climb, climb.promise) for climb in self._by_margin.values()],
            [(climb, climb.promise * _EXTREME_WEIGHT) for climb in self._by_extreme.values()],
            [*self._rare_arcs()],
        ]
        leads = []
        for kind in filter(None, kinds):
            weights = [weight for _, weight in kind]
            scale = max(weights) / sum(weights)
            leads += [(climb, weight * scale) for climb, weight in kind]
        return leads

    def _rare_arcs(self) -> Iterator[tuple[_Climb, float]]:
        """The rarer a branch is in fresh runs, the less is known of what lies behind it."""
        for arc, climb in self._by_arc.items():
            part = self._fresh_arcs[arc] / self._fresh_runs
            if part < _RARE_PART:
                rarity = (1 - part / _RARE_PART) ** 4
                # No try shows a gain here until one succeeds, so the promise fades slowly.
                yield climb, _ARC_WEIGHT * rarity / (10 + climb.tries / 5)


def _offer(climbs: dict[str, _Climb], key: str, record: Record, score: float) -> None:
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
