"""The course of a whole run as a small table, for a metric that no single step explains."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import fmean
from typing import Any

from pytest_fcl.errors import printable
from pytest_fcl.spec.model import Architecture, ComponentType

_STRETCHES = 8
_MOST_ROWS = 18
_FEW = 6
"""Up to so many components or instances get a row each."""

_Step = dict[str, Any]


def course_of(steps: list[_Step], architecture: Architecture) -> list[list[str]]:
    """Rows of a heading and a mean for each stretch of steps. The first row names the steps."""
    steps = [step for step in steps if "ensembles" in step]
    if not steps:
        return []
    columns = min(_STRETCHES, len(steps))
    stretches = list(pairwise(len(steps) * edge // columns for edge in range(columns + 1)))
    names = [f"{start + 1}-{end}" if end - start > 1 else str(end) for start, end in stretches]
    table = [["mean in steps", *names]]
    for name, values in (_sizes(steps) | _attributes(steps, architecture)).items():
        means = [_mean(values[start:end]) for start, end in stretches]
        table.append([printable(name), *map(_cell, means)])
    return table[: 1 + _MOST_ROWS]


def _cell(mean: float | None) -> str:
    return "-" if mean is None else f"{float(f'{mean:.3g}'):g}"


def _sizes(steps: list[_Step]) -> dict[str, list[float | None]]:
    sizes: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for index, step in enumerate(steps):
        for ensemble, members in step["ensembles"].items():
            instances = members if isinstance(members, Mapping) else {"": members}
            for instance, ids in instances.items():
                sizes[ensemble].setdefault(str(instance), [0] * len(steps))[index] = len(ids)
    rows: dict[str, list[float | None]] = {}
    for ensemble, by_instance in sorted(sizes.items()):
        if len(by_instance) > _FEW:
            by_instance = {"": [sum(each) for each in zip(*by_instance.values(), strict=True)]}
        for instance, counts in sorted(by_instance.items()):
            rows[f"in {ensemble} {instance}".strip()] = list(counts)
    return rows


def _attributes(steps: list[_Step], architecture: Architecture) -> dict[str, list[float | None]]:
    """Those that change. What the AM cannot steer comes first, as the rest may not be shown."""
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
