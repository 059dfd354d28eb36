"""Which ensembles a trace uses, and which moves between them."""

from collections import Counter

import numpy as np

from pytest_fcl.logic.trace.trace import Trace


def ensemble_use(trace: Trace) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    """The assignments to each ensemble, and the moves from one to another."""
    members = {name: roster.mask for name, roster in trace.ensembles.items()}
    lives_on = trace.census.lives[:-1] == trace.census.lives[1:]
    moves: Counter[tuple[str, str]] = Counter()
    for source, was in members.items():
        left = np.flatnonzero(was[:-1] & ~was[1:] & lives_on)
        for target, now in members.items():
            moves[source, target] = int(np.count_nonzero(now[left + 1] & ~now[left]))
    return +Counter({name: int(mask.sum()) for name, mask in members.items()}), +moves
