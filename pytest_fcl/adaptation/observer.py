"""Takes a simulator's state down as plain data, for the trace and for the AM."""

import sys
from collections.abc import Container, Iterable
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, convert, defstruct, to_builtins

from pytest_fcl import limits
from pytest_fcl.adaptation.protocol import Assignment, State
from pytest_fcl.adaptation.state_values import (
    Record,
    list_components,
    read_component,
    read_step_limit,
    read_time,
    refuse_misspelt_keys,
)
from pytest_fcl.am.layout import Shape, StateEntry, entries_of, shape_of
from pytest_fcl.am.messages import Id
from pytest_fcl.errors import SimulatorError
from pytest_fcl.figures import count
from pytest_fcl.logic.language.values import plain, spell
from pytest_fcl.logic.trace.validation import is_id, same_id
from pytest_fcl.spec.specification import Architecture, Attribute

_FINITE = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
"""NaN fails this, so its state is read value by value, which turns it into None."""
_TYPES = {
    "number": int | _FINITE | None,
    "string": str | None,
    "truth": bool | None,
    "any": int | _FINITE | str | bool | None,
}


class Observation(NamedTuple):
    step: dict[str, Any]
    """In the trace format, without ensembles."""
    listed: dict[str, list[Record]]
    """By the state's keys."""
    shown: dict[str, list[Record]]
    """A copy of those that the AM may see, without the hidden attributes."""
    objects: dict[Id, Any]
    """The simulator's own."""
    step_limit: int | None


def records_of(step: dict[str, Any]) -> dict[Id, Record]:
    return {record["id"]: record for members in step["components"].values() for record in members}


class Observer:
    def __init__(self, architecture: Architecture, is_live: bool = False) -> None:
        """A live system may drop a reading, once it has shown that it knows all their names."""
        self._is_live = is_live
        self._may_lack: set[str] = set()
        self.metrics = architecture.metrics
        self._entries = entries_of(architecture)
        self._shapes = {entry.key: shape_of(entry.type, hidden=True) for entry in self._entries}
        for entry in self._entries:
            del self._shapes[entry.key][entry.type.id_attribute]
        sets = architecture.schema.components
        self.parameters = {name: one.parameters for name, one in sets.items() if one.parameters}
        """For each set whose members can have any, their names."""
        self._open_vectors = [
            (one.set_name, attribute.path)
            for one in architecture.components
            for attribute in one.attributes
            if attribute.kind == "vector" and not attribute.length
        ]
        self._known_keys = {entry.key for entry in self._entries}
        self._reads_time = "time" not in self._known_keys
        self._whole = _state_type(self._entries, hidden=True)
        self._shown = _state_type([entry for entry in self._entries if entry.shown], hidden=False)

    def observe(
        self, state: State, lengths: dict[tuple[str, str], int] | None = None
    ) -> Observation:
        """`lengths` keeps, for a run, the lengths of the vectors whose ADSL gives none."""
        components = list_components(state, self._entries)
        if not self._known_keys.issuperset(state):
            refuse_misspelt_keys(state.keys() - self._known_keys)
            self._known_keys.update(state)
        try:
            # Nearly every state is plain already, and msgspec reads and checks those in C.
            listed = to_builtins(convert(components, self._whole, from_attributes=True))
        except Exception:
            listed = {
                entry.key: [
                    read_component(
                        component, entry, self._shapes[entry.key], entry.key in self._may_lack
                    )
                    for component in components[entry.key]
                ]
                for entry in self._entries
            }
        if self._is_live:
            self._may_lack.update(key for key, records in listed.items() if records)
        shown = to_builtins(convert(listed, self._shown))
        step, objects = self._gather(listed, components)
        self._clear_parameters(step)
        if self._open_vectors:
            self._check_lengths(step["components"], {} if lengths is None else lengths)
        if self._reads_time and "time" in state:
            step["time"] = read_time(state["time"])
        return Observation(step, listed, shown, objects, read_step_limit(state))

    def enter(self, observation: Observation, assignments: Iterable[Assignment]) -> None:
        """Make these the assignments of the observation's step, in place of any others."""
        step, ensembles = observation.step, dict[str, Any]()
        step["ensembles"] = ensembles
        self._clear_parameters(step)
        ids = {id(component): identity for identity, component in observation.objects.items()}
        records = records_of(step)

        def identify(component: object) -> Id:
            if id(component) in ids:
                return ids[id(component)]
            return self._identify(component, observation.objects)

        for assignment in assignments:
            component, ensemble, instance = assignment
            identity = identify(component)
            if instance is None:
                ensembles.setdefault(ensemble, []).append(identity)
            else:
                instances = ensembles.setdefault(ensemble, {})
                instances.setdefault(str(identify(instance)), []).append(identity)
            records[identity].update(assignment.parameters)

    def _identify(self, component: object, known: Container[Id]) -> Id:
        """The id of a copy of a component. An id itself will do as well."""
        read: Any = dict.get if isinstance(component, dict) else getattr
        names = [entry.type.id_attribute for entry in self._entries]
        for given in (component, *(read(component, name, None) for name in names)):
            identity: Id = plain(given)
            if is_id(identity) and identity in known:
                return identity
        raise SimulatorError(f"An assignment names {component!r:.80}, which is not in the state.")

    def _clear_parameters(self, step: dict[str, Any]) -> None:
        for set_name, names in self.parameters.items():
            unset = dict.fromkeys(names)
            for record in step["components"][set_name]:
                record.update(unset)

    def _check_lengths(
        self, sets: dict[str, list[Record]], lengths: dict[tuple[str, str], int]
    ) -> None:
        for set_name, path in self._open_vectors:
            for record in sets[set_name]:
                vector: Any = reduce(getitem, path.split("."), record)
                if vector and lengths.setdefault((set_name, path), len(vector)) != len(vector):
                    raise SimulatorError(
                        f"The `{path}` of {record['id']} has {count(len(vector), 'number')}, and "
                        f"an earlier one had {lengths[set_name, path]}. A vector has one length."
                    )

    def _gather(
        self, listed: dict[str, list[Record]], components: dict[str, list[Any]]
    ) -> tuple[dict[str, Any], dict[Id, Any]]:
        sets: dict[str, list[Record]] = {}
        step: dict[str, Any] = {"components": sets}
        objects: dict[Id, Any] = {}
        for entry in self._entries:
            key, id_attribute, set_name = entry.key, entry.type.id_attribute, entry.type.set_name
            records, known = listed[key], len(objects)
            for record, component in zip(records, components[key], strict=True):
                record["id"] = identity = record[id_attribute]
                objects[identity] = component
            if not entry.is_list and records[0]["id"] != key:
                step.setdefault("names", {})[key] = records[0]["id"]
            if len(objects) != known + len(records):
                records = _without_repeats(entry, records, sets)
            sets[set_name] = sets[set_name] + records if set_name in sets else records
        if len(objects) > limits.STEP_COMPONENTS:
            raise SimulatorError(
                f"The state has {len(objects):,} components. "
                f"The limit is {limits.STEP_COMPONENTS:,}."
            )
        if len(set(map(str, objects))) < len(objects):
            refuse_twin_ids(objects, objects)
        return step, objects


