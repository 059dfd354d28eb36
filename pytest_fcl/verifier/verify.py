"""The public `verify`."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing

from pytest_fcl.report.model import Report
from pytest_fcl.verifier.job import FileName, Job, make_job
from pytest_fcl.verifier.run_options import read_run_options
from pytest_fcl.verifier.state import ShowProgress, verify_state
from pytest_fcl.verifier.summary import build_report
from pytest_fcl.verifier.workers import LocalWorker, Workers


def verify(
    am: FileName,
    spec: FileName,
    *,
    runs: int | None = None,
    seed: int | None = None,
    cases: Iterable[str] = (),
    search: int = 0,
    fallback: FileName | None = None,
    executor: Executor | None = None,
) -> Report:
    """Verify the AM in a file against a spec, as `pytest --am=... --spec=...` does.

    `runs` and `seed` replace the spec's. `cases` are further runs, each as `STATE:CASE`. `search`
    is the most runs, for each initial state, to spend looking for violations. An `executor` makes
    the runs, and changes nothing in the report. With a `fallback`, the pair is verified, as
    `Manager` would run it.

    Raises FclError for a mistake that is found before any run. Later errors are in the report,
    which is then not valid.
    """
    if isinstance(cases, str):
        cases = [cases]
    options = read_run_options("`{}`", runs, seed, search, tuple(cases))
    return verify_job(make_job(am, spec, options, fallback), executor)


def verify_job(job: Job, executor: Executor | None = None) -> Report:
    workers: Workers
    if executor:
        from pytest_fcl.verifier.executors import ExecutorWorkers  # slow to import

        workers = ExecutorWorkers(job, executor)
    else:
        workers = LocalWorker(job)
    with closing(workers):
        return verify_on(job, workers)


def verify_on(job: Job, workers: Workers, show_progress: ShowProgress | None = None) -> Report:
    results = [verify_state(job, plan, workers, show_progress) for plan in job.plans]
    items = [item for result in results for item in result.items]
    summaries = [result.summary for result in results if result.summary]
    errors = [error for result in results for error in result.errors]
    return build_report(job, items, summaries, errors)
