"""Measures an AM for `--improve`, in the loop's child process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import fmean
from typing import Any

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.adaptation.lookup import find_simulator
from pytest_fcl.adaptation.loop import AdaptationLoop
from pytest_fcl.spec.model import Architecture, ComponentType
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.workers import Workers, sweep_records
from pytest_fcl.vibe.measurement import Course, MeasuredRun, Measurement

_FAILING_CASES = 5
_STRETCHES = 8
_FEW = 6
"""Up to so many components or instances get a row each."""

_Step = dict[str, Any]


def measure(job: Job, workers: Workers) -> Measurement:
    goal = job.spec.goals[0]
    lenient = {one.slug for one in job.spec.constraints if not one.binds_every_run}
    runs: dict[str, list[MeasuredRun]] = {}
    failing: list[str] = []
    losses: list[tuple[float, str, Case]] = []
    for plan in job.plans:
        assert plan.state
        runs[plan.name] = []
        for record in sweep_records(workers, [case_of(plan.state, seed) for seed in plan.sample]):
            case, value = record.case, record.metrics.get(goal.metric)
            swept = {name: case.parameters[name] for name in plan.state.swept}
            runs[plan.name].append(MeasuredRun(seed=case.seed, swept=swept, metrics=record.metrics))
            if record.failed - lenient:
                failing.append(f"{plan.slug}:{case.name}")
            if value is not None:
                losses.append((-value if goal.maximize else value, plan.name, case))
        for record in sweep_records(workers, list(plan.cases)):
            if record.failed - lenient:
                failing.append(f"{plan.slug}:{record.case.name}")
    worst = None
    if losses and not failing:
        _, state, case = max(losses, key=lambda loss: loss[0])
        worst = _course(job, state, case)
    return Measurement(runs=runs, failing_cases=failing[:_FAILING_CASES], worst=worst)


def _course(job: Job, state: str, case: Case) -> Course | None:
    assert job.am
    assert job.spec.architecture
    with AdaptationLoop(job.spec, find_simulator(job.spec), job.am, job.settings) as loop:
        steps = [step for step in loop.run(case).steps if "ensembles" in step]
    if not steps:
        return None
    columns = min(_STRETCHES, len(steps))
    edges = [len(steps) * column // columns for column in range(columns + 1)]
    rows = {}
    for name, values in (_sizes(steps) | _attributes(steps, job.spec.architecture)).items():
        stretches = (values[start:end] for start, end in pairwise(edges))
        rows[name] = [_mean(stretch) for stretch in stretches]
    bounds = [(start + 1, end) for start, end in pairwise(edges)]
    return Course(state=state, seed=case.seed, stretches=bounds, rows=rows)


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
