"""One verification. Each initial state gets its sample, its single cases, a search and verdicts."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import closing
from typing import TYPE_CHECKING, TypeAlias

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.errors import FclError
from pytest_fcl.report.failure_text import failure_message
from pytest_fcl.report.model import Counterexample, Error, Item, Report, Search, error_of
from pytest_fcl.spec.specification import InitialState
from pytest_fcl.verifier.job import FileName, Job, Plan, make_job
from pytest_fcl.verifier.records import FailureKey
from pytest_fcl.verifier.run_options import read_run_options
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.summary import StateResult, broken_off, build_report, summarise
from pytest_fcl.verifier.sweep import ExampleRequest, Sweep
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.verdicts import StateVerdicts
from pytest_fcl.verifier.workers import LocalWorker, Workers, sweep_blocks

if TYPE_CHECKING:
    from pytest_fcl.verifier.search.search import Find

ShowProgress: TypeAlias = Callable[[str, int, int], None]
"""Is told what is being done, and how many of how many runs are made."""
Tallies: TypeAlias = dict[str, tuple[Tally, Tally]]
"""By the slug of each initial state: that of its sample, and that of all its runs."""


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


def verify_on(
    job: Job,
    workers: Workers,
    show_progress: ShowProgress | None = None,
    tallies: Tallies | None = None,
) -> Report:
    """It fills `tallies`. Given them again, as to add a search, it repeats none of their runs."""
    results = [verify_state(job, plan, workers, show_progress, tallies) for plan in job.plans]
    items = [item for result in results for item in result.items]
    summaries = [result.summary for result in results if result.summary]
    errors = [error for result in results for error in result.errors]
    return build_report(job, items, summaries, errors)


def verify_state(
    job: Job,
    plan: Plan,
    workers: Workers,
    show_progress: ShowProgress | None = None,
    tallies: Tallies | None = None,
) -> StateResult:
    """An error that is not the AM's is not raised. The result has it, and no verdicts."""
    sampled, whole = Tally(job.spec.advice_slugs), Tally(job.spec.advice_slugs)
    if tallies is not None:
        sampled, whole = tallies.setdefault(plan.slug, (sampled, whole))
    sample = Sample(job.spec, plan, sampled)
    try:
        return _Verification(job, sample, whole, workers, show_progress).result()
    except FclError as exception:
        error = error_of(exception)
        message = f"{plan.name}: {error.message}"
        return broken_off(job, plan, Error(kind=error.kind, message=message))


class _Verification:
    def __init__(
        self,
        job: Job,
        sample: Sample,
        whole: Tally,
        workers: Workers,
        show_progress: ShowProgress | None,
    ) -> None:
        self._job = job
        self._plan = sample.plan
        self._workers = workers
        self._show_progress = show_progress or (lambda *_: None)
        self._sample = sample
        self._whole = whole
        """The sample, the single cases and what the search found."""
        self._finds: dict[FailureKey, Find] = {}

    def result(self) -> StateResult:
        job, plan, whole = self._job, self._plan, self._whole
        state = plan.state
        assert state
        if not whole.runs:
            self._run_planned(state)
        search = None
        if job.search and plan.sample and not whole.is_halted:
            search = self._search()
        verdicts = StateVerdicts(job, self._sample, whole, self._examples())
        items = verdicts.items()
        for item in items:
            self._show_worst_run(item, state)
        return StateResult(items, summarise(self._sample, whole, search))

    def _run_planned(self, state: InitialState) -> None:
        for seeds in self._sample.batches():
            cases = (case_of(state, seed) for seed in seeds)
            self._run(cases, len(seeds), [self._sample.tally, self._whole])
        if not self._whole.is_halted:
            picked = [case for case in self._plan.cases if not self._sample.has(case)]
            self._run(picked, len(picked), [self._whole])

    def _show_worst_run(self, item: Item, state: InitialState) -> None:
        """Add the course of the worst run to the failure of a target."""
        for example in item.violations:
            if example.code == "target" and example.seed is not None:
                (example.table,) = self._workers.map(Sweep.course, [case_of(state, example.seed)])
                item.message = failure_message(item, state.swept)

    def _search(self) -> Search:
        """The failing runs that it finds join the tally. Its other runs count towards nothing."""
        from pytest_fcl.verifier.search.search import Searcher  # Most commands make no search.

        if self._sample.is_exact:
            return Search(runs=0, steers_steps=False, found=0)
        job, plan, whole = self._job, self._plan, self._whole

        def show_progress(made: int) -> None:
            self._show_progress(f"{plan.slug}, searching", made, job.search)

        show_progress(0)
        searcher = Searcher(job, plan, whole, self._workers, show_progress)
        search = searcher.search()
        self._finds = searcher.finds
        examples = {key: find.record for key, find in self._finds.items()}
        distinct = {record.case.name: record for record in examples.values()}
        for record in distinct.values():
            whole.add(record)
        whole.examples |= examples
        whole.coverage.unreadable = searcher.budget.unreadable | whole.coverage.unreadable
        return search

    def _run(self, cases: Iterable[Case], size: int, tallies: list[Tally]) -> None:
        planned = max(self._whole.runs + size, len(self._plan.sample))
        is_first = self._whole.runs == 0
        self._show_progress(self._plan.slug, self._whole.runs, planned)
        for block in sweep_blocks(self._workers, cases, size, repeats_first=is_first):
            for tally in tallies:
                tally.add_block(block)
            self._show_progress(self._plan.slug, self._whole.runs, planned)

    def _examples(self) -> dict[FailureKey, Counterexample]:
        """Each run that is shown is explained once, for all the failures that it stands for."""
        records = dict(self._whole.examples)
        if self._plan.sample:  # The example for a share must be one of the runs that it counts.
            shares = {one.slug for one in self._job.spec.constraints if one.share}
            records = {key: record for key, record in records.items() if key.slug not in shares}
            sampled = self._sample.tally.examples
            records |= {key: record for key, record in sampled.items() if key.slug in shares}
        requests: dict[str, ExampleRequest] = {}
        for key, record in sorted(records.items()):
            assert record.run
            requests.setdefault(record.case.name, ExampleRequest(record.run, [])).keys.append(key)
        examples: dict[FailureKey, Counterexample] = {}
        for explained in self._workers.map(Sweep.examples, requests.values()):
            examples |= explained
        for key, find in self._finds.items():
            examples[key].searched_runs = find.after_runs
            examples[key].rarity = find.rate
        return examples
