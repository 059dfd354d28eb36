"""Verifies one initial state: its sample, its single cases, the search, and the verdicts."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.errors import FclError
from pytest_fcl.report.failure_text import failure_message
from pytest_fcl.report.model import Counterexample, Error, Item, Search, error_of
from pytest_fcl.spec.specification import InitialState
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.records import FailureKey
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.summary import StateResult, broken_off, summarise
from pytest_fcl.verifier.sweep import ExampleRequest, Sweep
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.verdicts import StateVerdicts
from pytest_fcl.verifier.workers import Workers, sweep_blocks

if TYPE_CHECKING:
    from pytest_fcl.verifier.search.search import Find

ShowProgress: TypeAlias = Callable[[str, int, int], None]
"""Is told what is being done, and how many of how many runs are made."""


def verify_state(
    job: Job, plan: Plan, workers: Workers, show_progress: ShowProgress | None = None
) -> StateResult:
    """A fault that is not the AM's is in the result, and voids the rest of it."""
    try:
        return _Verification(job, plan, workers, show_progress).result()
    except FclError as exception:
        error = error_of(exception)
        return broken_off(
            job, plan, Error(kind=error.kind, message=f"{plan.name}: {error.message}")
        )


class _Verification:
    def __init__(
        self, job: Job, plan: Plan, workers: Workers, show_progress: ShowProgress | None
    ) -> None:
        self._job = job
        self._plan = plan
        self._workers = workers
        self._show_progress = show_progress or (lambda *_: None)
        self._sample = Sample(job.spec, plan, Tally(job.spec.advice_slugs))
        self._whole = Tally(job.spec.advice_slugs)
        self._finds: dict[FailureKey, Find] = {}

    def result(self) -> StateResult:
        job, plan, whole = self._job, self._plan, self._whole
        state = plan.state
        assert state
        for seeds in self._sample.batches():
            cases = (case_of(state, seed) for seed in seeds)
            self._run(cases, len(seeds), [self._sample.tally, whole])
        if not whole.is_halted:
            picked = [case for case in plan.cases if not self._sample.has(case)]
            self._run(picked, len(picked), [whole])
        search = None
        if job.search and plan.sample and not whole.is_halted:
            search = self._search()
        verdicts = StateVerdicts(job, self._sample, whole, self._examples())
        items = verdicts.items()
        for item in items:
            self._show_worst_run(item, state)
        return StateResult(items, summarise(self._sample, whole, search))

    def _show_worst_run(self, item: Item, state: InitialState) -> None:
        """Of a target that is not met."""
        for example in item.violations:
            if example.code == "target" and example.seed is not None:
                (example.table,) = self._workers.map(Sweep.course, [case_of(state, example.seed)])
                item.message = failure_message(item, state.swept)

    def _search(self) -> Search:
        """What it finds joins the runs. The others count towards nothing."""
        from pytest_fcl.verifier.search.search import Searcher  # Most commands make no search.

        if self._sample.is_exact:
            return Search(runs=0, steers_steps=False, found=0)
        job, plan, whole = self._job, self._plan, self._whole

        def show_progress(made: int) -> None:
            self._show_progress(f"{plan.slug}, searching", made, job.search)

        searcher = Searcher(job, plan, whole, self._workers, show_progress)
        search = searcher.search()
        self._finds = searcher.finds
        examples = {key: find.record for key, find in self._finds.items()}
        distinct = {record.case.name: record for record in examples.values()}
        for record in distinct.values():
            whole.add(record)
        whole.examples |= examples
        whole.coverage.unreadable = searcher.trials.unreadable | whole.coverage.unreadable
        return search

    def _run(self, cases: Iterable[Case], size: int, tallies: list[Tally]) -> None:
        planned = max(self._whole.runs + size, len(self._plan.sample))
        is_first = self._whole.runs == 0
        for block in sweep_blocks(self._workers, cases, size, repeats_first=is_first):
            for tally in tallies:
                tally.add_block(block)
            self._show_progress(self._plan.slug, self._whole.runs, planned)

    def _examples(self) -> dict[FailureKey, Counterexample]:
        """Each run that is shown is explained once, for all the failures that it stands for."""
        records = dict(self._whole.examples)
        if self._plan.sample:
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
