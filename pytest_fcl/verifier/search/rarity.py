"""Estimates the part of all runs that fail as a found one does."""

import math
from itertools import cycle, islice
from random import Random

from pytest_fcl.adaptation.case import Case
from pytest_fcl.spec.case_names import LAST_POSITION, Dial, Edit, Push, Roll, parameter_key
from pytest_fcl.spec.specification import InitialState
from pytest_fcl.verifier.records import FailureKey, Record
from pytest_fcl.verifier.search.budget import Budget
from pytest_fcl.verifier.search.moves import Moves

_LEAST_RUNS = 300
_MOST_RUNS = 10_000
_LEAST_HITS = 3
_LEVELS = 7
_KEPT_PART = 5
"""A fifth of each level is kept, so seven levels reach about 1 in 100,000."""
_SHALLOWEST_NEEDLE = 6
_BATCH = 100


class Estimator:
    def __init__(
        self, budget: Budget, moves: Moves, random: Random, state: InitialState, key: FailureKey
    ) -> None:
        self._budget = budget
        self._moves = moves
        self._random = random
        self._state = state
        self._key = key

    def rate(self, found: Record, runs: int) -> float | None:
        """None if so many runs cannot tell."""
        runs = min(runs, _MOST_RUNS)
        if runs < _LEAST_RUNS:
            return None
        match found.case.edits:
            case [Push(steps=1, draws=1) as push] if push.depth >= _SHALLOWEST_NEEDLE:
                return self._rate_of_needle(found, push, runs)
        return self._rate_by_levels(runs)

    def _rate_of_needle(self, found: Record, needle: Push, runs: int) -> float | None:
        """Importance sampling: make one draw of a fresh run as rare as the found one was."""
        everywhere = [
            (step, draw) for step, count in enumerate(found.draws, 1) for draw in range(count)
        ]
        alike = [place for place in everywhere if place[1] == needle.draw]
        pools = [pool for pool in (everywhere, alike, [(needle.step, needle.draw)]) if pool]
        sets = list(map(set, pools))
        depth = needle.depth - 1
        weights = []
        for _ in range(runs // _BATCH):
            places = [self._random.choice(pool) for pool in islice(cycle(pools), _BATCH)]
            pushes = [Push(step, 1, draw, 1, needle.upwards, depth) for step, draw in places]
            cases = [self._moves.case(self._moves.fresh().seed, [push]) for push in pushes]
            for place, record in zip(places, self._budget.run(cases), strict=False):
                if self._key in record.violations:
                    chance = sum((place in pool) / len(pool) for pool in sets) / len(sets)
                    weights.append(2.0**-depth / chance)
        if len(weights) < _LEAST_HITS:
            return None
        return min(sum(weights) / (runs // _BATCH * _BATCH), 1)

    def _rate_by_levels(self, runs: int) -> float | None:
        """Subset simulation: each level is a sample of the runs that came nearest in the last."""
        last_run = self._budget.made + runs
        size = runs // _LEVELS
        level = self._budget.run([self._moves.fresh() for _ in range(size)])
        rate, reach = 1.0, 0.2
        while level:
            level.sort(key=self._margin)
            hits = sum(self._key in record.violations for record in level)
            bar = self._margin(level[len(level) // _KEPT_PART])
            kept = [record for record in level if self._margin(record) <= bar]
            is_stuck = len(kept) == len(level) or self._budget.made + size > last_run
            if bar < 0 or is_stuck:
                return rate * hits / len(level) if hits >= _LEAST_HITS else None
            rate *= len(kept) / len(level)
            level, reach = self._next_level(kept, bar, size, reach)
        return None

    def _next_level(
        self, kept: list[Record], bar: float, size: int, reach: float
    ) -> tuple[list[Record], float]:
        """Random walks that never leave the runs under the bar. `reach` is the size of a move."""
        walkers = self._random.sample(kept, min(len(kept), size // _KEPT_PART))
        level: list[Record] = []
        while len(level) + len(walkers) <= size:
            tried = self._budget.run([self._redrawn(walker, reach) for walker in walkers])
            if len(tried) < len(walkers):
                return [], reach
            accepted = [index for index, one in enumerate(tried) if self._margin(one) <= bar]
            for index in accepted:
                walkers[index] = tried[index]
            level += walkers
            # A walk mixes best when about four moves in ten are accepted.
            reach = min(reach * math.exp(len(accepted) / len(walkers) - 0.4), 1)
        return level, reach

    def _redrawn(self, record: Record, reach: float) -> Case:
        """Some steps and parameters are drawn anew, as a fresh run would draw them."""
        random = self._random
        # Which steps can be chosen must not depend on the draws, or the walk would be biased.
        last_step = len(record.draws) if any(record.draws[1:]) else 1
        steps = range(1, last_step + 1)
        choices: list[Edit] = [Roll(step, random.getrandbits(31)) for step in steps]
        for name in self._state.swept:
            choices.append(Dial(parameter_key(name), random.randint(0, LAST_POSITION)))
        edits = [edit for edit in choices if random.random() < reach] or [random.choice(choices)]
        return self._moves.case(record.case.seed, [*(record.case.edits or ()), *edits])

    def _margin(self, record: Record) -> float:
        if self._key in record.violations:
            return -math.inf
        if record.stopped:
            return math.inf
        return record.margins.get(self._key.slug, math.inf)
