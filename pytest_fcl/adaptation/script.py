"""A run's assignments, with which a simulator can be taken through that run again with no AM."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple
from zlib import crc32

import msgspec

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.driver import Driver, SimulatorRun
from pytest_fcl.adaptation.observer import Observation, Observer, records_of
from pytest_fcl.adaptation.protocol import Assignment
from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import SimulatorError
from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.logic.trace.validation import by_instance
from pytest_fcl.spec.case_names import read_case_name

_Move = tuple[int, str, int | None, dict[str, Scalar | tuple[int | float, ...]]]
"""Component, ensemble, instance and parameters. Components go by their places in the step, as
scripts are logged and an id may be a secret."""


class Script(msgspec.Struct, frozen=True):
    state: str
    case: str
    parameters: dict[str, Scalar]
    moves: list[list[_Move]]
    """For each step, in the order made."""
    checksums: list[int]
    """Of each state, and then of the outcome if the run reached it."""


class Departure(NamedTuple):
    """Where and how a replay first went another way."""

    step: int
    checksum: int


def script_of(run: Run, driver: Driver) -> Script:
    decided = run.steps[: len(run.lines)]
    checksums = [_checksum(_as_observed(step, driver.observer)) for step in decided]
    if not run.stopped:
        final = run.steps[-1] if len(run.steps) > len(decided) else None
        checksums.append(_checksum((final, run.metrics)))
    moves = [_moves(step, order, driver) for step, order in zip(decided, run.lines, strict=True)]
    return Script(run.case.state, run.case.name, run.case.parameters, moves, checksums)


def replay(script: Script, driver: Driver) -> Departure | None:
    """None if the simulator goes the same way again. Raises SimulatorError."""
    seed, edits = read_case_name(script.case)
    case = Case(seed, script.parameters, script.state, edits)
    simulation = driver.start(case)
    with driver.simulating(case), closing(simulation):
        pairs = zip(script.checksums, _play(script, simulation), strict=False)
        try:
            for expected, seen in pairs:
                if seen != expected:
                    return Departure(simulation.step, seen)
        except SimulatorError as error:
            simulation.locate(error)
            raise
    return None


def replay_despite_errors(script: Script, driver: Driver) -> Departure | None:
    """The recorded run had no error, so one counts as a departure."""
    try:
        return replay(script, driver)
    except SimulatorError:
        return Departure(0, 0)


def who_varies(driver: Driver, run: Run, again: Run) -> Literal["am", "simulator"] | None:
    """Whose fault it is, if two runs of one case differ."""
    if _course(again) == _course(run):
        return None
    if _state_differs_first(run, again, driver.observer):
        return "simulator"
    if any(replay(script_of(one, driver), driver) for one in (run, again)):
        return "simulator"
    return "am"


def _course(run: Run) -> int:
    faults = [(fault.code, fault.steps) for fault in run.faults]
    return _checksum((run.steps, run.metrics, faults))


def _state_differs_first(run: Run, again: Run, observer: Observer) -> bool:
    """Proof against a simulator, even one whose replays happen to match."""
    for index, (one, other) in enumerate(zip(run.steps, again.steps, strict=False)):
        if _checksum(_as_observed(one, observer)) != _checksum(_as_observed(other, observer)):
            return True
        place = slice(index, index + 1)
        if _checksum((one, run.lines[place])) != _checksum((other, again.lines[place])):
            return False
    # The same assignments throughout, and yet another end.
    return not run.stopped and not again.stopped and run.faults == again.faults


def _checksum(value: object) -> int:
    """Unlike `==`, this heeds the order of a dict."""
    return crc32(msgspec.json.encode(value))


def _as_observed(step: dict[str, Any], observer: Observer) -> dict[str, Any]:
    """A step as it was before the AM made its assignments and set their parameters."""
    observed = {key: value for key, value in step.items() if key != "ensembles"}
    if observer.parameters:
        sets = observed["components"] = dict(step["components"])
        for set_name, names in observer.parameters.items():
            sets[set_name] = [one | dict.fromkeys(names) for one in sets[set_name]]
    return observed


def _play(script: Script, simulation: SimulatorRun) -> Iterator[int]:
    """The checksums of what the simulator gives this time."""
    observation = simulation.advance(None)
    while observation:
        yield _checksum(observation.step)
        moves = script.moves[simulation.step - 1]
        observation = simulation.advance(_assignments(moves, observation))
    yield _checksum((simulation.final, simulation.metrics))


def _moves(step: dict[str, Any], order: dict[str, int], driver: Driver) -> list[_Move]:
    records = records_of(step)
    places: dict[str | None, int] = {str(one): place for place, one in enumerate(records)}
    made: dict[str, _Move] = {}
    for ensemble in driver.architecture.ensembles:
        members = step["ensembles"].get(ensemble.name, [])
        for instance, group in by_instance(members).items():
            for one in group:
                chosen = {each.path: records[one][each.path] for each in ensemble.parameters}
                made[str(one)] = places[str(one)], ensemble.name, places.get(instance), chosen
    return [made[name] for name in order]


def _assignments(moves: list[_Move], observation: Observation) -> list[Assignment]:
    objects = [observation.objects[identity] for identity in records_of(observation.step)]
    return [
        Assignment(objects[place], ensemble, None if host is None else objects[host], dict(chosen))
        for place, ensemble, host, chosen in moves
    ]
