"""Makes runs in this process, and has them judged in batches of bounded size."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.loop import AdaptationLoop
from pytest_fcl.adaptation.run import Run
from pytest_fcl.adaptation.script import Script, replay_despite_errors, script_of, who_varies
from pytest_fcl.adaptation.simulator_lookup import SimulatorHook, find_simulator
from pytest_fcl.adaptation.steadiness import Steadiness
from pytest_fcl.errors import SimulatorError, TraceError
from pytest_fcl.logic.trace.jsonl import write_trace
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.model import Counterexample
from pytest_fcl.report.progress import Progress
from pytest_fcl.verifier.course import course_of
from pytest_fcl.verifier.examples import explain_run
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.judging import judge_runs
from pytest_fcl.verifier.records import HALTING, Block, FailureKey, Record

_BATCH_ROWS = 30_000
"""Steps and component-steps: enough to hide the cost of a judgement, and a few megabytes."""
_LONGEST_NAME = 100
"""Of a case in a file's name. One that the search could not shrink may have thousands of digits."""


class BlockRequest(NamedTuple):
    cases: Sequence[Case]
    repeats_first: bool = False
    """The first case is run twice, to see that it repeats. The worse of the two runs counts."""
    is_search: bool = False
    """Shares and advice are not judged, no trace is saved, and each failing run is kept."""


class ExampleRequest(NamedTuple):
    run: Run
    keys: list[FailureKey]


class Sweep:
    """Owns the AM's worker, until it is closed."""

    def __init__(
        self, job: Job, hook: SimulatorHook | None = None, progress: Progress | None = None
    ) -> None:
        """A block of a slow AM's runs can take hours, so `progress` is kept up within it."""
        assert job.am
        self._job = job
        self._progress = progress or Progress(shown=False)
        self._binding_spec = dataclasses.replace(job.spec, constraints=job.spec.binding_constraints)
        # Whoever steps through one case would meet each breakpoint again in a repeat.
        self._is_debugged = job.settings.in_process and job.is_selection
        self._resources = ExitStack()
        self.simulator = find_simulator(job.spec, hook)
        settings = job.settings
        if job.search:  # It follows the branches that the AM newly takes.
            settings = dataclasses.replace(settings, measure_arcs=True, measure_conditions=True)
        loop = AdaptationLoop(job.spec, self.simulator, job.am, settings, self._progress.refresh)
        self._loop = self._resources.enter_context(loop)
        self.confinement = loop.confinement
        self._steadiness = Steadiness(job.spec, loop.driver)
        self._resources.callback(self._steadiness.close)

    def close(self) -> None:
        self._resources.close()

    def block(self, request: BlockRequest) -> Block:
        block = Block(confinement=self.confinement)
        spec = self._binding_spec if request.is_search else self._job.spec
        for batch in _batches(self._runs(request, block)):
            # Of a search's runs only the finds count, but the order of a set could hide one.
            if not request.is_search or self._steadiness.is_suspect:
                self._check_steadiness(batch)
            judged = judge_runs(spec, batch, is_search=request.is_search)
            block.records += judged.records
            block.coverage.add(judged.coverage)
            _drop_needless_runs(block.records, keeps_all_failing=request.is_search)
        block.warnings = self._steadiness.warnings
        return block

    def traces(self, cases: Sequence[Case]) -> list[Trace]:
        """Of the runs that reach their end, for formulas that are not the spec's."""
        whole_runs = (run for run in self._loop.runs(cases) if not run.stopped)
        schema = self._job.spec.schema
        return [
            Trace.from_runs([run.steps for run in some], schema) for some in _batches(whole_runs)
        ]

    def examples(self, request: ExampleRequest) -> dict[FailureKey, Counterexample]:
        run, keys = request
        if run.case.edits is not None:  # The search saved none of its runs.
            self._save(run)
        if self._job.search:
            self._check_steadiness([run])
        return explain_run(self._job, run, keys, partial(self._repeat, run))

    def course(self, case: Case) -> list[list[str]]:
        return course_of(self._loop.run(case).steps, self._job.spec)

    def script(self, case: Case) -> Script:
        return script_of(self._loop.run(case), self._loop.driver)

    def departs(self, script: Script) -> bool:
        """Whether the simulator now goes another way."""
        return bool(replay_despite_errors(script, self._loop.driver))

    def _check_steadiness(self, runs: list[Run]) -> None:
        """An audit's spoiled runs are spared, as the AM's own were checked before them."""
        if not self._is_debugged:
            self._steadiness.check([run for run in runs if not run.case.spoiler])

    def _runs(self, request: BlockRequest, block: Block) -> Iterator[Run]:
        done = 0
        try:
            for run in self._each_run(request, block):
                if not request.is_search:
                    self._save(run)
                self._progress.pace.count_run()
                yield run
                done += 1
                if run.stopped in HALTING:
                    return
        except TraceError as error:  # from the monitor, which knows no seed
            raise TraceError(f"Seed {request.cases[done].name}: {error}") from None

    def _each_run(self, request: BlockRequest, block: Block) -> Iterator[Run]:
        cases = request.cases
        if request.repeats_first:
            run = self._loop.run(cases[0])
            again, repeats = self._repeat(run)
            if not repeats:
                block.am_varies = True
                run = max(run, again, key=self._gravity)
            yield run
            cases = cases[1:]
        yield from self._loop.runs(cases)

    def _gravity(self, run: Run) -> tuple[int, int]:
        """How many constraints it breaks: of those that every run must meet, and of all."""
        spec = self._job.spec
        broken = judge_runs(spec, [run]).records[0].failed
        return len(broken - spec.lenient_slugs), len(broken)

    def _repeat(self, run: Run, follow: Collection[int] = ()) -> tuple[Run, bool]:
        """The same case's run again, and whether the AM acted as before."""
        if self._is_debugged or run.stopped in HALTING:
            return run, True
        again = self._loop.run(run.case, follow)
        varying = who_varies(self._loop.driver, run, again)
        if varying == "simulator":
            raise SimulatorError(
                f"The simulator gave two different runs for seed {run.case.name} and the same "
                "assignments. It must draw only from the random generator that it is given, keep "
                "nothing between runs, and depend on neither the time nor the order of a set."
            )
        return again, not varying

    def _save(self, run: Run) -> None:
        if self._job.trace_folder and run.steps:
            name = run.case.name[:_LONGEST_NAME]
            path = self._job.trace_folder / f"{run.case.state}-{name}.jsonl"
            schema = replace(
                self._job.spec.schema, cut_short=bool(run.stopped), metrics=run.metrics
            )
            write_trace(path, run.steps, schema)


def _batches(runs: Iterator[Run]) -> Iterator[list[Run]]:
    batch: list[Run] = []
    rows = 0
    for run in runs:
        batch.append(run)
        rows += 1 + len(run.steps) + run.size
        if rows > _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _drop_needless_runs(records: list[Record], keeps_all_failing: bool) -> None:
    """Runs are large. Of those that fail in the same way, only the best example is needed."""
    told: set[FailureKey] = set()
    for record in sorted(records, key=lambda record: record.rank):
        if told.issuperset(record.violations):
            record.run = None
        if not keeps_all_failing:
            told.update(record.violations)
