"""The scenes of a trace, in which every step is at hand."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pytest_fcl.logic.arrays import Array, stretches
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.operations import ORDERINGS
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.robustness import Robustness
from pytest_fcl.logic.batch.unfinished import steps_to_come
from pytest_fcl.logic.explain.causes import helpable
from pytest_fcl.logic.explain.facts import Component, Ending, Moment
from pytest_fcl.logic.explain.story import Stretch, Witnesses
from pytest_fcl.logic.explain.wording import MOST_LISTED, label, list_ids, some_of
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.trace import Trace

_STEPS_AFTER_A_DEADLINE = 10_000
"""How far to look for what came too late."""


class TraceScene:
    def __init__(self, point: Points) -> None:
        self._point, self._trace = point, point.trace
        self._evaluator = Evaluator(point.trace, exact=True)
        index = int(point.steps[0])
        self._run = int(self._trace.runs_of(index))
        self.step = self._trace.number_of(index)
        self._offset = index - self.step
        """From a step's number to its place in the trace."""

    def moment(self, first: int, last: int) -> Moment:
        return moment_of(self._trace, first + self._offset, last + self._offset)

    def value(self, node: Node) -> object:
        return self._evaluator.values(node, self._point).tolist()[0]

    def spelled(self, term: Node) -> str:
        """With the members that make up a size or an aggregate."""
        value, trace = spell(self.value(term)), self._trace
        if isinstance(term, core.Size) and not isinstance(term.domain, core.Population):
            rows = np.sort(self._evaluator.members(term.domain, self._point)[1])
            ids = [trace.id_of(row) for row in rows[:MOST_LISTED]]
            return f"{value} ({list_ids(ids, len(rows))})" if ids else value
        if not isinstance(term, core.Aggregate):
            return value
        members = self._evaluator.bindings(term, self._point)[1]
        if not len(members):
            return f"{value} (`{term.domain.text}` was empty)"
        rows, values = members.rows[term.variable], self._evaluator.numbers(term.body, members)
        sign = 1 if term.function in ("min", "mean") else -1
        order = np.argsort(sign * values, kind="stable")
        parts = [
            f"{label(trace.id_of(rows[index]))}: {spell(values[index].item())}"
            for index in order[:MOST_LISTED]
        ]
        return f"{value} ({some_of(parts, len(rows))})"

    def component(self, binder: core.Binder) -> Component:
        trace, rows = self._trace, self._point.rows[binder.variable]
        home = next(name for name, roster in trace.populations.items() if roster.contains(rows)[0])
        traits, domain = {}, binder.domain
        while isinstance(domain, core.Filter):
            for node in domain.body.walk():
                if isinstance(node, core.Attribute) and node.free == {domain.variable}:
                    column = trace.attribute(node.path)
                    if column.present is None or column.present[rows[0]]:
                        traits[node.path] = spell(column.at(rows).tolist()[0]).strip('"')
            domain = domain.domain
        birth = trace.number_of(trace.census.births[trace.census.lives[rows[0]]])
        return Component(trace.id_of(rows[0]), trace.schema.components[home].noun, traits, birth)

    def group(self, ensemble: core.Ensemble) -> str:
        instance = ensemble.instance and self.value(ensemble.instance)
        return self._trace.schema.ensembles[ensemble.name].group_of(instance)

    def witnesses(self, node: core.Quantifier, wanted: bool) -> Witnesses:
        evaluator = self._evaluator

        def among(quantifier: core.Quantifier, points: Points) -> Points:
            members = evaluator.bindings(quantifier, points)[1]
            return members.where(evaluator.truths(node.body, members) != wanted)

        found, last_step = among(node, self._point), self.step
        if node.joining:
            later = evaluator.extent(node.later, self._point)[0].points
            last_step += len(later)
            if not len(found):
                found = among(node.newcomers, later)
        ids = [self._trace.id_of(row) for row in found.rows[node.variable]]
        return Witnesses(ids, _first_scene(found), last_step)

    def window(self, node: core.Window, wanted: bool) -> Stretch:
        counts = self._evaluator.counts(node, self._point)
        points, truths = counts.spread.points, counts.hits.truths
        wrong = points.where(truths != wanted)
        stretch = self._stretch(points.steps)._replace(
            hits=int(truths.sum()),
            needed=counts.needed.item(),
            misses=tuple(stretches(wrong.steps - self._offset)),
        )
        if wanted and not node.asks_for_all:
            stretch = stretch._replace(ending=self._ending(node) or self._too_late(node, stretch))
        return self._with_example(stretch, node, wanted, wrong) if len(wrong) else stretch

    def _with_example(
        self, stretch: Stretch, node: core.Window, wanted: bool, wrong: Points
    ) -> Stretch:
        """Of the misses that the AM could have helped, the closest, or else the first."""
        body, gaps = node.body, np.zeros(len(wrong))
        if wanted and isinstance(body, core.Window) and body.is_universal and not body.reach.past:
            # As in `eventually always`: the last step asks the least, and still fails.
            return stretch._replace(example=TraceScene(wrong.one(len(wrong) - 1)))
        if not node.asks_for_all and isinstance(body, core.Compare) and body.operator in ORDERINGS:
            left, right = (self._evaluator.numbers(side, wrong) for side in body.children)
            gaps = np.nan_to_num(np.abs(left - right), nan=np.inf)
        candidates = helpable(body, wanted, wrong)
        index = candidates[gaps[candidates].argmin()]
        stretch = stretch._replace(example=TraceScene(wrong.one(index)))
        if gaps[index] == gaps.min() < gaps.max():
            return stretch._replace(choice="closest")
        return stretch._replace(choice="any" if len(wrong) > 1 else "only")

    def until(self, node: core.Until, wanted: bool) -> Stretch:
        evaluator, point = self._evaluator, self._point
        interval = evaluator.way_and_window(node, point)[1]
        inner, counted = interval.points, interval.covered()
        is_goal = np.zeros(len(inner), bool)
        is_goal[counted] = evaluator.truths(node.right, inner.take(counted))
        order = np.arange(len(inner))
        if node.reach.past:
            order = order[::-1]
        goals = np.flatnonzero(is_goal[order])
        if not len(goals):
            return self._stretch(inner.steps[counted])._replace(ending=self._ending(node))
        way = inner.take(order[: goals[0]])
        broken = way.where(~evaluator.truths(node.left, way))
        return self._stretch(inner.steps[order[: goals[0] + 1]])._replace(
            goal=TraceScene(inner.one(order[goals[0]])),
            example=_first_scene(broken),
        )

    def _stretch(self, steps: Array) -> Stretch:
        if not len(steps):
            return Stretch(self.step, self.step - 1)
        return Stretch(int(steps.min()) - self._offset, int(steps.max()) - self._offset)

    def _too_late(self, node: core.Window, stretch: Stretch) -> Ending | None:
        """If a window needed one step and had none: the first such step after it."""
        point, reach = self._point, replace(node.reach, interval=None)
        if node.reach.past or stretch.needed != 1 or stretch.hits:
            return None
        length = stretch.last - self.step + _STEPS_AFTER_A_DEADLINE
        later = point.over(reach, length).points
        later = later.where(later.steps > stretch.last + self._offset)
        hits = later.steps[Robustness(self._trace, exact=False).truths(node.body, later)]
        if not len(hits) or stretch.last < stretch.first:
            return None
        return Ending("late", moment_of(self._trace, hits[0], hits[0]))

    def _ending(self, node: core.Window | core.Until) -> Ending | None:
        """A removal, or the end of the run, if that took steps from a look-ahead."""
        trace, point = self._trace, self._point
        if node.reach.past or not steps_to_come(self._evaluator, node, point)[0]:
            return None
        edge = int(np.min(point.edge(node.reach)))
        for name in sorted(node.reach.components):
            if trace.census.deaths[point.lives(name)[0]] == edge < trace.run_ends[self._run]:
                id = trace.id_of(point.rows[name][0])
                return Ending("removal", moment_of(trace, edge, edge), id)
        is_unbounded = isinstance(node, core.Until) or node.is_unbounded
        if is_unbounded and self.step == 1 and not node.reach.interval:
            return None
        last = int(trace.last_steps[self._run])
        return Ending("run", moment_of(trace, last, last))


def _first_scene(points: Points) -> TraceScene | None:
    return TraceScene(points.one(0)) if len(points) else None


def moment_of(trace: Trace, first: int, last: int) -> Moment:
    """From places in the trace."""
    times = None
    if trace.times is not None:
        times = str(trace.time_of(first)), str(trace.time_of(last))
    is_final = bool(last > trace.last_steps[trace.runs_of(first)])
    return Moment(trace.number_of(first), trace.number_of(last), is_final, times)
