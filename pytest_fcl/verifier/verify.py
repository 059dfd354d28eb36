"""The public `verify`."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing

from pytest_fcl.report.model import Report
from pytest_fcl.verifier.job import FileName, Job, make_job
from pytest_fcl.verifier.state import ShowProgress, verify_state
from pytest_fcl.verifier.summary import build_report
from pytest_fcl.verifier.workers import Workers, open_workers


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
    job = make_job(am, spec, runs=runs, seed=seed, cases=cases, search=search, fallback=fallback)
    return verify_job(job, executor)


def verify_job(
    job: Job, executor: Executor | None = None, show_progress: ShowProgress | None = None
) -> Report:
    with closing(open_workers(job, executor)) as workers:
        return verify_on(job, workers, show_progress)


def verify_on(job: Job, workers: Workers, show_progress: ShowProgress | None = None) -> Report:
    results = [verify_state(job, plan, workers, show_progress) for plan in job.plans]
    items = [item for result in results for item in result.items]
    summaries = [result.summary for result in results if result.summary]
    errors = [error for result in results for error in result.errors]
    return build_report(job, items, summaries, errors)
