"""Reads pytest's command line into the verifier's job."""

from dataclasses import replace
from pathlib import Path

import pytest

from pytest_fcl import limits
from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.am.file import AmFile
from pytest_fcl.errors import FclError, did_you_mean
from pytest_fcl.figures import seconds
from pytest_fcl.plugin.command_line import spec_option
from pytest_fcl.plugin.nodes import nodes_of
from pytest_fcl.plugin.sharing import AM_KEY
from pytest_fcl.report.output_files import output_path, require_writable
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec, only_spec, shown
from pytest_fcl.verifier.job import Job, plan_states
from pytest_fcl.verifier.run_options import read_run_options


def read_job(config: pytest.Config, node_ids: list[str]) -> Job:
    """`node_ids` are the arguments that name a spec or some of its items."""
    path = _spec_path(config, node_ids)
    if config.option.fcl_trace:
        job = _trace_job(config, path)
    else:
        job = _am_job(config, path)
    for node_id in node_ids:
        _check_node_id(node_id, job)
    return replace(job, draws_timelines=bool(config.getoption("htmlpath", None)))


def _check_node_id(node_id: str, job: Job) -> None:
    path = job.spec.path
    file, colons, rest = node_id.partition("::")
    is_path = not colons or Path(file).name != file
    is_another = is_path and Path(file).is_file() and not path.samefile(file)
    if is_another or Path(file).name not in (path.name, job.node_name):
        raise FclError(f"`{file}` is not the spec {shown(path)}. One run takes one spec.")
    known = [*map(job.node_id, job.plans), *nodes_of(job)]
    if colons and f"{job.node_name}::{rest}" not in known:
        raise FclError(f"There is no item `{node_id}`.{did_you_mean(node_id, known)}")


def _spec_path(config: pytest.Config, node_ids: list[str]) -> Path:
    name = config.option.fcl_spec
    if name is None and node_ids:
        name = node_ids[0].partition("::")[0]
    if name is not None:
        return find_spec(Path(name).expanduser())
    configured = config.getini("fcl_spec")
    if configured:
        return find_spec(configured, config.inipath.parent if config.inipath else None)
    return only_spec()


def _am_job(config: pytest.Config, path: Path) -> Job:
    option = config.option
    if not option.fcl_am and not option.collectonly:
        raise FclError("Name the AM with --am=FILE, or a recorded trace with --fcl-trace=FILE.")
    if option.fcl_excerpt:
        raise FclError("--fcl-excerpt is for a recorded run, and so goes with --fcl-trace.")
    if sum(word.partition("=")[0] == "--am" for word in config.invocation_params.args) > 1:
        raise FclError("--am takes one AM. Run pytest once for each.")
    spec = load_spec(path)
    run_options = read_run_options(
        "--fcl-{}",
        option.fcl_runs,
        option.fcl_seed,
        option.fcl_search,
        cases=tuple(option.fcl_extra_case or ()),
        only=tuple(option.fcl_case or ()),
    )
    plans = plan_states(spec.states, run_options)
    if not option.fcl_am:
        return Job(spec, plans)
    trace_folder = output_path(option.fcl_save_traces)
    if trace_folder:
        require_writable(trace_folder)
    return Job(
        spec,
        plans,
        _read_am(config),
        _settings(config),
        search=run_options.search,
        command=_command(config, path),
        trace_folder=trace_folder,
    )


def _settings(config: pytest.Config) -> Settings:
    option = config.option
    has_report = bool(option.fcl_report or config.getoption("htmlpath", None))
    wants_coverage = has_report and not option.fcl_no_am_coverage
    settings = Settings(
        in_process=option.fcl_in_process,
        measure_arcs=wants_coverage,
        traced_turns=None if wants_coverage else limits.AM_TRACED_TURNS,
        stop_early=option.fcl_stop_early,
    )
    if option.fcl_fallback is not None:
        settings = replace(settings, fallback=AmFile.read(Path(option.fcl_fallback).expanduser()))
    if option.fcl_timeout is None:
        return settings
    return replace(settings, timeout=seconds("--fcl-timeout", option.fcl_timeout))


def _command(config: pytest.Config, spec_path: Path) -> tuple[str, ...]:
    option = config.option
    spec = option.fcl_spec or shown(spec_path)
    command = ["pytest", f"--am={option.fcl_am}", f"{spec_option(config)}={spec}"]
    if option.fcl_fallback is not None:
        command.append(f"--fcl-fallback={option.fcl_fallback}")
    if option.fcl_timeout is not None:
        command.append(f"--fcl-timeout={option.fcl_timeout}")
    command += [flag for flag in ("--fcl-stop-early", "--fcl-in-process") if config.getoption(flag)]
    return tuple(command)


def _read_am(config: pytest.Config) -> AmFile:
    path = Path(config.option.fcl_am).expanduser()
    sent = getattr(config, "workerinput", {}).get(AM_KEY)
    if sent:
        return AmFile(path.name, path=path.resolve(), **sent)
    return AmFile.read(path)


def _trace_job(config: pytest.Config, spec_path: Path) -> Job:
    for flag in (
        "--am",
        "--fcl-fallback",
        "--fcl-case",
        "--fcl-extra-case",
        "--fcl-search",
        "--fcl-save-traces",
    ):
        if config.getoption(flag):
            raise FclError(f"--fcl-trace judges a recorded run, so {flag} cannot go with it.")
    from pytest_fcl.verifier.recorded import recorded_job

    paths = [Path(name).expanduser() for name in config.option.fcl_trace]
    return recorded_job(spec_path, paths, config.option.fcl_excerpt)
