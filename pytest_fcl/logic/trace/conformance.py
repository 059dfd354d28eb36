"""Whether a well-formed step keeps to its schema. A value that does not would be misread."""

from collections.abc import Iterator
from typing import Any

from pytest_fcl.logic.language.schema import ComponentSet, Schema
from pytest_fcl.logic.language.values import KINDS, plain, spell

_ABSENT = object()


def misfits(step: dict[str, Any], schema: Schema) -> Iterator[str]:
    homes = {}
    for name, components in step.get("components", {}).items():
        declared = schema.components[name]
        for component in components:
            homes[str(plain(component["id"]))] = name
            yield from _value_misfits(component, declared)
    for name, listed in step.get("ensembles", {}).items():
        ensemble = schema.ensembles[name]
        for instance, members in listed.items() if isinstance(listed, dict) else [(None, listed)]:
            if members and ensemble.per and homes.get(str(instance)) != ensemble.per:
                yield stray_instance(name, instance, ensemble.per)
            for member in map(plain, members):
                if ensemble.members and homes[str(member)] not in ensemble.members:
                    yield stray_member(name, member, ensemble.members)


def stray_instance(ensemble: str, instance: object, per: str) -> str:
    return f"`{ensemble}` has the instance {spell(instance)}, which is not in `{per}` in this step."


def stray_member(ensemble: str, member: object, sets: tuple[str, ...]) -> str:
    return f"`{ensemble}` lists {spell(member)}, but it takes only `{'` and `'.join(sets)}`."


def _value_misfits(component: dict[str, Any], declared: ComponentSet) -> Iterator[str]:
    for path, kind in declared.attributes.items():
        value = component.get(path, _ABSENT)
        if value is _ABSENT and (value := _nested(component, path)) is _ABSENT:
            continue  # an error only if a constraint reads it
        if type(value) not in KINDS:
            value = plain(value)
        if (allowed := declared.values.get(path)) and value not in allowed:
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
