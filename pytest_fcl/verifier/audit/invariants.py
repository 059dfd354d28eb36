"""Constraints that the good AM keeps, found by trying simple forms in the ADSL's words."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from pytest_fcl.errors import FclError, SpecError
from pytest_fcl.figures import count, percent
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Formula
from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.specification import Architecture, Attribute, ComponentType, Ensemble

# The bounds that are tried: round numbers, a fifth to a third apart.
_DIGITS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_POSITIVE = [float(f"{digits}e{power}") for power in range(-2, 7) for digits in _DIGITS]
_NUMBERS = [*(-number for number in reversed(_POSITIVE)), 0, *_POSITIVE]
_COUNTS = [number for number in _POSITIVE if number.is_integer() and number <= 10_000]
_PARTS = [0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1]
_MOST_VALUES = 6
"""That get a form each: an attribute's values, a vector's entries, or an ensemble's sizes."""


@dataclass(frozen=True)
class Rule:
    sentence: str
    formula: Formula

    @property
    def ensembles(self) -> set[str]:
        return {node.name for node in self.formula.walk() if isinstance(node, core.Ensemble)}

    def holds(self, trace: Trace) -> bool:
        try:
            return judge(self.formula, trace).holds
        except FclError:  # It does not suit these values, as when one of them is none.
            return False

    def is_tested(self, traces: list[Trace]) -> bool:
        return any(judge(self.formula, one, measure=True).coverage.is_tested for one in traces)

    def broken_runs(self, traces: list[Trace]) -> int:
        """A rule that cannot be read catches nothing."""
        try:
            return sum(int((judge(self.formula, trace).failures > 0).sum()) for trace in traces)
        except FclError:
            return 0


@dataclass(frozen=True)
class Form:
    """A sentence and its formula, in which `{}` stands for a bound, and `{%}` for it in percent."""

    sentence: str
    formula: str
    bounds: Sequence[float] = (0,)
    """From the tightest to the loosest."""

    def rule(self, bound: float, schema: Schema) -> Rule:
        number = f"{bound:.10g}"
        sentence = self.sentence.replace("{}", number).replace("{%}", percent(bound))
        sentence = sentence.replace("than 1 steps", "than 1 step")
        return Rule(sentence, read_formula(self.formula.replace("{}", number), schema))


def rules_kept(architecture: Architecture, some: list[Trace], more: list[Trace]) -> Iterator[Rule]:
    """The tightest rule of each form that holds in two sets of the good AM's runs."""
    for form in _forms(architecture, some):
        with suppress(SpecError):  # A name of the user's may hide one of the form's.
            rule = _fit(form, architecture.schema, some, more)
            if rule:
                yield rule


def _fit(form: Form, schema: Schema, some: list[Trace], more: list[Trace]) -> Rule | None:
    places = range(len(form.bounds))

    @cache
    def rule_at(place: int) -> Rule:
        return form.rule(form.bounds[place], schema)

    def holds(trace: Trace, place: int) -> bool:
        return rule_at(place).holds(trace)

    def loosen(place: int, traces: list[Trace]) -> int:
        """The first place from here whose bound holds. It is past the last if none does."""
        for trace in traces:
            if place in places and not holds(trace, place):
                place = bisect_left(places, True, lo=place + 1, key=partial(holds, trace))
        return place

    first = loosen(0, some)
    place = loosen(first, more)
    if place > first:
        place += 1  # The bound depends on the seeds, so leave room for yet others.
    if place not in places:
        return None
    return rule_at(place)


