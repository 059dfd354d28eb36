"""The rules for a step from outside. Readers notice trouble cheaply, and ask here what it is."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from pytest_fcl.errors import did_you_mean
from pytest_fcl.logic.language.formula import Ensemble, Formula, Population
from pytest_fcl.logic.language.schema import ComponentSet, Schema
from pytest_fcl.logic.language.values import KINDS, plain, spell

STEP_KEYS = frozenset({"components", "ensembles", "values", "names", "time", "final"})
LISTS = (list, tuple, set, frozenset)

NO_STEPS = "The trace has no steps, so there is nothing to check."
NO_TIME = "Some steps have a `time` and others have none. Give one to each."

_ABSENT = object()
_SHORTEST_MISSPELLING = 5
"""In shorter names, one other letter makes another word too often."""


def is_id(value: object) -> bool:
    return type(plain(value)) in (str, int)


def problem_with(step: Any, schema: Schema | None = None) -> str | None:
    return next(_problems(step, schema), None)


def same_id(one: object, other: object) -> str:
    """An ensemble's instances go by their ids as text, so 1 and "1" are one id."""
    if type(one) is type(other):
        return f"Two components have the id {spell(one)}."
    return f"The ids {spell(one)} and {spell(other)} are the same id. Write it in one way."


def changed_shape(ensemble: str) -> str:
    return f"`{ensemble}` is a list of ids in some steps, and has instances in others."


def misspelling(name: str, left_out: Iterable[str]) -> str | None:
    """The error if a step has a new set or ensemble, and leaves out one with a similar name.

    With no schema to fix the names, a slip would make the one that is meant look empty.
    """
    for known in left_out:
        if _is_slip(str(name), str(known)):
            remedy = "If they are two, list both in this step."
            return f"`{name}` is new here. Did you mean `{known}`? {remedy}"
    return None


def never_listed(formula: Formula, sets: Collection[str], has_ensembles: bool) -> str | None:
    """The error if a formula reads a set or an ensemble that no step of the run lists.

    An architecture has the names, but a run that never lists them is not of that system.
    """
    for node in formula.walk():
        if isinstance(node, Population) and node.name not in sets:
            remedy = f'If it is empty, write `"{node.name}": []`.'
            return f"No step lists `{node.name}`, which a constraint reads. {remedy}"
        if isinstance(node, Ensemble) and not has_ensembles:
            remedy = 'If all are empty, write `"ensembles": {}`.'
            return f"No step has `ensembles`, and a constraint reads `{node.name}`. {remedy}"
    return None


def _is_slip(name: str, known: str) -> bool:
    if _letters(name) == _letters(known):
        return True
    if max(len(name), len(known)) < _SHORTEST_MISSPELLING or abs(len(name) - len(known)) > 1:
        return False
    changes = [line for line in difflib.ndiff(name, known) if line[0] in "+-"]
    added = [line for line in changes if line[0] == "+"]
    is_one_edit = len(added) <= 1 and len(changes) - len(added) <= 1
    # `Lane1` and `Lane2`, or `ZoneA` and `ZoneB`, differ on purpose.
    return is_one_edit and all(line[-1].islower() for line in changes)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _problems(step: Any, schema: Schema | None) -> Iterator[str]:
    """Only the first one is meaningful."""
    if not isinstance(step, dict):
        yield f"A step must be an object, not {spell(step)}."
    for key, part in step.items():
        if key == "schema":
            yield "The schema must stand alone in the first line."
        elif key not in STEP_KEYS:
            hint = did_you_mean(str(key), STEP_KEYS)
            yield f"Unknown key `{key}`.{hint} Plain signals go under `values`."
        elif key == "final" and not isinstance(plain(part), bool):
            yield f"`final` must be true or false, not {spell(part)}."
        elif key not in ("final", "time") and not isinstance(part, dict):
            yield f"`{key}` must be an object, not {spell(part)}."
    ids: dict[str, object] = {}
    for name, components in step.get("components", {}).items():
        if schema and name not in schema.components:
            yield f"Unknown set `{name}`.{did_you_mean(str(name), schema.components)}"
        yield from _component_problems(name, components, ids)
    for name, members in step.get("ensembles", {}).items():
        if members and step.get("final"):
            yield "The final state has no assignment, so it can have no ensembles."
        if schema:
            yield from _shape_problems(name, members, schema)
        for group in by_instance(members).values():
            if not isinstance(group, LISTS):
                yield f"`{name}` must list ids, but it is {spell(group)}."
            for member in map(plain, group):
                if ids.get(str(member), _ABSENT) != member:
                    yield f"`{name}` lists {spell(member)}, but the step has no such component."
    if schema:
        yield from misfits(step, schema)


def by_instance(members: Any) -> dict[Any, Any]:
    """An ensemble that is not indexed has the one instance None."""
    return members if isinstance(members, dict) else {None: members}


def _component_problems(name: str, components: Any, ids: dict[str, object]) -> Iterator[str]:
    if not isinstance(components, LISTS):
        yield f"`{name}` must be a list of components, not {spell(components)}."
    for component in components:
        if not isinstance(component, dict) or not is_id(component.get("id")):
            yield f"Each of `{name}` must be an object whose `id` is a string or a whole number."
        identity = plain(component["id"])
        if str(identity) in ids:
            yield same_id(ids[str(identity)], identity)
        ids[str(identity)] = identity


def _shape_problems(name: str, members: object, schema: Schema) -> Iterator[str]:
    if name not in schema.ensembles:
        yield f"Unknown ensemble `{name}`.{did_you_mean(str(name), schema.ensembles)}"
    elif members and schema.ensembles[name].indexed != isinstance(members, Mapping):
        shape = "a list of ids" if isinstance(members, Mapping) else "an object of instances"
        yield f"`{name}` must be {shape}."


def misfits(step: dict[str, Any], schema: Schema) -> Iterator[str]:
    """Where a well-formed step departs from its schema. Such a value would be misread."""
    homes = {}
    for name, components in step.get("components", {}).items():
        for component in components:
            homes[str(plain(component["id"]))] = name
            yield from _value_misfits(component, schema.components[name])
    for name, listed in step.get("ensembles", {}).items():
        ensemble = schema.ensembles[name]
        for instance, members in by_instance(listed).items():
            if members and ensemble.per and homes.get(str(instance)) != ensemble.per:
                absence = f"which is not in `{ensemble.per}` in this step"
                yield f"`{name}` has the instance {spell(instance)}, {absence}."
            for member in map(plain, members):
                if ensemble.members and homes[str(member)] not in ensemble.members:
                    sets = "` and `".join(ensemble.members)
                    yield f"`{name}` lists {spell(member)}, but it takes only `{sets}`."


def _value_misfits(component: dict[str, Any], declared: ComponentSet) -> Iterator[str]:
    for path, kind in declared.attributes.items():
        value = component[path] if path in component else _nested(component, path)
        if value is _ABSENT:
            continue  # an error only if a constraint reads it
        value = plain(value)
        allowed = declared.values.get(path)
        if value is None and path in declared.parameters:
            continue
        if allowed and value not in allowed:
            wanted = f"one of {', '.join(map(spell, allowed))}"
        elif kind != "any" and value is not None and KINDS.get(type(value)) != kind:
            wanted = "true or false" if kind == "truth" else f"a {kind}"
        else:
            continue
        yield f"The `{path}` of {component['id']} is {spell(value)}, but it must be {wanted}."


def _nested(value: Any, path: str) -> object:
    for name in path.split("."):
        value = value.get(name, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value