def refuse_twin_ids(ids: Iterable[Id], others: Container[Id]) -> None:
    """A group's name, like a key in JSON, cannot tell a number from its text."""
    for identity in ids:
        if isinstance(identity, int) and str(identity) in others:
            raise SimulatorError(same_id(identity, str(identity)))


def _without_repeats(
    entry: StateEntry, records: list[Record], sets: dict[str, list[Record]]
) -> list[Record]:
    """One component may stand under two keys of a state. Two may not share an id."""
    earlier = {one["id"]: (name, one) for name, members in sets.items() for one in members}
    seen: set[Id] = set()
    for record in records:
        name, twin = earlier.get(record["id"], (entry.type.set_name, record))
        if record["id"] in seen or name != entry.type.set_name or twin != record:
            where = " and ".join(dict.fromkeys([f"`{name}`", f"`{entry.type.set_name}`"]))
            raise SimulatorError(
                f"Two components in {where} have the id {spell(record['id'])}. "
                "Ids must be unique across all types."
            )
        seen.add(record["id"])
    return [record for record in records if record["id"] not in earlier]


def _state_type(entries: list[StateEntry], hidden: bool) -> type[Struct]:
    """With the hidden attributes it checks a state; without, it only picks from a checked one."""
    fields = []
    for entry in entries:
        types = _field_types(shape_of(entry.type, hidden), checked=hidden)
        name = entry.type.id_attribute
        # A single component may lack an id, and is then named by its key.
        identity = (name, Id) if entry.is_list else (name, Id, entry.key)
        others = [field for field in types.items() if field[0] != name]
        component: Any = defstruct(entry.type.name, [*others, identity], gc=False)
        fields.append((entry.key, list[component]))
    return defstruct("State", fields, gc=False)


def _field_types(shape: Shape, checked: bool) -> dict[str, Any]:
    types: dict[str, Any] = dict.fromkeys(shape, Any)
    for name, part in shape.items():
        if isinstance(part, dict):
            types[name] = defstruct(name, _field_types(part, checked).items(), gc=False)
        elif checked:
            types[name] = _value_type(part)
    return types


def _value_type(attribute: Attribute) -> Any:
    if attribute.kind == "vector":
        length = Meta(min_length=attribute.length or 1, max_length=attribute.length)
        return Annotated[tuple[int | _FINITE, ...], length] | None
    if attribute.whole and not attribute.values:
        return int | None
    if not attribute.values:
        return _TYPES[attribute.kind]
    # A literal cannot be a float or a truth value, so those are read value by value.
    literals = tuple(value for value in attribute.values if not isinstance(value, bool | float))
    return Literal[literals] if literals else _Nothing


class _Nothing:
    """No value has this type."""
