"""Which runs an AM must pass: the spec's, those that caught an earlier AM, and then fresh ones."""

import tempfile
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

from msgspec.structs import replace

from pytest_fcl import limits
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.report.model import Report
from pytest_fcl.spec.specification import Architecture, Attribute, PeriodicAssignment
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.settings import Rules
from pytest_fcl.vibe.verification.process import ShowDetail
from pytest_fcl.vibe.verification.task import Answer


class Purpose(IntEnum):
    """Each has seeds of its own in each iteration."""

    CONFIRMATION = 0
    COMPARISON = 1
    EVALUATION = 2


class Examiner:
    def __init__(
        self,
        project: Project,
        rules: Rules,
        search: int = 0,
        show: ShowDetail = lambda detail: None,
    ) -> None:
        self._project = project
        self._rules = rules
        self._search = search
        self._show = show
        states = project.spec.states
        # No sample can grow from one block of seeds into the next.
        sizes = [rules.runs or state.runs or 0 for state in states]
        self._block = max(limits.HIGH_SHARE_RUNS, rules.confirm_runs, *sizes)
        self._first_fresh_block = max(state.seed for state in states) // self._block + 2

    def fresh_seeds(self, purpose: Purpose, iteration: int, runs: int | None = None) -> RunOptions:
        block = self._first_fresh_block + iteration * len(Purpose) + purpose
        runs = runs or max(self._rules.confirm_runs or defaults.CONFIRM_RUNS, 2)
        return RunOptions(seed=block * self._block, runs=runs)

    def own_seeds(self, cases: Iterable[str]) -> RunOptions:
        return RunOptions(runs=self._rules.runs, cases=tuple(cases))

    def full_standard(self, iteration: int, cases: Iterable[str]) -> list[RunOptions]:
        """What a valid AM passes, in turn. The search comes last, as it costs the most."""
        stages = [self.own_seeds(cases)]
        runs = self._rules.confirm_runs
        if runs:
            stages.append(self.fresh_seeds(Purpose.CONFIRMATION, iteration, runs))
        stages[-1] = replace(stages[-1], search=self._search)
        return stages

    def verify(self, am: Path, stages: list[RunOptions]) -> list[Report]:
        """The last report is the first that is not valid, if any is."""
        return self._project.verifier.ask(am, self._rules.timeout, self._show, stages).reports

    def measure(self, am: Path, seeds: RunOptions) -> Answer:
        return self._project.verifier.ask(am, self._rules.timeout, self._show, to_measure=seeds)

    def try_simulator(self) -> None:
        """Find what is wrong with the spec or the simulator before a model is paid."""
        with writing(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory() as folder:
            am = Path(folder, "trial.py")
            write_atomically(am, _first_group_am(self._project.architecture))
            self.verify(am, [RunOptions(runs=1)])


def _first_group_am(architecture: Architecture) -> str:
    interface = architecture.interface
    methods = "".join(
        f"    def {assignment.method}(self, components, environment, group_ids, step):\n"
        "        for component in components:\n"
        f"            environment.assign_group(component, group_ids[0]{_keywords(assignment)})\n"
        for assignment in architecture.assignments
    )
    return (
        f"from {interface.base_modules[0]} import {interface.base_name}\n"
        f"class {interface.class_name}({interface.base_name}):\n{methods}"
    )


def _keywords(assignment: PeriodicAssignment) -> str:
    parameters = assignment.ensembles[0].parameters
    return f", **{ {one.path: _some_value(one) for one in parameters}!r}"


def _some_value(parameter: Attribute) -> object:
    if parameter.values:
        return parameter.values[0]
    nearest_to_zero = [min(max(0, one.low), one.high) for one in parameter.ranges] or [0]
    if parameter.kind != "vector":
        return {"string": "", "truth": False}.get(parameter.kind, nearest_to_zero[0])
    if len(nearest_to_zero) == 1:  # one range for all its parts
        return nearest_to_zero * (parameter.length or 1)
    return nearest_to_zero
