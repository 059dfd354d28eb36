"""From an `.adsl` file to its Architecture."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from lark import Token

from pytest_fcl.errors import FclError, Mistake, Span, SpecError, did_you_mean
from pytest_fcl.files import read_text
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.resolve import Resolver
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Fields, Schema
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.spec.am_interface import read_interface
from pytest_fcl.spec.components import read_component, read_ensemble
from pytest_fcl.spec.document import Document, file_name, parts, prose_in, subtrees
from pytest_fcl.spec.lookup import find_file
from pytest_fcl.spec.naming import check_fcl_name, check_public_name, plural
from pytest_fcl.spec.specification import (
    Architecture,
    Attribute,
    BeyondControl,
    ComponentType,
    Ensemble,
    PeriodicAssignment,
    SimulatorReference,
    ensembles_of,
)

_Declared = TypeVar("_Declared")

_RESERVED = {
    "assign_group": "the method that the AM calls on its environment",
    "obligations": "where the AM's environment keeps its obligations",
    "step_limit": "where a simulator's state gives its last step",
}


def read_architecture(document: Document) -> Architecture:
    """As much as can be read. The mistakes are left in the document."""
    return _Reader(document).read()


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._components: dict[str, ComponentType] = {}
        self._ensembles: dict[str, Ensemble] = {}
        self._fcl_names: dict[str, Span] = {}
        self._methods: dict[str, Span] = {}

    def read(self) -> Architecture:
        document = self._document
        document.unread_words.update([plural(word) for word in document.unread_words])
        self._read_components()
        self._read_ensembles()
        beyond_control = tuple(self._beyond_control())
        assignments = tuple(map(self._assignment, document.all("assignment")))
        if not assignments:
            document.lacks("Nothing is assigned. Add `periodically assign ... into ensembles ...`.")
        self._check_overlap(assignments)
        self._check_parameters()
        strategy = document.single("strategy", "strategy")
        description, description_path = self._description()
        return Architecture(
            path=document.path,
            description=description,
            description_path=description_path,
            simulator=self._simulator(),
            components=tuple(self._components.values()),
            ensembles=tuple(self._ensembles.values()),
            beyond_control=beyond_control,
            assignments=assignments,
            metrics=self._metrics(),
            strategy=prose_in(strategy) if strategy else None,
            interface=read_interface(document, self._components),
            schema=self._schema(beyond_control, assignments),
        )

    def _declare(self, name: str, span: Span) -> None:
        """Sets, ensembles and beyond-control components share the names of FCL."""
        check_fcl_name(self._document, name, span)
        self._document.declare(self._fcl_names, name, span, f"The name `{name}`")

    def _find(self, known: Mapping[str, _Declared], name: Token, what: str) -> _Declared | None:
        if name not in known:
            problem = f"Unknown {what} `{name}`.{did_you_mean(name, known)}"
            self._document.note(Mistake(self._document.span(name), problem))
        return known.get(name)

    def _type(self, tree: Syntax) -> ComponentType | None:
        return self._find(self._components, parts(tree)[0], "component")

    def _read_components(self) -> None:
        taken: dict[str, Span] = {}
        for tree in self._document.all("component"):
            one = read_component(self._document, tree)
            if self._document.declare(taken, one.name, one.span, f"The component `{one.name}`"):
                self._components[one.name] = one
                self._declare(one.set_name, one.span)

    def _read_ensembles(self) -> None:
        for tree in self._document.all("ensemble"):
            per = next(map(self._type, subtrees(tree, "per")), None)
            ensemble = read_ensemble(self._document, tree, per)
            self._declare(ensemble.name, ensemble.span)
            self._ensembles.setdefault(ensemble.name, ensemble)
            if subtrees(tree, "per") and not per:
                self._document.unread_words.add(ensemble.name)

    def _beyond_control(self) -> Iterator[BeyondControl]:
        document = self._document
        for tree in document.all("beyond_control"):
            of, name, *_ = parts(tree)
            span = document.span(name)
            self._declare(str(name), span)
            check_public_name(document, name, span)
            if name in _RESERVED:
                document.refuse(span, f"`{name}` is {_RESERVED[name]}. Choose another name.")
            component = self._type(of)
            if component:
                is_list = len(parts(of)) > 1
                yield BeyondControl(str(name), component, is_list, prose_in(tree), span)
            else:
                document.unread_words.add(str(name))

    def _assignment(self, tree: Syntax) -> PeriodicAssignment:
        document = self._document
        listed, *_, names, method = parts(tree)
        span = document.span(method)
        check_public_name(document, method, span)
        document.declare(self._methods, method, span, f"The method `{method}`")

        types: list[ComponentType] = []
        for one in parts(listed):
            component = self._type(one)
            if component in types:
                document.refuse(one, f"`{component.name}` is listed twice.")
            if component:
                types.append(component)
        condition = None
        for (formula,) in map(parts, subtrees(tree, "condition")):
            condition = self._condition(formula, types)
        ensembles = self._groups(parts(names))
        return PeriodicAssignment(
            str(method), tuple(types), prose_in(tree), condition, ensembles, span
        )

    def _condition(self, tree: Syntax, types: list[ComponentType]) -> Node | None:
        """A condition is read once for each type, as each must have the attributes in it."""
        node = None
        for component in types:
            schema = Schema(values={"id": "any", **_fields(component)})
            try:
                node = Resolver(self._document.source, schema).condition(tree)
            except SpecError as error:
                whose = f"For a {component.name}: " if len(types) > 1 else ""
                for mistake in error.mistakes:
                    self._document.refuse(mistake.span, whose + mistake.message)
                return None
        return node

    def _groups(self, names: list[Token]) -> tuple[Ensemble, ...]:
        by_group: dict[str, Ensemble] = {}
        for name in names:
            ensemble = self._find(self._ensembles, name, "ensemble")
            if ensemble is None:
                continue
            other = by_group.get(ensemble.group)
            if other is None:
                by_group[ensemble.group] = ensemble
            elif other is ensemble:
                self._document.refuse(name, f"`{name}` is listed twice.")
            else:
                problem = f'`{other.name}` and `{name}` are both named "{other.group}"'
                self._document.refuse(name, f"{problem}, so the AM cannot tell them apart here.")
        return tuple(by_group.values())

    def _check_overlap(self, assignments: tuple[PeriodicAssignment, ...]) -> None:
        """A component is in one ensemble at a time, so no AM could answer two calls for it."""
        takers: dict[str, PeriodicAssignment] = {}
        for tree, assignment in zip(self._document.all("assignment"), assignments, strict=True):
            if subtrees(tree, "condition"):
                continue
            for component in assignment.types:
                first = takers.setdefault(component.name, assignment)
                if first is not assignment:
                    problem = f"`{first.method}` already assigns every {component.name}."
                    advice = "Join the two, or give them conditions that exclude each other."
                    self._document.refuse(assignment.span, f"{problem} {advice}")

    def _check_parameters(self) -> None:
        """FCL reads a parameter as an attribute, so its name must have one meaning."""
        owners = {
            path.partition(".")[0]: component.name
            for component in self._components.values()
            for path in ("id", *_fields(component))
        }
        firsts: dict[str, Attribute] = {}
        for ensemble in self._ensembles.values():
            for parameter in ensemble.parameters:
                name, span = parameter.path, parameter.span
                first = firsts.setdefault(name, parameter)
                if name in owners:
                    problem = f"`{name}` is an attribute of {owners[name]}."
                    self._document.refuse(span, f"{problem} Choose another name.")
                elif _shape(first) != _shape(parameter):
                    problem = f"`{name}` is {first.wording} in line {first.span.line}."
                    self._document.refuse(span, f"{problem} Give it that type, or another name.")

    def _description(self) -> tuple[str, Path | None]:
        tree = self._document.single("domain", "description")
        if tree:
            name = parts(tree)[-1]
            try:
                path = find_file(file_name(name), ".md", beside=self._document.path.parent)
                return "\n".join(map(str.rstrip, read_text(path).strip().split("\n"))), path
            except FclError as error:
                self._document.refuse(name, str(error))
        return "", None

    def _simulator(self) -> SimulatorReference | None:
        tree = self._document.single("simulator", "simulator")
        if tree is None:
            return None
        (name,) = parts(tree)
        if not file_name(name).strip():
            self._document.refuse(name, "The simulator's name cannot be empty.")
        return SimulatorReference(file_name(name).strip(), self._document.span(name))

    def _metrics(self) -> dict[str, str | None]:
        taken: dict[str, Span] = {}
        metrics = {}
        for tree in self._document.all("metric"):
            name = parts(tree)[0]
            self._document.declare(taken, name, self._document.span(name), f"The metric `{name}`")
            metrics[str(name)] = prose_in(tree)
        return metrics

    def _schema(
        self, beyond_control: tuple[BeyondControl, ...], assignments: tuple[PeriodicAssignment, ...]
    ) -> Schema:
        members: dict[str, dict[str, None]] = {name: {} for name in self._ensembles}
        alternatives: dict[str, dict[str, None]] = {name: {} for name in self._ensembles}
        for assignment in assignments:
            for ensemble in assignment.ensembles:
                alternatives[ensemble.name] |= {one.name: None for one in assignment.ensembles}
                members[ensemble.name] |= dict.fromkeys(one.set_name for one in assignment.types)
        return Schema(
            components={
                one.set_name: _component_set(one, assignments) for one in self._components.values()
            },
            ensembles={
                name: EnsembleSchema(
                    one.group,
                    tuple(members[name]),
                    indexed=one.per is not None,
                    per=one.per.set_name if one.per else None,
                    alternatives=tuple(alternatives[name]),
                )
                for name, one in self._ensembles.items()
            },
            named={one.name: one.type.set_name for one in beyond_control if not one.is_list},
        )


def _fields(component: ComponentType) -> Fields:
    """Its attributes in FCL, besides `id`."""
    own_id: Fields = {}
    if component.id_attribute != "id":
        own_id[component.id_attribute] = "any"
    return own_id | {attribute.path: attribute.kind for attribute in component.attributes}


def _shape(parameter: Attribute) -> tuple[bool, int | None]:
    return parameter.kind == "vector", parameter.length


def _component_set(
    component: ComponentType, assignments: tuple[PeriodicAssignment, ...]
) -> ComponentSet:
    parameters: Fields = {}
    for ensemble in ensembles_of(component, assignments):
        for one in ensemble.parameters:
            if parameters.setdefault(one.path, one.kind) != one.kind:
                parameters[one.path] = "any"
    values = {one.path: one.values for one in component.attributes if one.values}
    fields = _fields(component) | parameters
    return ComponentSet(component.name, fields, values=values, parameters=tuple(parameters))
