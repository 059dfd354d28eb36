"""Tells why a demand failed, by following its formula down to the values that were seen."""

import numpy as np

from pytest_fcl.logic.arrays import Array, stretches
from pytest_fcl.logic.batch.due import Due
from pytest_fcl.logic.batch.operations import ORDERINGS
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.explain import wording
from pytest_fcl.logic.explain.blame import Blame, Scene, stays_behind
from pytest_fcl.logic.explain.evidence import Evidence
from pytest_fcl.logic.explain.quoting import is_placement, unsaid
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.bounds import steps_allowed
from pytest_fcl.logic.language.formula import Node

_MOST_SENTENCES = 10


def explain(demand: Due, length: int, constraint: str, blame: Blame | None) -> Violation:
    """The demand has one point, and fails in `length` steps in a row from there."""
    point, trace = demand.points, demand.points.trace
    story = _Story(demand, length)
    story.tell(demand.claim.node, demand.claim.wanted, point)
    story.finish()
    scene = Scene(story.first, story.last, story.example, story.follows_window, story.subject)
    return Violation(
        constraint=constraint,
        component=None if story.subject is None else str(trace.id_of(story.subject)),
        steps=(trace.number_of(story.first), trace.number_of(story.last)),
        needed=demand.claim.node.text if demand.claim.wanted else f"not ({demand.claim.node.text})",
        seen=tuple(story.sentences),
        values=story.values,
        stays=tuple(stays_behind(demand, scene, blame)),
    )


