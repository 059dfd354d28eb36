"""Cuts points into portions, so that windows over several components take bounded memory."""

from collections.abc import Iterator

import numpy as np

from pytest_fcl.logic.arrays import Array, distinct_tuples
from pytest_fcl.logic.batch.points import Points

_STEPS_AT_ONCE = 500_000


def by_lives(points: Points, variables: frozenset[str]) -> Iterator[tuple[Array | slice, Points]]:
    """Portions whose components share a bounded number of steps, each with its points' indexes.

    The points with the same components stay together, so that a window follows them once.
    """
    if len(variables) < 2 or not len(points):  # one component's steps are rows of the trace
        yield slice(None), points
        return
    table = points.trace.table
    lives = [points.lives(name) for name in sorted(variables)]
    examples, groups = distinct_tuples(lives)
    firsts = np.max([table.births[one[examples]] for one in lives], axis=0)
    lasts = np.min([table.deaths[one[examples]] for one in lives], axis=0)
    portion_of = (np.cumsum(lasts - firsts + 1) // _STEPS_AT_ONCE)[groups]
    order = np.argsort(portion_of, kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(portion_of[order])) + 1):
        yield chosen, points.take(chosen)
