"""What a monitor can still tell of a failed claim: its counts, and the present step."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.explain.facts import Component, Ending, Moment
from pytest_fcl.logic.explain.story import Stretch, Witnesses, tell
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times, remembers
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.obligations import Bindings, Occurrence, Progress, key_of
from pytest_fcl.logic.monitor.past import History

_GONE = "The monitor no longer has this."
"""Never shown: the story then leaves that fact out."""


def explain(compiler: Compiler, occurrence: Occurrence) -> Violation:
    scene = MonitorScene(compiler, occurrence, occurrence.step, occurrence.bindings)
    return tell(occurrence.claim, scene)


@dataclass
class MonitorScene:
    compiler: Compiler
    occurrence: Occurrence
    step: int
    bindings: Bindings

    def moment(self, first: int, last: int) -> Moment:
        frame, times = self.compiler.frame, None
        known = {self.occurrence.step: self.occurrence.time}
        known |= {frame.now - 1: frame.time_before, frame.now: frame.time}
        start, end = known.get(first), known.get(last)
        if start is not None and end is not None:
            times = frame.clock.spell(start), frame.clock.spell(end)
        return Moment(first, last, frame.final and last == frame.now, times)

    def value(self, node: Node) -> Any:
        if isinstance(node, core.Variable):
            return self.bindings[node.name].id
        is_present = self.step == self.compiler.frame.now or isinstance(node, core.Constant)
        if node.waits or not is_present or (remembers(node) and not self._can_recall):
            raise TraceError(_GONE)
        return self.compiler.function(node)(*self._key(node.free))

    def spelled(self, term: Node) -> str:
        return spell(self.value(term))

    def component(self, binder: core.Binder) -> Component:
        life = self.bindings[binder.variable]
        home = self.compiler.frame.schema.components.get(life.home)
        return Component(life.id, home.noun if home else "", birth=life.born)

    def group(self, ensemble: core.Ensemble) -> str:
        instance = ensemble.instance and self.value(ensemble.instance)
        return self.compiler.frame.schema.ensembles[ensemble.name].group_of(instance)

    def witnesses(self, node: core.Quantifier, wanted: bool) -> Witnesses:
        if node.joining:
            raise TraceError(_GONE)
        ids, first = [], None
        for life in self.value(node.domain):
            scene = replace(self, bindings=self.bindings | {node.variable: life})
            if scene.value(node.body) != wanted:
                ids.append(life.id)
                first = first or scene
        return Witnesses(ids, first, self.step)

    def window(self, node: core.Window, wanted: bool) -> Stretch:
        if node.reach.past:
            return self._past_window(node, wanted)
        progress = self.occurrence.progress
        stretch = self._ahead(node, wanted)
        size = max(0, stretch.last - stretch.first + 1)
        if node.asks_for_all:
            progress = Progress(size - wanted, size, math.inf)
        elif node.asks_once:
            progress = Progress(int(not wanted), 1, math.inf)
        if progress is None or progress.needed is None:
            raise TraceError(_GONE)
        needed = math.nan if math.isnan(progress.length) else progress.needed
        if size and stretch.last == self.compiler.frame.now:
            last = replace(self, step=stretch.last)
            with suppress(TraceError):
                if last.value(node.body) != wanted:
                    stretch = stretch._replace(example=last)
        return stretch._replace(hits=progress.hits, needed=needed)

    def until(self, node: core.Until, wanted: bool) -> Stretch:
        if node.reach.past:
            raise TraceError(_GONE)
        stretch = self._ahead(node, wanted)
        last = replace(self, step=stretch.last)
        if not wanted:
            return stretch._replace(goal=last)
        frame = self.compiler.frame
        is_over = frame.ended or stretch.last < frame.now
        if is_over:
            return stretch
        return stretch._replace(example=last)

    def _ahead(self, node: core.Window | core.Until, wanted: bool) -> Stretch:
        """The steps that the claim's own look-ahead has had, and what ended it."""
        sides = (node.body,) if isinstance(node, core.Window) else (node.left, node.right)
        if node is not self.occurrence.claim.node or any(side.waits for side in sides):
            raise TraceError(_GONE)
        frame, progress = self.compiler.frame, self.occurrence.progress
        if node.reach.interval and not progress:
            raise TraceError(_GONE)
        gone = [life for life in self._key(node.reach.components) if life.last]
        edge = frame.now - (frame.final and not node.reach.final)
        edge = min([edge, *(life.last for life in gone if life.last)])
        first = self.step + (not node.reach.inclusive)
        if progress and progress.first:
            first = int(min(progress.first, frame.now + 1))
        deadline = first + progress.length - 1 if progress else math.inf
        has_deadline = deadline < math.inf
        if node.reach.interval:
            has_deadline = node.reach.interval.high < math.inf
        last, ending = int(min(edge, deadline)), None
        if wanted and last < deadline:
            if gone:
                ending = Ending("removal", Moment(edge, edge), gone[0].id)
            elif has_deadline and (frame.ended or edge < frame.now):
                end = frame.now - frame.final
                ending = Ending("run", Moment(end, end))
            elif deadline < math.inf and not (isinstance(node, core.Window) and node.asks_for_all):
                ending = Ending("deadline", Moment(int(deadline), int(deadline)))
        return Stretch(first, last, ending=ending)

    def _past_window(self, node: core.Window, wanted: bool) -> Stretch:
        if not (self._can_recall and wanted) or node.needs_time or node.asks_for_all:
            raise TraceError(_GONE)
        hits, needed, length = 0, fixed_times(node), fixed_length(node)
        if needed != 1 or length is None:
            history = self.compiler.operators.keepers.get(node)
            if not isinstance(history, History):
                raise TraceError(_GONE)
            needed, length = self.compiler.bounds(node)(*self._key(node.free))
            hits = history.hits(length, *self._key(node.body.free))
        if needed is None or length is None or math.isnan(length):
            raise TraceError(_GONE)
        births = [life.born for life in self._key(node.body.free)]
        nearest, farthest = int(not node.reach.inclusive), length
        if node.reach.interval:
            nearest, farthest = node.reach.interval.low, node.reach.interval.high
        first, last = max(1, self.step - farthest, *births), self.step - nearest
        return Stretch(int(min(first, last + 1)), last, hits, needed)

    @property
    def _can_recall(self) -> bool:
        """The memories have not yet taken the present step in."""
        return not self.occurrence.claim.node.waits

    def _key(self, variables: frozenset[str]) -> list[Life]:
        return key_of(self.bindings, variables)