class _Story:
    def __init__(self, demand: Due, length: int) -> None:
        point = demand.points
        self._demand = demand
        self._trace = point.trace
        self._evidence = Evidence(point.trace, exact=True)
        self._start = self.example = self.first = int(point.steps[0])
        self._stop = self.last = self.first + length - 1
        self.follows_window = False
        self._told_repeats = length == 1
        self._cast: dict[str, int] = {}
        """The row of each variable's component, at some step."""
        self._introductions: dict[str, str] = {}
        self.subject: int | None = None
        self.sentences: list[str] = []
        self.values: dict[str, str] = {}
        for binder in demand.claim.binders:
            if binder.variable in point.rows:
                self._meet(binder, point, is_subject=True)
        for guard, truth in demand.claim.guards:
            self._state(guard, truth, point)

    def tell(self, node: Node, wanted: bool, point: Points) -> None:
        """`node` is not `wanted` at the point."""
        if len(self.sentences) >= _MOST_SENTENCES:
            return
        self.example = int(point.steps[0])
        match node:
            case core.Not():
                self.tell(node.body, not wanted, point)
            case core.Connective() if not node.is_plain:
                self._tell_sides(node, wanted, point)
            case core.Window():
                self._tell_window(node, wanted, point)
            case core.Until():
                self._tell_until(node, wanted, point)
            case core.Quantifier():
                self._tell_member(node, wanted, point)
            case _:
                repeats = not self._told_repeats and node is self._core_of_demand()
                self._told_repeats |= repeats
                self._state(node, not wanted, point, self._stop if repeats else None)

    def finish(self) -> None:
        if not self._told_repeats:
            again = self._evidence.moment(self._start + 1, self._stop)
            self.sentences.append(f"The demand of {again} failed too.")

    def _core_of_demand(self) -> Node:
        node = self._demand.claim.node
        while isinstance(node, core.Not):
            node = node.body
        return node

    def _meet(self, binder: core.Binder, point: Points, is_subject: bool) -> None:
        row = self._cast[binder.variable] = int(point.rows[binder.variable][0])
        self._introductions[binder.variable] = self._evidence.introduce(row, binder.domain)
        if is_subject or self.subject is None:
            self.subject = row

    def _who(self, variables: frozenset[str]) -> str:
        """Each component in full the first time, and by its id from then on."""
        names = [name for name in self._cast if name in variables]
        ids = {name: wording.label(self._trace.id_of(self._cast[name])) for name in names}
        return wording.cast({name: self._introductions.pop(name, id) for name, id in ids.items()})

    def _clause(self, node: Node, holds: bool, point: Points) -> str:
        if is_placement(node):
            member, ensemble = node.children
            assert isinstance(ensemble, core.Ensemble)
            return wording.was_in(
                self._who(member.free), self._evidence.group(ensemble, point), holds
            )
        return wording.held(node.text, holds, self._who(node.free | frozenset(self._introductions)))

    def _state(self, node: Node, holds: bool, point: Points, until: int | None = None) -> None:
        step, moment = int(point.steps[0]), self._evidence.moment
        lead = f"In {moment(step, until or step)}, {self._clause(node, holds, point)}"
        values = self._evidence.terms(node, point)
        self.values |= values
        if values := unsaid(values, node, holds):
            self._quote(f"{lead}: in {moment(step, step)}," if until else f"{lead}:", values)
        else:
            self.sentences.append(f"{lead}.")

    def _quote(self, lead: str, values: dict[str, str]) -> None:
        self.values |= values
        self.sentences += wording.quotation(lead, values)

    def _tell_sides(self, node: core.Connective, wanted: bool, point: Points) -> None:
        left = self._evidence.value(node.left, point)
        decided = left == (node.operator == "or")
        if node.operator == "implies" and wanted:
            self._state(node.left, True, point)
        elif decided or (node.operator != "implies" and left != wanted):
            self.tell(node.left, not left, point)
        if not decided:
            self.tell(node.right, wanted, point)

    def _tell_member(self, node: core.Quantifier, wanted: bool, point: Points) -> None:
        evidence, step = self._evidence, int(point.steps[0])
        members, when = evidence.bindings(node, point)[1], evidence.moment(step, step)
        one_decides = node.universal == wanted
        deciding = np.flatnonzero(evidence.truths(node.body, members) != wanted)
        if node.joining:
            later = evidence.extent(node.later, point)[0].points
            joiners = evidence.bindings(node.newcomers, later)[1]
            when = evidence.moment(step, step + len(later))
            if not len(deciding):
                members, deciding = (
                    joiners,
                    np.flatnonzero(evidence.truths(node.body, joiners) != wanted),
                )
        if not len(deciding):
            self.values[f"|{node.domain.text}|"] = "0"
            self.sentences.append(f"In {when}, `{node.domain.text}` was empty.")
            return
        if node.is_implicit:
            rows = members.rows[node.variable][deciding]
            self._state(node, not wanted, point)
            ids = [self._trace.id_of(row) for row in rows]
            self.sentences.append(wording.because_of(ids, node.domain.text))
            self.subject = int(rows[0]) if self.subject is None else self.subject
            return
        if not one_decides and (len(members) > 1 or node.joining):
            quantity = "no member" if wanted else "every member"
            clause = f"`{node.body.text}` held for {quantity} of `{node.domain.text}`"
            self.sentences.append(f"In {when}, {clause}. Take the first:")
        member = members.one(deciding[0])
        self._meet(node, member, is_subject=False)
        self.tell(node.body, wanted, member)

    def _tell_window(self, node: core.Window, wanted: bool, point: Points) -> None:
        counts = self._evidence.counts(node, point)
        steps, truths, needed = counts.spread.points.steps, counts.hits.truths, counts.needed.item()
        body, sought = (node.body.children[0], False) if node.word == "never" else (node.body, True)
        window, count = self._window(node, point, steps), int(truths.sum())
        clause = self._clause(body, sought, point)
        self.values[node.body.text] = f"true in {count} of {wording.count_of(len(steps), 'step')}"
        self.sentences.append(wording.tally(clause, count, window, needed, wanted))
        if wanted and not node.reach.past and not node.is_universal:
            self._tell_cut(node, point, steps)
        wrong = np.flatnonzero(truths != wanted)
        if 0 < len(wrong) < len(steps):
            number = self._trace.number_of(self._start)
            where = wording.list_steps(stretches(steps[wrong] - self._start + number))
            self.sentences.append(f"It {'fell short' if wanted else 'did so'} in {where}.")
        if len(wrong) and not is_placement(body) and not isinstance(body, core.Signal):
            self._tell_example(node, wanted, counts.spread.points.take(wrong))

    def _tell_example(self, node: core.Window, wanted: bool, misses: Points) -> None:
        """One step that went wrong: for a comparison, the closest miss, and else the first."""
        body, lead, index = node.body, "For example, in", 0
        if not node.is_universal and isinstance(body, core.Compare) and body.operator in ORDERINGS:
            left, right = (self._evidence.numbers(side, misses) for side in body.children)
            gaps = np.nan_to_num(np.abs(left - right), nan=np.inf)
            lead, index = "At the closest miss, in" if np.ptp(gaps) else lead, int(gaps.argmin())
        miss = misses.one(index)
        self.example = step = int(miss.steps[0])
        lead = f"{lead if len(misses) > 1 else 'In'} {self._evidence.moment(step, step)}"
        if isinstance(body, core.Compare) or body.is_plain:
            self._quote(lead + ",", self._evidence.terms(body, miss))
        else:
            self.sentences.append(lead + ":")
            self.tell(body, wanted, miss)

    def _tell_cut(self, node: core.Window | core.Until, point: Points, steps: Array) -> None:
        """Say so if a removal, or the end of the run, took steps from the window."""
        trace, edge = self._trace, int(np.min(point.edge(node.reach)))
        bounded = isinstance(node, core.Window) and not node.is_unbounded
        if isinstance(node, core.Window) and bounded:
            length = self._evidence.numbers(node.length, point)[0]
            if not len(steps) < steps_allowed(float(length)):
                return
        run = trace.runs_of(self._start)
        for name in sorted(node.reach.components):
            if trace.table.deaths[point.lives(name)[0]] == edge < trace.run_ends[run]:
                who = wording.label(trace.id_of(point.rows[name][0]))
                self.sentences.append(wording.cut_short(who, trace.number_of(edge)))
                return
        if bounded or trace.number_of(point.steps[0]) > 1:
            self.sentences.append(wording.cut_short(None, int(trace.lengths[run])))

    def _tell_until(self, node: core.Until, wanted: bool, point: Points) -> None:
        evidence = self._evidence
        interval = evidence.way_and_window(node, point)[1]
        inner, counted = interval.points, interval.covered()
        is_goal = np.zeros(len(inner), bool)
        is_goal[counted] = evidence.truths(node.right, inner.take(counted))
        order = np.arange(len(inner))[:: -1 if node.reach.past else 1]
        goals = np.flatnonzero(is_goal[order])
        if not len(goals):
            window = self._window(node, point, inner.steps[counted])
            self.values[node.right.text] = f"true in 0 of {wording.count_of(len(counted), 'step')}"
            self.sentences.append(wording.no_goal(self._clause(node.right, True, point), window))
            if not node.reach.past:
                self._tell_cut(node, point, inner.steps)
            return
        self._window(node, point, np.sort(inner.steps[order[: goals[0] + 1]]))
        self._state(node.right, True, inner.one(order[goals[0]]))
        between, side = inner.take(order[: goals[0]]), "after" if node.reach.past else "before"
        if wanted:
            self.sentences.append(f"`{node.left.text}` had to hold in each step {side} that.")
            self.tell(node.left, True, between.where(~evidence.truths(node.left, between)).one(0))
        else:
            self.sentences.append(f"`{node.left.text}` held in each step {side} that.")

    def _window(self, node: core.Window | core.Until, point: Points, steps: Array) -> str:
        """Name the steps of a window. The first window that is told gives the violation's steps."""
        if not len(steps):
            now = int(point.steps[0])
            return wording.empty_window(self._evidence.moment(now, now), node.reach.past)
        if not self.follows_window:
            self.first, self.last, self.follows_window = int(steps[0]), int(steps[-1]), True
        return self._evidence.moment(int(steps[0]), int(steps[-1]))
