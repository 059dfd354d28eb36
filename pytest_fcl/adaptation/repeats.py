"""Finds out whether runs repeat, and whose fault it is if they do not."""

from contextlib import closing
from hashlib import blake2b
from typing import Any, Literal

import msgspec

from pytest_fcl.adaptation.driver import Driver
from pytest_fcl.adaptation.observer import Observer, records_of
from pytest_fcl.adaptation.protocol import Assignment
from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import SimulatorError
from pytest_fcl.spec.specification import Architecture


def who_varies(driver: Driver, run: Run, again: Run) -> Literal["am", "simulator"] | None:
    """For two runs of one case."""
    if _course(again) == _course(run):
        return None
    if _state_differs_first(run, again, driver.observer):
        return "simulator"
    return "simulator" if replay(driver, run) or replay(driver, again) else "am"


def replay(driver: Driver, run: Run) -> str:
    """Give the simulator the recorded assignments. Empty if it goes the same way again.

    Otherwise the result is a digest of where and how it first went another way.
    """
    simulation = driver.start(run.case)
    with driver.simulating(run.case), closing(simulation):
        assignments = None
        try:
            for step, order in zip(run.steps, run.lines, strict=False):
                observation = simulation.advance(assignments)
                state = observation and observation.step
                if not observation or _differ(state, _as_observed(step, driver.observer)):
                    return _digest(simulation.step, state)
                assignments = _assignments(step, order, observation.objects, driver.architecture)
            if run.stopped:
                return ""
            if observation := simulation.advance(assignments):
                return _digest(simulation.step, observation.step)
        except SimulatorError as error:
            simulation.locate(error)
            raise
    final = run.steps[-1] if len(run.steps) > len(run.lines) else None
    ending = simulation.final, simulation.metrics
    return _digest(*ending) if _differ(ending, (final, run.metrics)) else ""


def _digest(*values: object) -> str:
    return blake2b(repr(values).encode(), digest_size=8).hexdigest()


def _course(run: Run) -> bytes:
    faults = [(fault.code, fault.steps) for fault in run.faults]
    return msgspec.json.encode((run.steps, run.metrics, faults))


def _as_observed(step: dict[str, Any], observer: Observer) -> dict[str, Any]:
    """A step as it was before the AM made its assignments and set their parameters."""
    observed = {key: value for key, value in step.items() if key != "ensembles"}
    observed["components"] = {
        set_name: [one | dict.fromkeys(observer.parameters.get(set_name, ())) for one in members]
        for set_name, members in step["components"].items()
    }
    return observed


def _state_differs_first(run: Run, again: Run, observer: Observer) -> bool:
    """Proof against a simulator, even one whose replays happen to match."""
    for index, (one, other) in enumerate(zip(run.steps, again.steps, strict=False)):
        if _differ(_as_observed(one, observer), _as_observed(other, observer)):
            return True
        place = slice(index, index + 1)
        if _differ((one, run.lines[place]), (other, again.lines[place])):
            return False
    # The same assignments throughout, and yet another end.
    return not run.stopped and not again.stopped and run.faults == again.faults


def _differ(one: object, other: object) -> bool:
    """Unlike `!=`, this heeds the order of assignments."""
    return repr(one) != repr(other)


def _assignments(
    step: dict[str, Any], order: dict[str, int], objects: dict[Any, Any], architecture: Architecture
) -> list[Assignment]:
    by_name = {str(identity): one for identity, one in objects.items()}
    records = records_of(step)
    made: dict[str, Assignment] = {}
    for ensemble in architecture.ensembles:
        members = step["ensembles"].get(ensemble.name, [])
        groups: Any = members if isinstance(members, dict) else {None: members}
        for instance, group in groups.items():
            for one in group:
                chosen = {each.path: records[one][each.path] for each in ensemble.parameters}
                host = by_name.get(instance)
                made[str(one)] = Assignment(objects[one], ensemble.name, host, chosen)
    return [made[name] for name in order]