def _forms(architecture: Architecture, traces: list[Trace]) -> Iterator[Form]:
    """The plainest come first."""
    members = [
        (ensemble, component)
        for assignment in architecture.assignments
        for ensemble in assignment.ensembles
        for component in assignment.types
    ]
    for ensemble in architecture.ensembles:
        yield from _sizes(ensemble)
    for ensemble, component in members:
        is_mixed = any(one == ensemble and other != component for one, other in members)
        yield from _members_attributes(ensemble, component, is_mixed)
        if not (is_mixed or ensemble.per):
            yield from _priorities(ensemble, component)
    for ensemble in architecture.ensembles:
        largest = max(_largest_size(ensemble, trace) for trace in traces)
        sizes = [size for size in _COUNTS if size <= largest]
        for size in sizes[:: 1 + len(sizes) // _MOST_VALUES]:
            yield from _conditions_of_use(ensemble, architecture, int(size))
    for component in architecture.components:
        yield from _state_limits(component)


def _sizes(ensemble: Ensemble) -> Iterator[Form]:
    name, size = ensemble.name, _size(ensemble)
    yield Form(f"{name} is never used.", f"{size} == 0")
    yield Form(f"The size of {name} is always at least {{}}.", f"{size} >= {{}}", _COUNTS[::-1])
    yield Form(f"The size of {name} is never above {{}}.", f"{size} <= {{}}", _COUNTS)
    yield Form(
        f"{name} is never empty for more than {{}} steps in a row.",
        f"{size} == 0 implies not within({{}}, -{{}}) {size} == 0",
        _COUNTS,
    )
    yield Form(
        f"{name} has a member in at least {{%}} of the steps.",
        f"within({{}} * MAX, MAX) {size} >= 1",
        _PARTS,
    )
    if ensemble.per:
        hosts, instance = _instance(ensemble)
        sentence = f"The size of {name} is never above {{}} for one {ensemble.per.name}."
        yield Form(sentence, f"forall {hosts}: |{instance}| <= {{}}", _COUNTS)


def _members_attributes(
    ensemble: Ensemble, component: ComponentType, is_mixed: bool
) -> Iterator[Form]:
    """What an ensemble's members are like. It `is_mixed` if it takes other types too."""
    name, each, noun = ensemble.name, _variable(component), component.name
    members, is_member = f"forall {each} in {name}", f"{each} in {name}"
    if ensemble.per:
        hosts, instance = _instance(ensemble, taken=each)
        members = f"forall {hosts}: forall {each} in {instance}"
        is_member = f"exists {hosts}: {each} in {instance}"
    if is_mixed:
        members += f" intersect {component.set_name}"
    for attribute in (*component.attributes, *_entries(ensemble.parameters)):
        for words, test, bounds in _tests(attribute, each):
            yield Form(f"Every {noun} in {name} has {words}.", f"{members}: {test}", bounds)
    for attribute in component.attributes:
        for words, test, bounds in _tests(attribute, each):
            yield Form(
                f"Every {noun} with {words} is in {name}.",
                f"forall {each} in {component.set_name}: {test} implies {is_member}",
                bounds[::-1],
            )


def _priorities(ensemble: Ensemble, component: ComponentType) -> Iterator[Form]:
    """Who comes first, when not all can be members."""
    name, each, noun = ensemble.name, _variable(component), component.name
    for attribute in filter(_is_quantity, component.attributes):
        path = attribute.path
        for word, extreme, operator in ("higher", "min", "<="), ("lower", "max", ">="):
            others = f"{extreme}(other in {component.set_name} - {name}: other.{path})"
            yield Form(
                f"No {noun} in {name} has a {word} {path} than one outside it.",
                f"forall {each} in {name}: {each}.{path} {operator} {others}",
            )


def _conditions_of_use(
    ensemble: Ensemble, architecture: Architecture, least: int
) -> Iterator[Form]:
    """When an ensemble has at least so many members, by the components that are beyond control."""
    claim = f"{ensemble.name} has at least {count(least, 'member')}"
    for one in architecture.beyond_control:
        if not one.is_list:
            is_used = f"{_size(ensemble)} >= {least}"
            yield from _whenever(claim, is_used, one.type, one.name, f"the {one.type.name}")
    if ensemble.per:
        host = ensemble.per
        hosts, instance = _instance(ensemble)
        is_used = f"|{instance}| >= {least}"
        for form in _whenever(claim, is_used, host, _variable(host), f"its {host.name}"):
            yield replace(form, formula=f"forall {hosts}: {form.formula}")


def _whenever(
    claim: str, formula: str, component: ComponentType, term: str, noun: str
) -> Iterator[Form]:
    """Ties a claim to each attribute of a component, which is `term` in FCL and `noun` in words."""
    for attribute in component.attributes:
        for words, test, bounds in _tests(attribute, term):
            condition = f"{noun} has {words}"
            yield Form(f"{claim} whenever {condition}.", f"{test} implies {formula}", bounds[::-1])
            yield Form(f"{claim} only when {condition}.", f"{formula} implies {test}", bounds)


def _state_limits(component: ComponentType) -> Iterator[Form]:
    """What the system's state stays within."""
    each, everyone = _variable(component), component.set_name
    yield Form(f"There are never more than {{}} {everyone}.", f"|{everyone}| <= {{}}", _COUNTS)
    for attribute in component.attributes:
        for words, test, bounds in _tests(attribute, each):
            sentence = f"Every {component.name} always has {words}."
            yield Form(sentence, f"forall {each} in {everyone}: {test}", bounds)


def _tests(attribute: Attribute, owner: str) -> Iterator[tuple[str, str, Sequence[float]]]:
    """Conditions on an attribute: in words, in FCL, and their bounds from the tightest."""
    path, term = attribute.path, f"{owner}.{attribute.path}"
    values = attribute.values
    if attribute.kind == "truth":
        values = (True, False)
    if 0 < len(values) <= _MOST_VALUES:
        for value in values:
            word = spell(value).replace('"', "")
            yield f"{path} {word}", f"{term} == {spell(value)}", (0,)
            if len(values) > 2:
                yield f"{path} other than {word}", f"{term} != {spell(value)}", (0,)
    elif _is_quantity(attribute):
        yield f"{path} of at most {{}}", f"{term} <= {{}}", _NUMBERS
        yield f"{path} of at least {{}}", f"{term} >= {{}}", _NUMBERS[::-1]


def _entries(parameters: Sequence[Attribute]) -> Iterator[Attribute]:
    """Each entry of a short vector counts as a parameter of its own."""
    for parameter in parameters:
        if parameter.kind != "vector":
            yield parameter
        elif parameter.length and parameter.length <= _MOST_VALUES:
            for index in range(parameter.length):
                yield replace(parameter, path=f"{parameter.path}[{index}]", kind="number")


def _is_quantity(attribute: Attribute) -> bool:
    """A nested number is mostly a coordinate, and a bound on that says little."""
    return attribute.kind == "number" and "." not in attribute.path


def _largest_size(ensemble: Ensemble, trace: Trace) -> int:
    roster = trace.ensembles.get(ensemble.name, trace.nobody)
    steps, _ = roster.members(np.arange(trace.length))
    return int(np.bincount(steps).max(initial=0))


def _size(ensemble: Ensemble) -> str:
    if not ensemble.per:
        return f"|{ensemble.name}|"
    hosts, instance = _instance(ensemble)
    return f"sum({hosts}: |{instance}|)"


def _instance(ensemble: Ensemble, taken: str = "") -> tuple[str, str]:
    """`c in Cars` and `Match[c]`, with another variable than the one that is taken."""
    assert ensemble.per
    each = _variable(ensemble.per)
    if each == taken:
        each += "2"
    return f"{each} in {ensemble.per.set_name}", f"{ensemble.name}[{each}]"


def _variable(component: ComponentType) -> str:
    return component.name[0].lower()
