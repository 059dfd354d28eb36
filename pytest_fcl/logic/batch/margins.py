"""How far each run was from the other verdict.

It is the least margin of any claim at any point. Where a claim is not due, what it would take to
make it due is added, so an antecedent that is nearly true shows too.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.figures import count, figure
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.coverage import CloseCall
from pytest_fcl.logic.batch.due import members_of, steps_of
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.robustness import EDGE, TRUTH, Robustness
from pytest_fcl.logic.explain.trace_scene import moment_of
from pytest_fcl.logic.explain.wording import list_ids
from pytest_fcl.logic.language.bounds import TOLERANCE
from pytest_fcl.logic.language.claims import Always, Both, Claim, Each, If, Plan, misses_allowed
from pytest_fcl.logic.language.formula import Compare, Window
from pytest_fcl.logic.trace.trace import Trace


class Margins:
    def __init__(self, plans: Sequence[Plan], trace: Trace, holds: Array) -> None:
        """`holds` says of each run whether the plans hold on it as it is."""
        self._trace, self._holds = trace, holds
        self._robustness = Robustness(trace, exact=False)
        self.closest: CloseCall | None = None
        with np.errstate(all="ignore"):
            try:
                self.of_runs = self._measure(plans, np.arange(len(holds)))
            except TraceError:
                self.closest = None
                alone = [self._measure_alone(plans, run) for run in range(len(holds))]
                self.of_runs = np.array(alone)

    def _measure_alone(self, plans: Sequence[Plan], run: int) -> float:
        """A run with something that cannot be read must not take the margins of the others."""
        try:
            return float(self._measure(plans, np.array([run]))[run])
        except TraceError:
            return TRUTH if self._holds[run] else -TRUTH

    def _measure(self, plans: Sequence[Plan], runs: Array) -> Array:
        trace, size = self._trace, len(self._holds)
        starts = Points(trace, trace.run_starts[runs])
        least, nearness, places = np.full(size, np.inf), np.zeros(size), np.zeros(size)
        for plan in plans:
            for claim, points, margins in self._follow(plan, starts, np.zeros(len(runs))):
                owners = points.runs
                np.minimum.at(least, owners, margins)
                nearness += np.bincount(owners, 1 / (1 + np.abs(margins)), size)
                places += np.bincount(owners, minlength=size)
                self._note_closest(claim, points, np.where(self._holds[owners], margins, np.inf))
        least[np.isinf(least)] = TRUTH
        # Where all runs have one least margin, the nearness of their other places breaks the tie.
        return np.asarray(least - EDGE / 2 * nearness / np.maximum(places, 1))

    def _follow(
        self, plan: Plan, points: Points, to_be_due: Array
    ) -> Iterator[tuple[Claim, Points, Array]]:
        """`to_be_due` is how far each point is from those at which the plan applies."""
        robustness = self._robustness
        if not len(points):
            return
        match plan:
            case Claim():
                margins = self._of_claim(plan, points)
                yield plan, points, np.where(to_be_due > 0, to_be_due + margins.clip(0), margins)
            case Both():
                yield from self._follow(plan.first, points, to_be_due)
                yield from self._follow(plan.second, points, to_be_due)
            case If(is_shield=True):
                for node, truth in plan.conditions:
                    kept = np.flatnonzero(robustness.truths(node, points) == truth)
                    points, to_be_due = points.take(kept), to_be_due[kept]
                yield from self._follow(plan.then, points, to_be_due)
            case If(conditions=[(node, truth)]):
                margins = robustness.margins(node, points)
                lack = -margins if truth else margins
                yield from self._follow(plan.then, *_nearest(points, to_be_due + lack.clip(0)))
            case Each() if plan.binder.joining or _has_always(plan.then):
                for members in members_of(robustness, plan, points.where(to_be_due == 0)):
                    yield from self._follow(plan.then, members, np.zeros(len(members)))
            case Each():
                for chosen, some in robustness.portions(plan.domain, points):
                    owners, rows, membership = robustness.candidates(plan.domain, some)
                    members = some.take(owners).binding(plan.variable, rows)
                    distance = to_be_due[chosen][owners] - membership.clip(None, 0)
                    yield from self._follow(plan.then, *_nearest(members, distance))
            case Always():
                for steps in steps_of(robustness, plan.window, points):
                    yield from self._follow(plan.then, steps, np.zeros(len(steps)))

    def _of_claim(self, claim: Claim, points: Points) -> Array:
        node = claim.node
        if isinstance(node, Compare) and node.operator not in ("==", "!="):  # `STEP <= 30` too
            margins = self._robustness.comparison(node, points)
        else:
            margins = self._robustness.margins(node, points)
        return margins if claim.wanted else -margins

    def _note_closest(self, claim: Claim, points: Points, margins: Array) -> None:
        least = float(margins.min())
        if least >= TRUTH or (self.closest and least > self.closest.margin):
            return
        ties = np.flatnonzero(margins == least)
        point = points.one(ties[points.steps[ties].argmin()])
        call = CloseCall(least, int(point.runs[0]), _tell_closest(claim, point, least))
        self.closest = min(filter(None, (self.closest, call)))


def _tell_closest(claim: Claim, point: Points, margin: float) -> str:
    trace, node, step = point.trace, claim.node, int(point.steps[0])
    reader = Robustness(trace, exact=False)
    place = f" in {moment_of(trace, step, step)}"
    if point.rows:
        place += ", for " + list_ids([trace.id_of(rows[0]) for rows in point.rows.values()])
    for guard, truth in claim.guards:
        if reader.truths(guard, point)[0] != truth:
            return f"`{guard.text}` came near to making `{claim.text}` due{place}"
    if isinstance(node, Window) and claim.wanted and not node.asks_for_all:
        counts = reader.counts(node, point)
        hits, needed = counts.spread.points.steps[counts.hits.truths], counts.needed.item()
        if 0 < needed <= len(hits):
            met = hits[-1] if node.reach.past else hits[0]
            outcome = f"was met in {moment_of(trace, met, met)}"
            if needed > 1:
                outcome = f"was met in {count(len(hits), 'step')}, of {needed:.0f} needed"
            return f"`{node.text}`, due{place}, {outcome}"
    spare = figure(round(margin, 8)) if round(margin, 8) else "nothing"
    return f"`{claim.text}` had {spare} to spare{place}"


def share_margins(share: float, cases: Array, misses: Array, worst: Array) -> Array:
    """In cases. Among runs with the same counts, the margin of the `worst` case decides."""
    spare = misses_allowed(share, cases) - misses
    sizes = np.maximum(np.abs(spare - TOLERANCE), EDGE)
    refinement = 1e-3 * np.sign(spare) * np.sign(worst) * (1 - 1 / (1 + np.log1p(np.abs(worst))))
    margins = np.where(spare >= 0, sizes, -sizes) * (1 + refinement)
    return np.where(cases > 0, margins, worst)


def _nearest(points: Points, to_be_due: Array) -> tuple[Points, Array]:
    """Drops the points whose condition is a false truth value, unless their run has no others."""
    is_far = to_be_due >= TRUTH
    if not is_far.any():
        return points, to_be_due
    runs = points.runs
    has_near = np.bincount(runs, ~is_far) > 0
    kept = np.flatnonzero(~(is_far & has_near[runs]))
    return points.take(kept), to_be_due[kept]


def _has_always(plan: Plan) -> bool:
    match plan:
        case Both():
            return _has_always(plan.first) or _has_always(plan.second)
        case If() | Each():
            return _has_always(plan.then)
    return isinstance(plan, Always)
