"""Cuts points into portions, so that windows over components take bounded memory."""

from collections.abc import Iterator

import numpy as np

from pytest_fcl.logic.arrays import Array, distinct_tuples, stable_order
from pytest_fcl.logic.batch.points import Points

_STEPS_AT_ONCE = 125_000


def by_lives(points: Points, variables: frozenset[str]) -> Iterator[tuple[Array | slice, Points]]:
    """Portions whose components share a bounded number of steps, each with its points' indexes.

    The points with the same components stay together, so that a window follows them once.
    """
    census = points.trace.census
    is_small = len(variables) == 1 and len(census) <= _STEPS_AT_ONCE
    if is_small or not variables or not len(points):
        yield slice(None), points
        return
    lives = [points.lives(name) for name in sorted(variables)]
    examples, groups = distinct_tuples(lives)
    firsts = np.max([census.births[one[examples]] for one in lives], axis=0)
    lasts = np.min([census.deaths[one[examples]] for one in lives], axis=0)
    portion_of = (np.cumsum(lasts - firsts + 1) // _STEPS_AT_ONCE)[groups]
    del lives, groups  # each is as long as the points
    ends = np.cumsum(np.bincount(portion_of))
    order = stable_order(portion_of)
    del portion_of
    for chosen in filter(len, np.split(order, ends)):
        yield chosen, points.take(chosen)
