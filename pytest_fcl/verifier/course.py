"""The course of a whole run as a small table, for a metric that no single step explains."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import fmean
from typing import Any

from pytest_fcl.errors import printable
from pytest_fcl.figures import significant
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.spec.specification import Architecture, ComponentType, Spec

_STRETCHES = 8
_MOST_ROWS = 18
_FEW = 6
"""Up to so many components or instances get a row each."""

_Step = dict[str, Any]


def course_of(steps: list[_Step], spec: Spec) -> list[list[str]]:
    """Rows of a heading and a mean for each stretch of steps. The first row names the steps."""
    assert spec.architecture
    steps = [step for step in steps if "ensembles" in step]
    if not steps:
        return []
    columns = min(_STRETCHES, len(steps))
    stretches = list(pairwise(len(steps) * edge // columns for edge in range(columns + 1)))
    names = [_name_steps(start + 1, end) for start, end in stretches]
    table = [["mean in steps", *names]]
    rows = _sizes(steps, spec.schema) | _attributes(steps, spec.architecture)
    for name, values in rows.items():
        means = [_mean(values[start:end]) for start, end in stretches]
        table.append([printable(name), *map(_cell, means)])
    return table[: 1 + _MOST_ROWS]


def _name_steps(first: int, last: int) -> str:
    return f"{first}-{last}" if first < last else str(last)


def _cell(mean: float | None) -> str:
    if mean is None:
        return "-"
    return f"{significant(mean, 3):g}"


def _sizes(steps: list[_Step], schema: Schema) -> dict[str, list[float | None]]:
    """The members of each group in each step. Ensembles with one group name share a row."""
    instances: dict[str, set[str]] = defaultdict(set)
    sizes: Counter[tuple[str, str, int]] = Counter()
    for index, step in enumerate(steps):
        for ensemble, members in step["ensembles"].items():
            by_instance = members if isinstance(members, Mapping) else {"": members}
            for instance, ids in by_instance.items():
                instances[ensemble].add(str(instance))
                sizes[ensemble, str(instance), index] = len(ids)
    rows: dict[str, list[float]] = defaultdict(lambda: [0] * len(steps))
    for (ensemble, instance, index), size in sorted(sizes.items()):
        shown = instance if len(instances[ensemble]) <= _FEW else "..."
        rows[f'in "{schema.ensembles[ensemble].group_of(shown)}"'][index] += size
    return {heading: list(counts) for heading, counts in rows.items()}


def _attributes(steps: list[_Step], architecture: Architecture) -> dict[str, list[float | None]]:
    """The attributes that change. Beyond-control ones come first, as the table may be cut."""
    observed = [each.type for each in architecture.beyond_control]
    rows: dict[str, list[float | None]] = {}
    for kind in sorted(architecture.components, key=lambda kind: kind not in observed):
        members = [step["components"].get(kind.set_name, ()) for step in steps]
        rows |= {name: values for name, values in _series(kind, members) if len(set(values)) > 1}
    return rows


def _series(
    kind: ComponentType, members: list[list[_Step]]
) -> Iterator[tuple[str, list[float | None]]]:
    """`members` has the components of this type in each step."""
    yield f"number of {kind.set_name}", [len(present) for present in members]
    ids = dict.fromkeys(one["id"] for present in members for one in present)
    groups = {f"mean of {kind.set_name}": members}
    if len(ids) <= _FEW:
        groups = {
            str(key): [[one for one in present if one["id"] == key] for present in members]
            for key in ids
        }
    for attribute in kind.attributes:
        name = f"{attribute.path} (hidden)" if attribute.hidden else attribute.path
        for label, group in groups.items():
            readings = ([_read(one, attribute.path) for one in present] for present in group)
            yield f"{name}, {label}", [_mean(values) for values in readings]


def _read(component: _Step, path: str) -> Any:
    value: Any = component
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


def _mean(values: list[Any]) -> float | None:
    numbers = [value for value in values if isinstance(value, int | float)]
    return fmean(numbers) if numbers else None
