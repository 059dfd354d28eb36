"""Sets a pytest session up to verify."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import pytest

from pytest_fcl.collector import collect_rarely
from pytest_fcl.plugin.command_line import SPEC_SUFFIX


def start(config: pytest.Config) -> None:
    node_ids = _take_node_ids(config)
    with _lean_start(alone=not config.args):
        from pytest_fcl.plugin.job_reader import read_job
        from pytest_fcl.plugin.nodes import Collection
        from pytest_fcl.plugin.reporter import Reporter
        from pytest_fcl.plugin.runner import Runner
        from pytest_fcl.plugin.sharing import Distribution
        from pytest_fcl.report.model import error_of
        from pytest_fcl.report.output_files import OutputFiles, output_files

        option = config.option
        is_xdist_worker = hasattr(config, "workerinput")
        files = OutputFiles("verify")
        try:
            if not is_xdist_worker:
                page = config.getoption("htmlpath", None)
                inputs = filter(None, [option.fcl_am, *(option.fcl_trace or ())])
                files = output_files("verify", option.fcl_report, page, inputs)
                files.begin()
            job = read_job(config, node_ids)
            runner = Runner(config, job)
        except Exception as exception:
            error = error_of(exception)
            files.abandon(error)
            raise pytest.UsageError(error.message) from None
    plugins: list[object] = [Collection(job, node_ids), runner]
    if not is_xdist_worker:
        plugins += [Reporter(job, files, runner.confinement), Distribution(config, job)]
    for plugin in plugins:
        config.pluginmanager.register(plugin)


def _take_node_ids(config: pytest.Config) -> list[str]:
    """Leave pytest only the paths of the user's own tests, and return the ids of our nodes."""
    given = config.args if config.args_source == pytest.Config.ArgsSource.ARGS else []
    ours = [arg for arg in given if arg.partition("::")[0].endswith(SPEC_SUFFIX)]
    config.args = [arg for arg in given if arg not in ours]
    config.args_source = pytest.Config.ArgsSource.ARGS
    return ours


@contextmanager
def _lean_start(*, alone: bool) -> Iterator[None]:
    """Start NumPy without its idle threads, and keep the garbage collector off the imports.

    Both cost much beside a short verification. A user's own tests get the process unchanged.
    """
    if not alone or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        if "OPENBLAS_NUM_THREADS" not in os.environ:
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
            import_module("numpy")
            del os.environ["OPENBLAS_NUM_THREADS"]
        yield
    finally:
        gc.freeze()
        collect_rarely()
        gc.enable()
