"""Reads a simulator's values one by one: makes them plain, or says what is wrong with them."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from enum import Enum
from typing import Any, TypeAlias

from pytest_fcl.adaptation.protocol import State
from pytest_fcl.am.layout import Shape, StateEntry
from pytest_fcl.am.messages import Id
from pytest_fcl.errors import SimulatorError, did_you_mean, nearest
from pytest_fcl.logic.language.values import KINDS, plain, spell
from pytest_fcl.spec.specification import Attribute

Record: TypeAlias = dict[str, Any]

_ABSENT = object()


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


def read_component(component: object, entry: StateEntry, shape: Shape, may_lack: bool) -> Record:
    """`shape` is without the id. If it `may_lack` an attribute, that one is None."""
    name, noun = entry.type.id_attribute, entry.type.name
    identity = _getter(component)(component, name, _ABSENT)
    if type(identity) not in (str, int):
        identity = _read_id(identity, entry)
    record = _read_nested(component, shape, f"{noun} {identity}", "", may_lack)
    record[name] = identity
    return record


def _read_id(given: object, entry: StateEntry) -> Id:
    name, noun = entry.type.id_attribute, entry.type.name
    if given is _ABSENT and entry.is_list:
        raise SimulatorError(
            f"A {noun} in `{entry.key}` has no `{name}`, which holds its id. Give it one, or name "
            f"another attribute in the ADSL, with `name <attribute>` under `component {noun}`."
        )
    identity: Id = entry.key if given is _ABSENT else _scalar(given)
    if type(identity) not in (str, int):
        wanted = "must be a string or a whole number"
        raise SimulatorError(f"The `{name}` of a {noun} {wanted}, not {spell(identity)}.")
    return identity


def _read_nested(owner: object, shape: Shape, who: str, prefix: str, may_lack: bool) -> Record:
    record: Record = {}
    get = _getter(owner)
    for name, part in shape.items():
        value = get(owner, name, None if may_lack else _ABSENT)
        if value is _ABSENT:
            raise _lacking(owner, name, f"{who} has no `{prefix}{name}`")
        if isinstance(part, dict):
            value = _read_nested(value, part, who, f"{prefix}{name}.", may_lack)
        elif part.values or part.whole or not _is_plainly(part.kind, value):
            value = _read_value(value, part, who)
        record[name] = value
    return record


def _is_plainly(kind: str, value: object) -> bool:
    is_nan = type(value) is float and math.isnan(value)
    return kind != "vector" and KINDS.get(type(value)) == kind and not is_nan


def _getter(owner: object) -> Callable[[Any, str, object], Any]:
    if owner is None:  # A nested attribute that is None has None for each of its parts.
        return lambda owner, name, default: None
    return type(owner).get if isinstance(owner, Mapping) else getattr


def _lacking(owner: object, name: str, problem: str) -> SimulatorError:
    if not isinstance(owner, Mapping) and isinstance(getattr(type(owner), name, None), property):
        getattr(owner, name)  # It failed inside, and its own error says more.
    names = map(str, owner) if isinstance(owner, Mapping) else dir(owner)
    hint = did_you_mean(name, (one for one in names if not one.startswith("_")))
    return SimulatorError(f"{problem}, which the ADSL declares.{hint}")


def _read_value(given: object, attribute: Attribute, who: str) -> Any:
    value = _scalar(given)
    if attribute.whole and isinstance(value, float) and value.is_integer():
        value = int(value)
    if attribute.values and value not in attribute.values:
        wanted = f"one of {', '.join(map(spell, attribute.values))}"
    elif value is None or _fits(value, attribute):
        return value
    else:
        wanted = attribute.wording
    note = " An enum counts as its value." if isinstance(given, Enum) else ""
    if isinstance(value, tuple) and attribute.kind == "any":
        note = " For a sequence of numbers, declare `type vector`."
    seen = f"The `{attribute.path}` of {who} is {spell(value)}"
    raise SimulatorError(f"{seen}, but the ADSL allows only {wanted}.{note}")


def _fits(value: object, attribute: Attribute) -> bool:
    if isinstance(value, tuple):
        return attribute.kind == "vector" and attribute.length in (None, len(value))
    if attribute.whole:
        return type(value) is int
    return type(value) in KINDS and attribute.kind in ("any", KINDS[type(value)])


def _scalar(given: object) -> Any:
    value = plain(given)
    if value is None or type(value) in KINDS:
        return value
    return next((base(value) for base in KINDS if isinstance(value, base)), value)


def refuse_misspelt_keys(keys: Iterable[object]) -> None:
    """A state may hold more than is read, but not what was surely meant for an optional key."""
    for key in sorted(map(str, keys)):
        if key.casefold() == "time":
            meant = "time"
        elif nearest(key, ["step_limit", "limit_step"], cutoff=0.85):
            meant = "step_limit"
        else:
            continue
        if meant != key:
            raise SimulatorError(f"The state has the key `{key}`. Did you mean `{meant}`?")


def read_time(given: object) -> object:
    """As a trace's line would hold it. The run's clock checks it."""
    time = plain(given)
    return time.isoformat() if isinstance(time, date) else time


def read_step_limit(state: State) -> int | None:
    limit = state.get("step_limit")
    if limit is None or type(limit) is int:
        return limit
    limit = _scalar(limit)
    if type(limit) is int:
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
        if given is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            wanted = "must be a finite number, or None for a run that has none"
            spelt = "NaN" if value is None else spell(value)
            raise SimulatorError(f"The metric `{name}` is {spelt}. It {wanted}.")
        result[name] = None if value is None else float(value)
    return result
