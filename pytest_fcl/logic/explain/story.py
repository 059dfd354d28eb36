"""Tells why a claim failed, by following its formula down to the values that were seen.

Both evaluators tell it this way. They differ in their scenes: a trace has all the steps, and a
monitor has only its counts and the present one.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

from msgspec.structs import replace

from pytest_fcl.errors import TraceError
from pytest_fcl.figures import count
from pytest_fcl.logic.explain import facts
from pytest_fcl.logic.explain.facts import Clause, Component, Ending, Fact, Moment
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.explain.wording import Steps
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.temporal import conjuncts

_MOST_FACTS = 10
_MOST_VALUES = 8


class Scene(Protocol):
    """One step, with a component for each variable. TraceError says that a thing is not at hand."""

    step: int

    def moment(self, first: int, last: int) -> Moment: ...
    def value(self, node: Node) -> object: ...
    def spelled(self, term: Node) -> str: ...
    def component(self, binder: core.Binder) -> Component: ...
    def group(self, ensemble: core.Ensemble) -> str: ...
    def witnesses(self, node: core.Quantifier, wanted: bool) -> Witnesses: ...
    def window(self, node: core.Window, wanted: bool) -> Stretch: ...
    def until(self, node: core.Until, wanted: bool) -> Stretch: ...


class Witnesses(NamedTuple):
    """The members for which a quantifier's body is not as wanted."""

    ids: list[object]
    first: Scene | None
    last_step: int
    """Up to which members were taken in."""


class Stretch(NamedTuple):
    """The steps that a window covered, or that `until` or `since` did up to its goal."""

    first: int
    last: int
    hits: int = 0
    needed: float = 1
    misses: tuple[Steps, ...] = ()
    example: Scene | None = None
    """A step that went wrong."""
    choice: Literal["only", "any", "closest"] = "only"
    goal: Scene | None = None
    ending: Ending | None = None


def tell(claim: Claim, scene: Scene, length: int = 1) -> Violation:
    """The claim is due in the scene, and fails there and in `length` steps in a row."""
    story = _Story(claim, scene, length)
    return Violation(
        constraint=claim.constraint,
        key=claim.key,
        component=None if story.subject is None else str(story.subject),
        steps=story.window or story.failing,
        misses=story.misses,
        example=story.example,
        needed=claim.text,
        facts=tuple(story.facts),
        premises=story.premises,
        values=story.values,
    )


