"""Whether demands are met, and which of them came closest to failing."""

import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.coverage import CloseCall
from pytest_fcl.logic.batch.demands import Demand
from pytest_fcl.logic.batch.evaluate import Counts, Evaluator
from pytest_fcl.logic.batch.operations import ORDERINGS
from pytest_fcl.logic.explain.wording import count_of
from pytest_fcl.logic.language.formula import Compare, Window
from pytest_fcl.logic.language.values import spell


def measure(evaluator: Evaluator, demand: Demand) -> tuple[Array, CloseCall | None]:
    node, points = demand.node, demand.points
    if isinstance(node, Window) and not node.is_universal:
        counts = evaluator.counts(node, points)
        met, spare = counts.holds == demand.wanted, _spare_steps(demand, node, counts)
    elif isinstance(node, Compare) and node.operator in ORDERINGS:
        left, right = evaluator.numbers(node.left, points), evaluator.numbers(node.right, points)
        met = ORDERINGS[node.operator](left, right) == demand.wanted
        spare = np.abs(np.subtract(left, right, dtype=float))
    else:
        return evaluator.truths(node, points) == demand.wanted, None

    spare = np.where(met & np.isfinite(spare), spare, np.inf)
    if (least := spare.min(initial=np.inf)) == np.inf:
        return met, None
    step, in_steps = int(points.steps[spare == least].min()), isinstance(node, Window)
    amount = count_of(int(least), "step") if in_steps else spell(float(least))
    text = f"`{node.text}` {'held' if demand.wanted else 'was avoided'} with {amount} to spare"
    run, number = int(points.trace.runs_of(step)), points.trace.number_of(step)
    return met, CloseCall(float(least), in_steps, run, number, text)


def _spare_steps(demand: Demand, node: Window, counts: Counts) -> Array:
    """What was left of each window when it was met; for one that must fail, the hits it lacked."""
    hits, needed = counts.hits, counts.needed
    starts, stops = np.asarray(counts.spread.starts), np.asarray(counts.spread.stops)
    if not demand.wanted:
        return np.asarray(needed - 1 - counts.seen)
    n = np.nan_to_num(needed).clip(0, len(hits.truths)).astype(np.intp)
    if node.reach.past:
        spare = hits.nth_before(stops, n) - starts
    else:
        spare = stops - 1 - hits.nth_from(starts, n)
    return np.where(n > 0, spare, np.inf)
