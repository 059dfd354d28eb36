"""What the command line asks for, read and checked before anything runs."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pytest

from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.am.file import AmFile
from pytest_fcl.errors import FclError, did_you_mean, printable
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.trace.jsonl import TraceFile
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.plugin.options import spec_option
from pytest_fcl.plugin.seeds import plan_states
from pytest_fcl.plugin.usage import seconds
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec, only_spec, shown
from pytest_fcl.spec.model import Spec
from pytest_fcl.spec.slugs import slug_of
from pytest_fcl.verifier.plan import Plan, Requirement, requirements

AM_KEY = "fcl_am"
"""Under this key xdist's workers get the AM, so that all of them verify the same text."""


@dataclass(frozen=True)
class Job:
    spec: Spec
    plans: list[Plan]
    am: AmFile | None = None
    settings: Settings = field(default_factory=Settings)
    command: tuple[str, ...] = ()
    """What verifies the same AM in the same way."""
    recorded: Trace | None = None
    is_cut_short: bool = False
    """The recorded run was stopped before its end."""

    @cached_property
    def requirements(self) -> list[Requirement]:
        return requirements(self.spec, generic=not self.recorded)

    @cached_property
    def node_name(self) -> str:
        """Without the characters that would be markup in a node id or in pytest-html's page."""
        return re.sub(r"[^\w .,+=@()-]", "_", self.spec.path.name)

    def node_id(self, plan: Plan) -> str:
        return f"{self.node_name}::{plan.slug}"

    @cached_property
    def nodes(self) -> dict[str, tuple[Plan, Requirement]]:
        """All the items, by node id."""
        pairs = ((plan, one) for plan in self.plans for one in self.requirements)
        return {f"{self.node_id(plan)}::{one.slug}": (plan, one) for plan, one in pairs}


def read_job(config: pytest.Config, node_ids: list[str]) -> Job:
    """`node_ids` are the arguments that name a spec or some of its items."""
    path = _spec_path(config, node_ids)
    job = _trace_job(config, path) if config.option.fcl_trace else _am_job(config, path)
    known = [*map(job.node_id, job.plans), *job.nodes]
    for node_id in node_ids:
        file, colons, rest = node_id.partition("::")
        is_path = not colons or Path(file).name != file
        is_another = is_path and Path(file).is_file() and not path.samefile(file)
        if is_another or Path(file).name not in (path.name, job.node_name):
            raise FclError(f"`{file}` is not the spec {shown(path)}. One run takes one spec.")
        if colons and f"{job.node_name}::{rest}" not in known:
            raise FclError(f"There is no item `{node_id}`.{did_you_mean(node_id, known)}")
    return job


def _spec_path(config: pytest.Config, node_ids: list[str]) -> Path:
    name = config.option.fcl_spec
    if name is None and node_ids:
        name = node_ids[0].partition("::")[0]
    if name is None and (configured := config.getini("fcl_spec")):
        return find_spec(configured, config.inipath.parent if config.inipath else None)
    return only_spec() if name is None else find_spec(Path(name).expanduser())


def _am_job(config: pytest.Config, path: Path) -> Job:
    option = config.option
    if not option.fcl_am and not option.collectonly:
        raise FclError("Name the AM with --am=FILE, or a recorded trace with --fcl-trace=FILE.")
    if sum(word.partition("=")[0] == "--am" for word in config.invocation_params.args) > 1:
        raise FclError("--am takes one AM. Run pytest once for each.")
    spec = load_spec(path)
    plans = plan_states(config, spec.states)
    if not option.fcl_am:
        return Job(spec, plans)

    named = option.fcl_spec or shown(path)
    command = ["pytest", f"--am={option.fcl_am}", f"{spec_option(config)}={named}"]
    timeout = Settings.timeout
    if option.fcl_timeout is not None:
        timeout = seconds("--fcl-timeout", option.fcl_timeout)
        command.append(f"--fcl-timeout={option.fcl_timeout}")
    if option.fcl_stop_early:
        command.append("--fcl-stop-early")
    if option.fcl_in_process:
        command.append("--fcl-in-process")
    has_report = bool(option.fcl_report or config.getoption("htmlpath", None))
    settings = Settings(
        timeout=timeout,
        in_process=option.fcl_in_process,
        measure_arcs=has_report and not option.fcl_no_am_coverage,
        stop_early=option.fcl_stop_early,
    )
    return Job(spec, plans, _read_am(config), settings, tuple(command))


def _read_am(config: pytest.Config) -> AmFile:
    path = Path(config.option.fcl_am).expanduser()
    if sent := getattr(config, "workerinput", {}).get(AM_KEY):
        return AmFile(path.name, path=path.resolve(), **sent)
    return AmFile.read(path)


def _trace_job(config: pytest.Config, spec_path: Path) -> Job:
    option = config.option
    for name in ("am", "case", "extra_case", "save_traces"):
        if getattr(option, f"fcl_{name}"):
            flag = "--am" if name == "am" else f"--fcl-{name.replace('_', '-')}"
            raise FclError(f"--fcl-trace judges a recorded run, so {flag} cannot go with it.")
    if len(option.fcl_trace) > 1:
        raise FclError("--fcl-trace takes one trace. Run pytest once for each.")
    path = Path(option.fcl_trace[0]).expanduser()
    spec, trace = _read_spec_and_trace(spec_path, path)
    file = TraceFile(path)
    if path.is_file():  # a pipe cannot be read again
        next(file.batches())
    plan = Plan(printable(path.name), slug_of(path.stem, "trace"))
    return Job(spec, [plan], recorded=trace, is_cut_short=(file.schema or trace.schema).cut_short)


def _read_spec_and_trace(spec_path: Path, path: Path) -> tuple[Spec, Trace]:
    """The names come from the architecture if there is one, and else from the trace."""
    spec = None
    with suppress(FclError):  # a mistake that is not for want of names comes back below
        spec = load_spec(spec_path, Schema())
    if spec and spec.architecture:
        return spec, Trace.read(path, spec.schema)
    trace = Trace.read(path)
    return load_spec(spec_path, trace.schema), trace