class _Story:
    def __init__(self, claim: Claim, scene: Scene, length: int) -> None:
        self.failing = scene.step, scene.step + length - 1
        self.window: Steps | None = None
        """The steps of the first window that is told."""
        self.misses: tuple[Steps, ...] = ()
        self.example = scene.step
        self.facts: list[Fact] = []
        self.values: dict[str, str] = {}
        self._components = {one.variable: scene.component(one) for one in claim.binders}
        self._unmentioned = set(self._components)
        self.subject = self._components[claim.scope[-1]].id if claim.scope else None
        self._root = claim.node
        while isinstance(self._root, core.Not):
            self._root = self._root.body
        self._has_repeats_to_tell = length > 1

        for guard, truth in claim.guards:
            self._state(guard, truth, scene)
        self.premises = tuple(self.facts)
        self._tell(claim.node, claim.wanted, scene)
        if self._has_repeats_to_tell:
            self.facts.append(facts.Repeats(scene.moment(scene.step + 1, self.failing[1])))

    def _tell(self, node: Node, wanted: bool, scene: Scene) -> None:
        """`node` is not `wanted` in the scene."""
        if len(self.facts) >= _MOST_FACTS:
            return
        self.example = scene.step
        try:
            self._tell_parts(node, wanted, scene)
        except TraceError:  # Nothing was told yet, since each part asks the scene first.
            self._tell_whole(node, wanted, scene)

    def _tell_parts(self, node: Node, wanted: bool, scene: Scene) -> None:
        match node:
            case core.Not():
                self._tell(node.body, not wanted, scene)
            case core.Connective() if not node.is_plain:
                self._tell_sides(node, wanted, scene)
            case core.Window():
                self._tell_window(node, wanted, scene)
            case core.Until():
                self._tell_until(node, wanted, scene)
            case core.Quantifier():
                self._tell_members(node, wanted, scene)
            case _:
                self._tell_whole(node, wanted, scene)

    def _tell_whole(self, node: Node, wanted: bool, scene: Scene) -> None:
        last = scene.step
        if node is self._root:
            last, self._has_repeats_to_tell = self.failing[1], False
        self._state(node, not wanted, scene, last)

    def _state(self, node: Node, holds: bool, scene: Scene, last: int | None = None) -> None:
        values = _without_obvious(self._terms(node, scene), node, holds)
        clause = self._clause(node, holds, scene, quoted=values)
        fact = facts.Truth(clause, scene.moment(scene.step, last or scene.step), values)
        if fact not in self.facts:  # the parts of a rewritten `iff` all have its text
            self.facts.append(fact)

    def _tell_sides(self, node: core.Connective, wanted: bool, scene: Scene) -> None:
        if node.operator == "implies" and wanted:
            self._state(node.left, True, scene)
            self._tell(node.right, wanted, scene)
        elif node.needs_both(not wanted):
            self._tell(node.left, wanted, scene)
            self._tell(node.right, wanted, scene)
        elif scene.value(node.left) == (node.operator == "or"):
            self._tell(node.left, node.operator != "or", scene)
        else:
            self._tell(node.right, wanted, scene)

    def _tell_members(self, node: core.Quantifier, wanted: bool, scene: Scene) -> None:
        ids, first, last_step = scene.witnesses(node, wanted)
        domain, when = node.domain.text, scene.moment(scene.step, last_step)
        if first is None:
            self.values[f"|{domain}|"] = "0"
            self.facts.append(facts.Members(domain, when))
        elif node.is_implicit:
            self._state(node, not wanted, scene)
            self.facts.append(facts.Strays(domain, tuple(ids)))
            if node is self._root and self.subject is None and node.body.is_plain:
                self.subject = min(ids, key=str)
        else:
            if node.universal != wanted and (len(ids) > 1 or node.joining):
                self.facts.append(facts.Members(domain, when, node.body.text, not wanted))
            self._components[node.variable] = first.component(node)
            self._unmentioned.add(node.variable)
            self._tell(node.body, wanted, first)

    def _tell_window(self, node: core.Window, wanted: bool, scene: Scene) -> None:
        stretch = scene.window(node, wanted)
        body, sought = node.body, True
        if node.word == "never":
            body, sought = node.body.children[0], False
        is_outermost = self.window is None
        self._tally(node, self._clause(body, sought, scene), stretch, wanted, scene)
        if stretch.misses and stretch.misses != ((stretch.first, stretch.last),):
            is_final = scene.moment(*stretch.misses[-1]).is_final
            self.facts.append(facts.Misses(stretch.misses, wanted, is_final))
            if is_outermost:
                self.misses = stretch.misses
        example = stretch.example
        if example is None or is_placement(body):
            return
        if not (isinstance(body, core.Compare) or body.is_plain):
            self._tell(node.body, wanted, example)
            return
        self.example = example.step
        values = _without_obvious(self._terms(body, example), body, False)
        if values:
            when = example.moment(example.step, example.step)
            self.facts.append(facts.Example(when, values, stretch.choice))

    def _tell_until(self, node: core.Until, wanted: bool, scene: Scene) -> None:
        stretch = scene.until(node, wanted)
        if stretch.goal is None:
            self._tally(node, self._clause(node.right, True, scene), stretch, True, scene)
        else:
            self.window = self.window or (stretch.first, stretch.last)
            self._state(node.right, True, stretch.goal)
            self.facts.append(facts.Way(node.left.text, node.reach.past, not wanted))
        if stretch.example:
            self._tell(node.left, True, stretch.example)

    def _tally(
        self,
        node: core.Window | core.Until,
        clause: Clause,
        stretch: Stretch,
        wanted: bool,
        scene: Scene,
    ) -> None:
        size = max(0, stretch.last - stretch.first + 1)
        window: Moment | str
        if size:
            window = scene.moment(stretch.first, stretch.last)
            self.window = self.window or (stretch.first, stretch.last)
        else:
            side = "before" if node.reach.past else "after"
            now = scene.moment(scene.step, scene.step)
            window = f"0 steps, as its window {side} {now} is empty"
        counted = node.body if isinstance(node, core.Window) else node.right
        self.values[counted.text] = f"true in {stretch.hits} of {count(size, 'step')}"
        self.facts.append(facts.Tally(clause, stretch.hits, window, stretch.needed, wanted))
        if stretch.ending:
            self.facts.append(stretch.ending)

    def _clause(self, node: Node, holds: bool, scene: Scene, quoted: Container[str] = ()) -> Clause:
        """A component's first mention has its traits, except those that are `quoted` anyway."""
        named, group = node.free | self._unmentioned, None
        if is_placement(node):
            member, ensemble = node.children
            assert isinstance(ensemble, core.Ensemble)
            named, group = member.free, scene.group(ensemble)
        components = []
        for variable, one in self._components.items():
            name = variable.partition("#")[0]
            if variable in named and variable in self._unmentioned:
                traits = one.traits.items()
                news = {path: value for path, value in traits if f"{name}.{path}" not in quoted}
                components.append((name, replace(one, traits=news)))
            elif variable in named:
                components.append((name, Component(one.id)))
        self._unmentioned -= named
        return Clause(node.text, holds, tuple(components), group)

    def _terms(self, node: Node, scene: Scene) -> dict[str, str]:
        """The values behind a formula's truth, by their text."""
        found: dict[str, str] = {}
        for term in _terms_to_quote(node, scene):
            # It may be one that the formula's meaning never reads.
            with suppress(TraceError):
                if term.text not in found and len(found) < _MOST_VALUES:
                    found[term.text] = scene.spelled(term)
        self.values |= found
        return found


