"""Likely mistakes that only `pytest-fcl lint` reports."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_fcl.errors import TraceError, did_you_mean
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Compare, Connective, Constant, Node, Scalar
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.monitor.compile.expressions import compile_condition
from pytest_fcl.spec.specification import (
    Architecture,
    Attribute,
    ComponentType,
    LikelyMistake,
    PeriodicAssignment,
    Spec,
    ensembles_of,
)

_MOST_COMBINATIONS = 10_000

_Read = core.Attribute | core.Signal
_Known = frozenset[tuple[str, str]]
"""The values that cannot be none at some place in a formula, each by its owner and its path."""


def spec_warnings(spec: Spec) -> Iterator[LikelyMistake]:
    yield from spec.warnings
    for name in spec.unused_definitions:
        yield LikelyMistake(name, f"Nothing uses the definition `{name.text}`.")
    if spec.architecture:
        for constraint in spec.constraints:
            for part in constraint.formula.parts:
                yield from _Reads(part.formula, spec.architecture).warnings()


def architecture_warnings(architecture: Architecture) -> Iterator[LikelyMistake]:
    for assignment in architecture.assignments:
        if assignment.condition:
            yield from _Reads(assignment.condition, architecture, assignment.types).warnings()
        yield from _unseen_instances(assignment, architecture)
    yield from _overlaps(architecture.assignments)
    yield from _empty_ensembles(architecture)


def _unseen_instances(
    assignment: PeriodicAssignment, architecture: Architecture
) -> Iterator[LikelyMistake]:
    seen = [*assignment.types, *(one.type for one in architecture.beyond_control)]
    for ensemble in assignment.ensembles:
        per = ensemble.per
        if per and per not in seen:
            problem = f"`{assignment.method}` must choose a {per.name}, and sees only their ids."
            advice = f"Declare `beyond-control {per.name}[] {per.set_name.lower()}`."
            yield LikelyMistake(ensemble.span, f"{problem} {advice}")


def _overlaps(assignments: Sequence[PeriodicAssignment]) -> Iterator[LikelyMistake]:
    for first, second in itertools.combinations(assignments, 2):
        conditions = [one.condition for one in (first, second) if one.condition]
        for component in first.types:
            if not conditions or component not in second.types:
                continue
            overlap = _can_meet(conditions, component)
            if overlap or (overlap is None and len(conditions) == 1):
                problem = (
                    f"`{first.method}` and `{second.method}` can get the same {component.name}."
                )
                advice = "Give them conditions that exclude each other."
                yield LikelyMistake(second.span, f"{problem} {advice}")


def _empty_ensembles(architecture: Architecture) -> Iterator[LikelyMistake]:
    for ensemble in architecture.ensembles:
        listing = [one for one in architecture.assignments if ensemble in one.ensembles]
        if not any(map(_can_be_given_a_component, listing)):
            why = "No assignment lists"
            if listing:
                why = "No component meets the condition of an assignment that lists"
            yield LikelyMistake(ensemble.span, f"{why} `{ensemble.name}`, so it is always empty.")


def _can_be_given_a_component(assignment: PeriodicAssignment) -> bool:
    if assignment.condition is None or not assignment.types:
        return True
    return any(_can_meet([assignment.condition], one) is not False for one in assignment.types)


def _can_meet(conditions: list[Node], component: ComponentType) -> bool | None:
    """Whether all can hold at once. None unless the attributes that they read list their values."""
    nodes = [node for condition in conditions for node in condition.walk()]
    paths = list({node.path for node in nodes if isinstance(node, core.Signal)})
    listed = {attribute.path: attribute.values for attribute in component.attributes}
    choices = [listed.get(path, ()) for path in paths]
    if not 0 < math.prod(map(len, choices)) <= _MOST_COMBINATIONS:
        return None
    tests = [compile_condition(condition) for condition in conditions]
    samples = (_nested(paths, values) for values in itertools.product(*choices))
    try:
        return any(all(holds(sample, 1) for holds in tests) for sample in samples)
    except TraceError:
        return None


def _nested(paths: Sequence[str], values: Sequence[Scalar]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, value in zip(paths, values, strict=True):
        *outer, last = path.split(".")
        place = root
        for name in outer:
            place = place.setdefault(name, {})
        place[last] = value
    return root


class _Reads:
    """Checks each attribute and parameter that a formula reads against its declaration."""

    def __init__(
        self, formula: Node, architecture: Architecture, subjects: Sequence[ComponentType] = ()
    ) -> None:
        """`subjects` are the types whose attributes a condition reads without a prefix."""
        self._formula, self._architecture, self._subjects = formula, architecture, subjects
        binders = (one for one in formula.walk() if isinstance(one, core.Binder))
        self._domains = {one.variable: one.domain for one in binders}
        self._visited: set[tuple[Node, _Known]] = set()

    def warnings(self) -> Iterator[LikelyMistake]:
        for node in self._formula.walk():
            for read, constant in _equalities(node):
                yield from self._unlisted_value(read, constant)
        for read in dict.fromkeys(self._unguarded(self._formula, frozenset())):
            advice = f"Guard it: `{read.text} != none implies ...`."
            yield LikelyMistake(read.span, f"`{read.text}` can be none here. {advice}")

    def _unlisted_value(self, read: Node, constant: Constant) -> Iterator[LikelyMistake]:
        if isinstance(read, core.Prev):
            read = read.body
        listed = [one.values for one in self._declarations(read)]
        values = [value for some in listed for value in some]
        if listed and all(listed) and constant.value not in (*values, None):
            problem = f"`{read.text}` is never {spell(constant.value)}."
            hint = did_you_mean(spell(constant.value), map(spell, values))
            yield LikelyMistake(constant.span, problem + hint)

    def _unguarded(self, node: Node, known: _Known) -> Iterator[_Read]:
        """The reads under `node` that need a value, and may find none."""
        if (node, known) in self._visited:
            return
        self._visited.add((node, known))
        match node:
            case core.Attribute() | core.Signal():
                if _key(node) not in known and self._can_be_none(node):
                    yield node
            case Connective():
                yield from self._unguarded(node.left, known)
                known |= self._shown_by(node.left, holds=node.operator != "or")
                yield from self._unguarded(node.right, known)
            case core.Binder():
                yield from self._unguarded(node.domain, known)
                known |= self._shown_by_membership(node.variable, node.domain)
                yield from self._unguarded(node.body, known)
            case _:
                if isinstance(node, core.Window | core.Until | core.Prev):
                    known = frozenset()  # a guard says nothing of other steps
                for child in node.children:
                    if not (_takes_none(node) and _is_bare(child)):
                        yield from self._unguarded(child, known)

    def _shown_by(self, condition: Node, holds: bool) -> _Known:
        """What cannot be none, given that the condition holds, or that it does not."""
        match condition:
            case core.Not():
                return self._shown_by(condition.body, not holds)
            case Connective(operator=operator):
                left = self._shown_by(condition.left, holds != (operator == "implies"))
                right = self._shown_by(condition.right, holds)
                both_count = holds == (operator == "and")
                return left | right if both_count else left & right
            case core.Member(element=core.Variable(name=name) | core.Named(name=name)) if holds:
                return self._shown_by_membership(name, condition.domain)
            case Compare():
                equal = holds == (condition.operator == "==")
                return frozenset(
                    _key(read)
                    for read, constant in _equalities(condition)
                    if isinstance(read, _Read) and equal != (constant.value is None)
                )
        return frozenset()

    def _shown_by_membership(self, owner: str, domain: Node) -> _Known:
        match domain:
            case core.Ensemble():
                named = (one for one in self._architecture.ensembles if one.name == domain.name)
                parameters = next(named).parameters
                return frozenset((owner, one.path) for one in parameters if not one.optional)
            case core.Union():
                left = self._shown_by_membership(owner, domain.left)
                return left & self._shown_by_membership(owner, domain.right)
            case core.Filter():
                shown = self._shown_by(domain.body, holds=True)
                own = {(owner, path) for name, path in shown if name == domain.variable}
                return self._shown_by_membership(owner, domain.domain) | own
        return frozenset()

    def _can_be_none(self, read: _Read) -> bool:
        if any(one.optional for one in self._declarations(read)):
            return True
        return any(self._can_be_unset(read.path, one) for one in self._owners(read))

    def _can_be_unset(self, name: str, component: ComponentType) -> bool:
        """It is a parameter, and the component need not be in an ensemble that has it."""
        assignments = [one for one in self._architecture.assignments if component in one.types]
        has_it = [
            any(one.path == name for one in ensemble.parameters)
            for ensemble in ensembles_of(component, assignments)
        ]
        can_be_left_out = len(assignments) == 1 and assignments[0].condition is not None
        return any(has_it) and (can_be_left_out or not all(has_it))

    def _declarations(self, read: Node) -> list[Attribute]:
        if not isinstance(read, _Read):
            return []
        declared: list[Attribute] = []
        for component in self._owners(read):
            declared += component.attributes
            for ensemble in ensembles_of(component, self._architecture.assignments):
                declared += ensemble.parameters
        return [one for one in declared if one.path == read.path]

    def _owners(self, read: _Read) -> Sequence[ComponentType]:
        if isinstance(read, core.Signal):
            return self._subjects
        if isinstance(read.owner, core.Named):
            sets = {self._architecture.schema.named[read.owner.name]}
        else:
            sets = self._sets_of(self._domains[read.owner.name])
        return [one for one in self._architecture.components if one.set_name in sets]

    def _sets_of(self, domain: Node) -> set[str]:
        schema = self._architecture.schema
        match domain:
            case core.Population():
                return {domain.name}
            case core.Filter():
                return self._sets_of(domain.domain)
            case core.Union():
                return self._sets_of(domain.left) | self._sets_of(domain.right)
            case core.Ensemble() if schema.ensembles[domain.name].members:
                return set(schema.ensembles[domain.name].members)
        return set(schema.components)


def _equalities(node: Node) -> Iterator[tuple[Node, Constant]]:
    """If the node tests something for equality with a constant: those two."""
    if isinstance(node, Compare) and node.operator in ("==", "!="):
        for one, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(other, Constant):
                yield one, other


def _takes_none(node: Node) -> bool:
    if isinstance(node, Compare):
        return node.operator in ("==", "!=")
    return isinstance(node, core.Member | core.Ensemble)


def _is_bare(node: Node) -> bool:
    """A value that is read, with nothing computed from it."""
    if isinstance(node, core.Prev):
        return _is_bare(node.body)
    return isinstance(node, _Read)


def _key(read: _Read) -> tuple[str, str]:
    owner = read.owner.name if isinstance(read, core.Attribute) else ""
    return owner, read.path
