"""The AM's base class, generated from the architecture."""

from collections.abc import Iterator

from pytest_fcl.am.layout import Shape, entries_of, shape_of
from pytest_fcl.spec.specification import Architecture, Attribute, PeriodicAssignment

_TYPED_HEAD = '''"""The adaptation manager's base class, from `pytest-fcl base`."""

from __future__ import annotations

import abc
import typing'''
_PYTHON_TYPES = {
    "number": "float",
    "string": "str",
    "truth": "bool",
    "vector": "tuple[float, ...]",
    "any": "typing.Any",
}
_GIVEN_VECTOR = "typing.Collection[float]"
_OBLIGATION = {
    "constraint": "str",
    "component": "str | int | None",
    "needed": "str",
    "since": "int",
    "times": "int | None",
    "deadline": "int | None",
    "steps_left": "int | None",
    "last_chance": "bool",
    "seconds_left": "float | None",
}


def base_class_source(architecture: Architecture, typed: bool = False) -> str:
    """A module that defines the base class. `typed` adds what an editor checks an AM against."""
    parameters = "(self, **kwargs: typing.Any) -> None" if typed else "(self, **kwargs)"
    lines = [
        f"class {architecture.interface.base_name}(abc.ABC):",
        f"    def __init__{parameters}:",
        "        pass",
    ]
    for assignment in architecture.assignments:
        lines += ["", "    @abc.abstractmethod", *_signature(assignment, typed), "        pass"]
    head = [_TYPED_HEAD, *_protocols(architecture)] if typed else ["import abc"]
    return "\n\n\n".join([*head, "\n".join(lines)]) + "\n"


def type_names(architecture: Architecture) -> list[str]:
    """What else an AM may import from the typed module."""
    lines = (protocol.removeprefix("class ") for protocol in _protocols(architecture))
    return [line.partition("(")[0] for line in lines]


def _signature(assignment: PeriodicAssignment, typed: bool) -> list[str]:
    if not typed:
        return [f"    def {assignment.method}(self, components, environment, group_ids, step):"]
    return [
        f"    def {assignment.method}(",
        "        self,",
        f"        components: list[{' | '.join(one.name for one in assignment.types)}],",
        "        environment: AmEnvironment,",
        "        group_ids: list[str],",
        "        step: int,",
        "    ) -> None:",
    ]


def _protocols(architecture: Architecture) -> Iterator[str]:
    shown = {entry.type.name: entry.type for entry in entries_of(architecture) if entry.shown}
    for name, component_type in shown.items():
        yield from _nested_protocols(name, shape_of(component_type, hidden=False))
    observed = {
        one.name: f"list[{one.type.name}]" if one.is_list else one.type.name
        for one in architecture.beyond_control
    }
    if architecture.interface.sees_obligations:
        yield _protocol("AmObligation", _OBLIGATION)
        observed["obligations"] = "tuple[AmObligation, ...]"
    yield f"{_protocol('AmEnvironment', observed)}\n{_assign_group(architecture)}"


def _assign_group(architecture: Architecture) -> str:
    assigned = {one.name: None for call in architecture.assignments for one in call.types}
    arguments = ["self", f"component: {' | '.join(assigned)}", "group_id: str"]
    types: dict[str, dict[str, None]] = {}
    for ensemble in architecture.ensembles:
        for parameter in ensemble.parameters:
            # The AM may give a vector as a list or an array too.
            annotation = _annotation(parameter).replace(_PYTHON_TYPES["vector"], _GIVEN_VECTOR)
            types.setdefault(parameter.path, {})[annotation] = None
    if types:
        arguments += ["*", *(f"{name}: {' | '.join(some)} = ..." for name, some in types.items())]
    return f"    def assign_group({', '.join(arguments)}) -> None: ..."


def _nested_protocols(name: str, shape: Shape) -> Iterator[str]:
    annotations = {}
    for key, part in shape.items():
        if isinstance(part, dict):
            annotations[key] = f"{name}_{key}"
            yield from _nested_protocols(annotations[key], part)
        else:
            annotations[key] = _annotation(part)
    yield _protocol(name, annotations)


def _annotation(attribute: Attribute) -> str:
    if attribute.values and not any(isinstance(value, float) for value in attribute.values):
        return f"typing.Literal[{', '.join(map(repr, attribute.values))}]"
    annotation = "int" if attribute.whole else _PYTHON_TYPES[attribute.kind]
    return f"{annotation} | None" if attribute.optional else annotation


def _protocol(name: str, annotations: dict[str, str]) -> str:
    properties = [
        f"    @property\n    def {key}(self) -> {annotation}: ..."
        for key, annotation in annotations.items()
    ]
    return "\n".join([f"class {name}(typing.Protocol):", *properties])
