"""Tells a violation from what a monitor still has: its counts, and the present step."""

import math
from contextlib import suppress
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.explain import wording
from pytest_fcl.logic.explain.quoting import MOST_VALUES, is_placement, terms_to_quote, unsaid
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times, remembers
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.obligations import Occurrence, Progress, key_of
from pytest_fcl.logic.monitor.past import History


def explain(compiler: Compiler, occurrence: Occurrence) -> Violation:
    claim, story = occurrence.claim, _Story(compiler, occurrence)
    for guard, truth in claim.guards:
        story.state(guard, truth, occurrence.step)
    story.tell(claim.node, claim.wanted)
    return Violation(
        constraint=claim.constraint,
        component=None if story.subject is None else str(story.subject),
        steps=story.steps,
        needed=claim.node.text if claim.wanted else f"not ({claim.node.text})",
        seen=tuple(story.sentences),
        values=story.values,
    )


class _Story:
    def __init__(self, compiler: Compiler, occurrence: Occurrence) -> None:
        self._compiler, self._frame, self._occurrence = compiler, compiler.frame, occurrence
        self._strangers = set(occurrence.claim.scope)
        self._can_recall = not occurrence.claim.node.waits
        """The memories have not yet taken the present step in."""
        self.subject = occurrence.lives[-1].id if occurrence.lives else None
        self.steps = (occurrence.step, occurrence.step)
        self.sentences: list[str] = []
        self.values: dict[str, str] = {}

    def tell(self, node: Node, wanted: bool) -> None:
        """`node` is not `wanted`."""
        match node:
            case core.Not():
                self.tell(node.body, not wanted)
            case core.Window(reach=core.Reach(past=True)) if progress := self._recall(node, wanted):
                births = [life.born for life in self._occurrence.key(node.body.free)]
                first = max(1, self._occurrence.step - progress.length, *births)
                last = self._occurrence.step - (not node.reach.inclusive)
                self._tally(node, wanted, progress, self._span(node, first, last))
            case core.Window() | core.Until() if not node.reach.past:
                self._tell_ahead(node, wanted)
            case core.Quantifier(is_implicit=True) if wanted and self._can_recall:
                self._tell_strays(node)
            case _:
                self.state(node, not wanted, self._occurrence.step)

    def state(self, node: Node, holds: bool, step: int) -> None:
        lead = f"In {self._moment(step, step)}, {self._clause(node, holds)}"
        values = self._terms(node) if step == self._frame.now else {}
        self.values |= values
        self.sentences += wording.quotation(f"{lead}:", unsaid(values, node, holds)) or [f"{lead}."]

    def _tell_strays(self, node: core.Quantifier) -> None:
        """Those that keep a set from being a subset."""
        self.state(node, False, self._occurrence.step)
        belongs, bindings, ids = (
            self._compiler.function(node.body, "truth"),
            self._occurrence.bindings,
            [],
        )
        for life in self._value(node.domain):
            with suppress(TraceError):
                if not belongs(*key_of(bindings | {node.variable: life}, node.body.free)):
                    ids.append(life.id)
        self.sentences.append(wording.because_of(ids, node.domain.text))
        self.subject = ids[0] if self.subject is None else self.subject

    def _tell_ahead(self, node: core.Window | core.Until, wanted: bool) -> None:
        frame, progress = self._frame, self._occurrence.progress
        gone = [life for life in self._occurrence.key(node.reach.components) if life.last]
        edge = frame.now - (frame.final and not node.reach.final)
        edge = min([edge, *(life.last for life in gone if life.last)])
        first = self._occurrence.step + (not node.reach.inclusive)
        if progress and progress.first:
            first = int(min(progress.first, frame.now + 1))
        end = first + progress.length - 1 if progress else math.inf
        window = self._span(node, first, last := int(min(edge, end)))
        is_over = frame.ended or edge < frame.now
        sides = (node.left, node.right) if isinstance(node, core.Until) else (node.body,)
        if any(side.waits for side in sides) or (node.reach.interval and not progress):
            self.sentences.append(f"Over {window}, {self._clause(node, not wanted)}.")
        elif isinstance(node, core.Window):
            self._tell_window(node, wanted, window, (first, last))
        elif wanted and is_over:
            self.sentences.append(wording.no_goal(self._clause(node.right, True), window))
        elif wanted:
            self.sentences.append(wording.no_goal(self._clause(node.right, True), window))
            self.state(node.left, False, last)
        else:
            self.state(node.right, True, last)
        if wanted and last < end and is_over and (gone or end < math.inf):
            steps = edge if gone else frame.now - frame.final
            self.sentences.append(
                wording.cut_short(wording.label(gone[0].id) if gone else None, steps)
            )
        elif wanted and last < end < math.inf:
            self.sentences.append(wording.too_few_left(int(end)))

    def _tell_window(
        self, node: core.Window, wanted: bool, window: str, steps: tuple[int, int]
    ) -> None:
        size, progress = max(0, steps[1] - steps[0] + 1), self._occurrence.progress
        if node.asks_for_all:
            progress = Progress(size - wanted, size, math.inf)
        elif node.asks_once:
            progress = Progress(int(not wanted), 1, math.inf)
        if progress is None or progress.needed is None:
            self.sentences.append(f"Over {window}, {self._clause(node, not wanted)}.")
        else:
            self._tally(node, wanted, progress, window)
        if size and steps[1] == self._frame.now and not is_placement(node.body):
            values = unsaid(self._terms(node.body), node.body, False)
            self.values |= values
            self.sentences += wording.quotation(f"In {self._moment(steps[1], steps[1])},", values)

    def _tally(self, node: core.Window, wanted: bool, progress: Progress, window: str) -> None:
        body, sought = (node.body.children[0], False) if node.word == "never" else (node.body, True)
        needed = math.nan if math.isnan(progress.length) else progress.needed or 0
        clause = self._clause(body, sought)
        self.values[node.body.text] = f"true in {wording.count_of(progress.hits, 'step')}"
        self.sentences.append(wording.tally(clause, progress.hits, window, needed, wanted))

    def _recall(self, node: core.Window, wanted: bool) -> Progress | None:
        history = self._compiler.operators.keepers.get(node)
        if not (self._can_recall and wanted) or node.reach.interval:
            return None
        if fixed_times(node) == 1 and fixed_length(node) is not None:
            return Progress(0, 1, fixed_length(node) or 0)
        if not isinstance(history, History):
            return None
        needed, length = self._compiler.bounds(node)(*self._occurrence.key(node.free))
        hits = history.hits(length, *self._occurrence.key(node.body.free))
        return None if math.isnan(length) else Progress(hits, needed, length)

    def _span(self, node: core.Window | core.Until, first: float, last: int) -> str:
        if first > last:
            step = self._occurrence.step
            return wording.empty_window(self._moment(step, step), node.reach.past)
        self.steps = int(first), last
        return self._moment(*self.steps)

    def _moment(self, first: int, last: int) -> str:
        return wording.moment((first, last), self._frame.final and last == self._frame.now)

    def _clause(self, node: Node, holds: bool) -> str:
        if not is_placement(node):
            return wording.held(node.text, holds, self._who(node.free | self._strangers))
        member, ensemble = node.children
        assert isinstance(ensemble, core.Ensemble)
        instance = ensemble.instance and self._value(ensemble.instance)
        group = self._frame.schema.ensembles[ensemble.name].group_of(instance)
        return wording.was_in(self._who(member.free), group, holds)

    def _who(self, variables: frozenset[str]) -> str:
        """Each component in full the first time, and by its id from then on."""
        words = {}
        for name, life in self._occurrence.bindings.items():
            if name in variables:
                home = self._frame.schema.components.get(life.home)
                full = wording.component(home.noun if home else "", life.id, {}, life.born)
                words[name] = full if name in self._strangers else wording.label(life.id)
        self._strangers -= variables
        return wording.cast(words)

    def _value(self, node: Node) -> Any:
        if node.waits or (not self._can_recall and remembers(node)):
            raise TraceError("It is not at hand.")
        return self._compiler.function(node)(*self._occurrence.key(node.free))

    def _terms(self, node: Node) -> dict[str, str]:
        found: dict[str, str] = {}
        for term in terms_to_quote(node, self._guess):
            with suppress(TraceError):
                if len(found) < MOST_VALUES:
                    found[term.text] = spell(self._value(term))
        return found

    def _guess(self, node: Node) -> object:
        with suppress(TraceError):
            return self._value(node)
        return None
