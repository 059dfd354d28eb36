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
        from pytest_fcl.plugin.distribution import Distribution
        from pytest_fcl.plugin.nodes import Collection
        from pytest_fcl.plugin.outputs import Outputs
        from pytest_fcl.plugin.reporter import Reporter
        from pytest_fcl.plugin.request import read_job
        from pytest_fcl.plugin.runner import Runner
        from pytest_fcl.report.model import error_of

        outputs = None if hasattr(config, "workerinput") else Outputs(config)
        try:
            if outputs:
                outputs.prepare()
            job = read_job(config, node_ids)
            runner = Runner(config, job)
        except Exception as exception:
            error = error_of(exception)
            if outputs:
                outputs.abandon(error)
            raise pytest.UsageError(error.message) from None
    plugins: list[object] = [Collection(job, node_ids), runner]
    if outputs:
        plugins += [Reporter(job, outputs, runner.confinement), Distribution(config, job)]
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
    """Spare two costs that are large beside a short verification, unless tests share the process.

    NumPy's BLAS starts threads that spin, and the collector walks all that imports have made, and
    all the steps that runs record.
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
