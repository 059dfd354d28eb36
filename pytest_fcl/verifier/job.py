"""What is to be verified, read and checked before anything runs."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.am.file import AmFile
from pytest_fcl.errors import FclError, did_you_mean
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.case_names import read_case_name
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec, shown
from pytest_fcl.spec.specification import (
    GENERIC_CONSTRAINTS,
    Constraint,
    InitialState,
    Spec,
    Target,
)
from pytest_fcl.verifier.run_options import RunOptions

FileName = str | os.PathLike[str]


@dataclass(frozen=True)
class GenericConstraint:
    sentence: str
    slug: str


Requirement = GenericConstraint | Constraint | Target


@dataclass(frozen=True)
class Plan:
    """The runs of one initial state, or some recorded ones."""

    name: str
    slug: str
    state: InitialState | None = None
    sample: range = range(0)
    """The seeds that shares, targets and metrics rest on. An open share or target adds more."""
    cases: tuple[Case, ...] = ()
    """Runs that were picked one by one, and so count towards no share, target or metric."""
    has_default_size: bool = False
    """Nobody gave the number of runs, so one run will do if it draws no random number."""
    files: tuple[Path, ...] = ()
    """The recorded runs. The index of each stands for its seed."""

    def name_of(self, seed: int) -> str:
        return shown(self.files[seed]) if self.files else f"Seed {seed}"


@dataclass(frozen=True)
class Job:
    spec: Spec
    plans: list[Plan]
    am: AmFile | None = None
    settings: Settings = field(default_factory=Settings)
    search: int = 0
    """The most runs, for each initial state, that are spent looking for violations."""
    command: tuple[str, ...] = ()
    """The pytest command that verifies the same AM in the same way."""
    trace_folder: Path | None = None
    draws_timelines: bool = False
    recorded: Trace | None = None
    """The trace of the first file, if recorded runs are judged."""
    is_excerpt: bool = False
    """The recorded runs go on beyond their files."""
    warnings: tuple[str, ...] = ()

    @cached_property
    def requirements(self) -> list[Requirement]:
        """One for each item of an initial state."""
        generic = [GenericConstraint(text, slug) for slug, text in GENERIC_CONSTRAINTS.items()]
        own: list[Requirement] = [*self.spec.constraints, *self.spec.targets]
        return own if self.recorded else [*generic, *own]

    @property
    def is_selection(self) -> bool:
        """The runs were picked one by one, which can make no AM valid."""
        return any(plan.cases and not plan.sample for plan in self.plans)

    @cached_property
    def node_name(self) -> str:
        """Without the characters that would be markup in a node id or in pytest-html's page."""
        return re.sub(r"[^\w .,+=@()-]", "_", self.spec.path.name)

    def node_id(self, plan: Plan) -> str:
        return f"{self.node_name}::{plan.slug}"


def make_job(
    am: FileName, spec: FileName, options: RunOptions, fallback: FileName | None = None
) -> Job:
    loaded = load_spec(find_spec(Path(spec).expanduser()))
    settings = Settings()
    command = ["pytest", f"--am={os.fspath(am)}", f"--spec={os.fspath(spec)}"]
    if fallback is not None:
        settings = Settings(fallback=AmFile.read(Path(fallback).expanduser()))
        command.append(f"--fcl-fallback={os.fspath(fallback)}")
    return Job(
        loaded,
        plan_states(loaded.states, options),
        AmFile.read(Path(am).expanduser()),
        settings,
        search=options.search,
        command=tuple(command),
    )


def plan_states(states: tuple[InitialState, ...], options: RunOptions) -> list[Plan]:
    named = [_read_case(text, states) for text in (*options.only, *options.cases)]
    plans = []
    for state in states:
        cases = [case for case in named if case.state == state.slug]
        runs = options.runs or state.runs
        sample = range(0)
        if not options.only:
            cases += [case_of(state, *name) for name in state.cases]
            first = state.seed if options.seed is None else options.seed
            sample = range(first, first + (runs or limits.DEFAULT_RUNS))
        distinct = {(case.seed, case.name): case for case in cases}
        picked = tuple(distinct[key] for key in sorted(distinct))
        if sample or picked:
            plan = Plan(state.name, state.slug, state, sample, picked, has_default_size=not runs)
            plans.append(plan)
    return plans


def _read_case(text: str, states: tuple[InitialState, ...]) -> Case:
    state_name, colon, case_name = str(text).rpartition(":")
    if not colon:
        example = f"{states[0].slug}:{states[0].seed}"
        raise FclError(f"Write a case as STATE:CASE, such as {example}, and not `{text}`.")
    by_slug = {state.slug: state for state in states}
    by_name = {state.name: state for state in states}
    state = by_slug.get(state_name) or by_name.get(state_name)
    if not state:
        hint = did_you_mean(state_name, by_slug)
        raise FclError(f"There is no initial state `{state_name}`.{hint}")
    return case_of(state, *read_case_name(case_name))
