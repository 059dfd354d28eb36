"""Which seeds an AM must pass: the spec's, those that caught an earlier AM, and then fresh ones."""

import math
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.report.model import Report
from pytest_fcl.spec.model import Architecture, Spec
from pytest_fcl.vibe.pytest_run import Pytest
from pytest_fcl.vibe.settings import Rules
from pytest_fcl.vibe.verdict import Verdict, merge


class Batch(Struct, frozen=True):
    """Consecutive seeds, run from each initial state."""

    seed: int
    runs: int

    @property
    def options(self) -> list[str]:
        return [f"--fcl-seed={self.seed}", f"--fcl-runs={self.runs}"]


class Joined(Struct, frozen=True, kw_only=True):
    """What failed confirmations have added to the spec's seeds."""

    cases: tuple[str, ...] = ()
    """`STATE:SEED`"""
    batches: tuple[Batch, ...] = ()
    """A share or a target fails on a sample and not on a seed, so the whole sample joins."""


class Examination(NamedTuple):
    verdict: Verdict
    joined: Joined
    confirmation: Batch | None
    """The fresh seeds, if the AM passed all others."""
    telling_seeds: list[str]
    """The options of a pytest run that shows the verdict."""


class Examiner:
    def __init__(self, spec: Spec, rules: Rules, pytest: Pytest) -> None:
        self._spec = spec
        self._rules = rules
        self._pytest = pytest
        last = max(
            state.seed + (rules.runs or state.runs or limits.DEFAULT_RUNS) for state in spec.states
        )
        self._first_fresh = math.ceil(last / 1000) * 1000

    def fresh_seeds(self, iteration: int, runs: int) -> Batch:
        """Seeds above those of the spec and of all earlier iterations."""
        return Batch(self._first_fresh + iteration * self._rules.confirm_runs, runs)

    def examine(self, am: Path, iteration: int, joined: Joined) -> Examination:
        """The reports are saved beside the AM."""
        own = self.run(am, self._own_seeds(joined), am.with_name("report.json"))
        samples = {
            batch: self.run(am, batch.options, am.with_name(f"report-{batch.seed}.json"))
            for batch in joined.batches
        }
        fresh = None
        if self._rules.confirm_runs and all(report.valid for report in [own, *samples.values()]):
            fresh = self.fresh_seeds(iteration, self._rules.confirm_runs)
            samples[fresh] = self.run(am, fresh.options, am.with_name("confirmation.json"))
            joined = self._join(joined, fresh, samples[fresh])
        missed = [batch.options for batch in joined.batches if not samples[batch].valid]
        telling = missed[0] if missed and own.valid else self._own_seeds(joined)
        return Examination(merge([own, *samples.values()]), joined, fresh, telling)

    def run(
        self, am: Path, seeds: list[str], save_as: Path | None = None, html: Path | None = None
    ) -> Report:
        options = [*seeds, f"--fcl-timeout={self._rules.timeout}"]
        return self._pytest.verify(am, options, save_as, html)

    def try_simulator(self, architecture: Architecture) -> None:
        """Find what is wrong with the spec or the simulator before a model is paid."""
        with writing(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory() as folder:
            am = Path(folder, "trial.py")
            write_atomically(am, _first_group_am(architecture))
            self.run(am, ["--fcl-runs=1"])

    def _own_seeds(self, joined: Joined) -> list[str]:
        runs = [f"--fcl-runs={self._rules.runs}"] if self._rules.runs else []
        return [*runs, *(f"--fcl-extra-case={case}" for case in joined.cases)]

    def _join(self, joined: Joined, fresh: Batch, confirmation: Report) -> Joined:
        statistical = {target.slug for target in self._spec.targets}
        statistical |= {each.slug for each in self._spec.constraints if each.share is not None}
        failed = [item for item in confirmation.items if item.outcome == "failed"]
        if any(item.slug in statistical for item in failed):
            return Joined(cases=joined.cases, batches=(*joined.batches, fresh))
        cases = [
            f"{item.state_slug}:{seed}"
            for item in failed
            for seed in (*item.failed_seeds, *(violation.seed for violation in item.violations))
            if seed is not None
        ]
        return Joined(cases=tuple(dict.fromkeys([*joined.cases, *cases])), batches=joined.batches)


def _first_group_am(architecture: Architecture) -> str:
    interface = architecture.interface
    methods = "".join(
        f"    def {assignment.method}(self, components, environment, group_ids, step):\n"
        "        for component in components:\n"
        "            environment.assign_group(component, group_ids[0])\n"
        for assignment in architecture.assignments
    )
    return (
        f"from {interface.base_modules[0]} import {interface.base_name}\n"
        f"class {interface.class_name}({interface.base_name}):\n{methods}"
    )