def is_placement(node: Node) -> bool:
    """`v in Ensemble`, with an instance that stays the same from step to step."""
    match node:
        case core.Member(element=core.Variable(), domain=core.Ensemble(instance=instance)):
            return isinstance(instance, core.Variable | core.Constant | None)
    return False


def _terms_to_quote(node: Node, scene: Scene) -> Iterator[Node]:
    match node:
        case core.Constant() | core.Variable() | core.Named():
            return
        case core.Connective() if _compares_sets(node):
            yield node
        case core.Connective() if _left_decides(node, scene):
            yield from _terms_to_quote(node.left, scene)
        case core.Connective() | core.Compare() | core.Not():
            for side in node.children:
                yield from _terms_to_quote(side, scene)
        case core.Apply() if node.function != "hypot":  # a distance is quoted without its parts
            yield node
            for operand in node.operands:
                inner = _terms_to_quote(operand, scene)
                yield from (term for term in inner if not isinstance(term, core.Apply))
        case _:
            yield node


def _compares_sets(node: core.Connective) -> bool:
    """It was written as `==` or `subset`. Its parts have that text too, but not its value."""
    parts = (part for part in node.left.walk() if part.span == node.right.span)
    return any(isinstance(part, core.Member | core.Quantifier) for part in parts)


def _left_decides(node: core.Connective, scene: Scene) -> bool:
    with suppress(TraceError):
        return scene.value(node.left) == (node.operator == "or")
    return False


def _without_obvious(values: dict[str, str], node: Node, holds: bool) -> dict[str, str]:
    """The values that do not follow from whether the node holds."""
    obvious = {side.text for side in conjuncts(node)} if holds else {node.text}
    return {term: value for term, value in values.items() if term not in obvious}
