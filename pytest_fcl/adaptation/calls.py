"""Which components and groups each of the AM's methods is given in a step."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from pytest_fcl.adaptation.observer import Observation
from pytest_fcl.am.messages import Id
from pytest_fcl.errors import Mistake, SimulatorError, SpecError, TraceError
from pytest_fcl.logic.monitor.compile.expressions import compile_condition
from pytest_fcl.spec.specification import Attribute, PeriodicAssignment


class Call(NamedTuple):
    """What one method is asked in one step."""

    assignment: PeriodicAssignment
    ids: list[Id]
    groups: dict[str, tuple[str, Id | None]]
    """For each name, the ensemble and the id of its instance's component."""
    parameters: dict[str, dict[str, Attribute]]
    """For each ensemble that has any, by name."""


def call_maker(assignment: PeriodicAssignment) -> Callable[[Observation, int], Call]:
    holds = compile_condition(assignment.condition) if assignment.condition else None
    keys = [one.set_name for one in assignment.types]
    fixed_groups = None
    if not any(one.per for one in assignment.ensembles):
        fixed_groups = _groups(assignment, {})
    parameters = {
        ensemble.name: {one.path: one for one in ensemble.parameters}
        for ensemble in assignment.ensembles
        if ensemble.parameters
    }

    def make_call(observation: Observation, step: int) -> Call:
        listed = observation.listed
        try:
            ids = [
                one["id"] for key in keys for one in listed[key] if not holds or holds(one, step)
            ]
        except TraceError as error:
            problem = f"The condition of `{assignment.method}` cannot be read: {error}"
            raise SimulatorError(problem) from None
        groups = fixed_groups or _groups(assignment, observation.step["components"])
        if ids and not groups:
            raise SimulatorError(
                f"`{assignment.method}` has components to assign, and no group in this step. "
                "Give it an ensemble that needs no other component."
            )
        return Call(assignment, ids, groups, parameters)

    return make_call


def _groups(
    assignment: PeriodicAssignment, sets: dict[str, list[dict[str, Any]]]
) -> dict[str, tuple[str, Id | None]]:
    groups: dict[str, tuple[str, Id | None]] = {}
    for ensemble in assignment.ensembles:
        instances: list[tuple[str, Id | None]] = [(ensemble.group, None)]
        if ensemble.per:
            hosts = sets[ensemble.per.set_name]
            instances = [(f"{ensemble.group} {host['id']}", host["id"]) for host in hosts]
        for name, instance in instances:
            if name in groups:
                raise SimulatorError(
                    f'Two groups of `{assignment.method}` are both named "{name}". '
                    "Give that component another id."
                )
            groups[name] = ensemble.name, instance
    return groups


def refuse_unsendable_ids(observation: Observation) -> None:
    """JSON cannot carry a lone surrogate, such as an undecodable file name has."""
    for identity in map(str, observation.objects):
        if identity.encode(errors="replace").decode() != identity:
            raise SimulatorError(f"The id {identity!a} is not valid Unicode text.")


def refuse_overlap(calls: list[Call]) -> None:
    """A component is in one ensemble at a time, so no AM could answer two calls for it."""
    ids = [one for call in calls for one in call.ids]
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        first, second = [call.assignment for call in calls if twice in call.ids][:2]
        problem = (
            f"Both `{first.method}` and `{second.method}` would assign {twice} in one step. "
            "Give them conditions that exclude each other."
        )
        raise SpecError(Mistake(second.span, problem))
