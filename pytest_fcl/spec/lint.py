"""Likely mistakes that only `pytest-fcl lint` reports."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_fcl.errors import TraceError, did_you_mean
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Compare, Constant, Node, Scalar
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.monitor.pointwise import compile_condition
from pytest_fcl.spec.model import (
    Architecture,
    ComponentType,
    LikelyMistake,
    PeriodicAssignment,
    Spec,
)

_MOST_COMBINATIONS = 10_000


def spec_warnings(spec: Spec) -> Iterator[LikelyMistake]:
    yield from spec.warnings
    for name in spec.unused_definitions:
        yield LikelyMistake(name, f"Nothing uses the definition `{name.text}`.")
    if spec.architecture:
        for constraint in spec.constraints:
            yield from _values_in_formula(constraint.formula, spec.architecture)


def architecture_warnings(architecture: Architecture) -> Iterator[LikelyMistake]:
    filled: set[str] = set()
    for assignment in architecture.assignments:
        if assignment.condition:
            for attribute, constant in _tested_values(assignment.condition):
                yield from _check_value(attribute, constant, assignment.types)
        if _can_be_given_a_component(assignment):
            filled.update(ensemble.name for ensemble in assignment.ensembles)
    listed = {one.name for assignment in architecture.assignments for one in assignment.ensembles}
    for ensemble in architecture.ensembles:
        if ensemble.name not in filled:
            why = "No assignment lists"
            if ensemble.name in listed:
                why = "No component meets the condition of an assignment that lists"
            yield LikelyMistake(ensemble.span, f"{why} `{ensemble.name}`, so it is always empty.")


def _values_in_formula(
    formula: core.Formula, architecture: Architecture
) -> Iterator[LikelyMistake]:
    schema = architecture.schema
    domains = {one.variable: one.domain for one in formula.walk() if isinstance(one, core.Binder)}
    for part in formula.parts:
        for attribute, constant in _tested_values(part.formula):
            if isinstance(attribute, core.Attribute):
                owner = attribute.owner
                if isinstance(owner, core.Named):
                    sets = {schema.named[owner.name]}
                else:
                    sets = _sets_of(domains[owner.name], schema)
                types = [one for one in architecture.components if one.set_name in sets]
                yield from _check_value(attribute, constant, types)


def _sets_of(domain: Node, schema: Schema) -> set[str]:
    match domain:
        case core.Population():
            return {domain.name}
        case core.Filter():
            return _sets_of(domain.domain, schema)
        case core.Union():
            return _sets_of(domain.left, schema) | _sets_of(domain.right, schema)
        case core.Ensemble() if members := schema.ensembles[domain.name].members:
            return set(members)
    return set(schema.components)


def _tested_values(formula: Node) -> Iterator[tuple[core.Attribute | core.Signal, Constant]]:
    """Each attribute that is tested for equality with a value, and that value."""
    for node in formula.walk():
        if isinstance(node, Compare) and node.operator in ("==", "!="):
            for one, other in ((node.left, node.right), (node.right, node.left)):
                read = one.body if isinstance(one, core.Prev) else one
                if isinstance(read, core.Attribute | core.Signal) and isinstance(other, Constant):
                    yield read, other


def _check_value(
    read: core.Attribute | core.Signal, constant: Constant, types: Sequence[ComponentType]
) -> Iterator[LikelyMistake]:
    listed = [one.values for each in types for one in each.attributes if one.path == read.path]
    values = [value for some in listed for value in some]
    if listed and all(listed) and constant.value not in (*values, None):
        problem = f"`{read.text}` is never {spell(constant.value)}."
        hint = did_you_mean(spell(constant.value), map(spell, values))
        yield LikelyMistake(constant.span, problem + hint)


def _can_be_given_a_component(assignment: PeriodicAssignment) -> bool:
    """False only if the listed values of the attributes that the condition reads rule it out."""
    if assignment.condition is None or not assignment.types:
        return True
    holds = compile_condition(assignment.condition)
    paths = list({one.path for one in assignment.condition.walk() if isinstance(one, core.Signal)})
    for component in assignment.types:
        listed = {attribute.path: attribute.values for attribute in component.attributes}
        choices = [listed.get(path, ()) for path in paths]
        if not 0 < math.prod(map(len, choices)) <= _MOST_COMBINATIONS:
            return True
        try:
            if any(holds(_nested(paths, values)) for values in itertools.product(*choices)):
                return True
        except TraceError:
            return True
    return False


def _nested(paths: Sequence[str], values: Sequence[Scalar]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, value in zip(paths, values, strict=True):
        *outer, last = path.split(".")
        place = root
        for name in outer:
            place = place.setdefault(name, {})
        place[last] = value
    return root
