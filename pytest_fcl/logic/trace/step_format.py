"""What a well-formed step is. Readers notice trouble cheaply, and ask here what it is."""

from collections.abc import Iterator, Mapping
from typing import Any

from pytest_fcl.errors import did_you_mean
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import plain, spell
from pytest_fcl.logic.trace.conformance import misfits

STEP_KEYS = frozenset({"components", "ensembles", "values", "names", "final"})
LISTS = (list, tuple, set, frozenset)


def is_id(value: object) -> bool:
    return type(plain(value)) in (str, int)


def problem_with(step: Any, schema: Schema | None = None) -> str | None:
    return next(_problems(step, schema), None)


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
        elif key != "final" and not isinstance(part, dict):
            yield f"`{key}` must be an object, not {spell(part)}."
    ids: set[object] = set()
    for name, components in step.get("components", {}).items():
        if schema and name not in schema.components:
            yield f"Unknown set `{name}`.{did_you_mean(str(name), schema.components)}"
        yield from _component_problems(name, components, ids)
    for name, members in step.get("ensembles", {}).items():
        if members and step.get("final"):
            yield "The final state has no assignment, so it can have no ensembles."
        if schema:
            yield from _shape_problems(name, members, schema)
        for group in members.values() if isinstance(members, dict) else [members]:
            if not isinstance(group, LISTS):
                yield f"`{name}` must list ids, but it is {spell(group)}."
            for member in group:
                if not is_id(member) or member not in ids:
                    yield f"`{name}` lists {spell(member)}, but the step has no such component."
    if schema:
        yield from misfits(step, schema)


def _component_problems(name: str, components: Any, ids: set[object]) -> Iterator[str]:
    if not isinstance(components, LISTS):
        yield f"`{name}` must be a list of components, not {spell(components)}."
    for component in components:
        if not isinstance(component, dict) or not is_id(component.get("id")):
            yield f"Each of `{name}` must be an object whose `id` is a string or a whole number."
        if component["id"] in ids:
            yield f"Two components have the id {spell(component['id'])}."
        ids.add(component["id"])


def _shape_problems(name: str, members: object, schema: Schema) -> Iterator[str]:
    if name not in schema.ensembles:
        yield f"Unknown ensemble `{name}`.{did_you_mean(str(name), schema.ensembles)}"
    elif members and schema.ensembles[name].indexed != isinstance(members, Mapping):
        shape = "an object of instances" if schema.ensembles[name].indexed else "a list of ids"
        yield f"`{name}` must be {shape}."
