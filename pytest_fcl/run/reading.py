"""Reads a simulator's values one by one: makes them plain, or says what is wrong with them."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, TypeAlias

from pytest_fcl.errors import SimulatorError, did_you_mean
from pytest_fcl.logic.formula import Scalar
from pytest_fcl.logic.values import KINDS, plain, spell
from pytest_fcl.run.layout import Shape, StateEntry
from pytest_fcl.run.simulator import State
from pytest_fcl.spec.model import Attribute

Record: TypeAlias = dict[str, Any]

_ABSENT = object()
_KIND_NAMES = {
    "number": "a number",
    "string": "a string",
    "truth": "a bool",
    "any": "a number, a string, a bool or None",
}


def list_components(state: State, entries: list[StateEntry]) -> dict[str, list[Any]]:
    if type(state) is not dict and not isinstance(state, Mapping):
        keys = ", ".join(f"`{entry.key}`" for entry in entries)
        raise SimulatorError(f"A state must be a dict with the keys {keys}, not {spell(state)}.")
    components = {}
    for entry in entries:
        if entry.key not in state:
            has = ", ".join(f"`{key}`" for key in list(state)[:12]) or "nothing"
            raise SimulatorError(f"The state lacks the key `{entry.key}`. It has {has}.")
        given = state[entry.key]
        if not entry.is_list:
            if given is None:
                raise SimulatorError(f"`{entry.key}` must be one {entry.type.name}, not None.")
            given = [given]
        components[entry.key] = given if type(given) is list else _as_list(given, entry)
    return components


def _as_list(given: object, entry: StateEntry) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping | set | frozenset):
        return list(given)
    why = " Its order would differ from run to run." if isinstance(given, set | frozenset) else ""
    raise SimulatorError(f"`{entry.key}` must be a list of components, not {spell(given)}.{why}")


def read_component(component: object, entry: StateEntry, shape: Shape) -> Record:
    name, noun = entry.type.id_attribute, entry.type.name
    identity = _get(component, name)
    if identity is _ABSENT and entry.is_list:
        raise SimulatorError(
            f"A {noun} in `{entry.key}` has no `{name}`, which holds its id. Give it one, or name "
            f"another attribute in the ADSL, with `name <attribute>` under `component {noun}`."
        )
    identity = entry.key if identity is _ABSENT else _scalar(identity)
    if type(identity) not in (str, int):
        wanted = "must be a string or a whole number"
        raise SimulatorError(f"The `{name}` of a {noun} {wanted}, not {spell(identity)}.")
    attributes = {key: part for key, part in shape.items() if key != name}
    return {**_read_nested(component, attributes, f"{noun} {identity}", ""), name: identity}


def _read_nested(owner: object, shape: Shape, who: str, prefix: str) -> Record:
    record: Record = {}
    for name, part in shape.items():
        value = None if owner is None else _get(owner, name)
        if value is _ABSENT:
            if not isinstance(owner, Mapping) and hasattr(type(owner), name):
                getattr(owner, name)  # A property failed inside, and its own error says more.
            names = map(str, owner) if isinstance(owner, Mapping) else dir(owner)
            hint = did_you_mean(name, (one for one in names if not one.startswith("_")))
            raise SimulatorError(f"{who} has no `{prefix}{name}`, which the ADSL declares.{hint}")
        if isinstance(part, dict):
            record[name] = _read_nested(value, part, who, f"{prefix}{name}.")
        else:
            record[name] = _read_value(value, part, who)
    return record


def _get(owner: object, name: str) -> Any:
    if isinstance(owner, Mapping):
        return owner.get(name, _ABSENT)
    return getattr(owner, name, _ABSENT)


def _read_value(given: object, attribute: Attribute, who: str) -> Scalar:
    value = _scalar(given)
    kind = KINDS.get(type(value))
    if value is not None and (kind is None or attribute.kind not in ("any", kind)):
        wanted = _KIND_NAMES[attribute.kind]
    elif attribute.values and value not in attribute.values:
        wanted = f"one of {', '.join(map(spell, attribute.values))}"
    else:
        return value  # type: ignore[no-any-return]
    note = " An enum counts as its value." if isinstance(given, Enum) else ""
    seen = f"The `{attribute.path}` of {who} is {spell(value)}"
    raise SimulatorError(f"{seen}, but the ADSL allows only {wanted}.{note}")


def _scalar(given: object) -> Any:
    value = plain(given)
    if value is None or type(value) in KINDS:
        return value
    return next((base(value) for base in (str, int, float) if isinstance(value, base)), value)


def read_step_limit(state: State) -> int | None:
    limit = state.get("step_limit")
    if limit is None or type(limit) is int or type(limit := _scalar(limit)) is int:
        return limit
    raise SimulatorError(f"`step_limit` must be a whole number, not {spell(limit)}.")


def read_metrics(metrics: object, declared: Mapping[str, object]) -> dict[str, float | None]:
    if not isinstance(metrics, Mapping):
        raise SimulatorError(f"The metrics must be a dict, not {spell(metrics)}.")
    result = {}
    for name, given in metrics.items():
        if not isinstance(name, str) or (declared and name not in declared):
            hint = did_you_mean(str(name), declared)
            raise SimulatorError(f"The ADSL declares no metric `{name}`.{hint}")
        value = _scalar(given)
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            wanted = "must be a finite number, or None for a run that has none"
            raise SimulatorError(f"The metric `{name}` is {spell(value)}. It {wanted}.")
        result[name] = None if value is None else float(value)
    return result
