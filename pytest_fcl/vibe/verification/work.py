"""What the child process does: it verifies an AM, or measures it for `--improve`."""

import os
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.report.model import Report
from pytest_fcl.verifier.executors import GrowingWorkers
from pytest_fcl.verifier.job import Job, make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.verify import verify_on
from pytest_fcl.verifier.workers import Recorder
from pytest_fcl.vibe.verification.kept_runs import changed_case, runs_to_keep
from pytest_fcl.vibe.verification.reads import note_reads
from pytest_fcl.vibe.verification.task import Answer, MeasuredRun, Measurement, Task


def carry_out(task: Task, reads: Path, progress: int) -> Answer:
    """`progress` is a file descriptor."""
    watch_reads = partial(note_reads, reads)
    working_folder = Path.cwd()

    def job_of(seeds: RunOptions, measure_arcs: bool) -> Job:
        os.chdir(working_folder)  # The simulator may have left it.
        job = make_job(task.am, task.spec, seeds)
        settings = Settings(timeout=task.timeout, measure_arcs=measure_arcs)
        return replace(job, settings=settings, draws_timelines=True)

    def show_progress(what: str, done: int, planned: int) -> None:
        os.write(progress, os.fsencode(f"{what}, {done:,} of {planned:,} runs\n"))

    def verify(job: Job) -> Report:
        with closing(Recorder(GrowingWorkers(job, task.cores, watch_reads))) as recorder:
            report = verify_on(job, recorder, show_progress)
            answer.errors = report.errors
            if report.errors:
                return report
            is_first = not task.kept_runs and not answer.runs_to_keep
            answer.runs_to_keep += runs_to_keep(recorder.records, recorder, is_first)
            if report.failures:
                return report
            answer.changed_case = answer.changed_case or changed_case(
                task.kept_runs, job.spec, recorder
            )
            if task.to_measure:
                answer.measurement = _measurement_of(job, recorder)
            return report

    answer = Answer()
    if task.to_measure:
        report = verify(_without_shares_and_targets(job_of(task.to_measure, measure_arcs=False)))
        if not answer.measurement:
            answer.reports.append(report)
    for seeds in task.to_verify:
        # The search costs the most, and is wasted on an AM that fails in any initial state.
        report = verify(job_of(structs.replace(seeds, search=0), measure_arcs=True))
        if report.valid and seeds.search:
            report = verify(job_of(seeds, measure_arcs=True))
        answer.reports.append(report)
        if not report.valid:
            break
    return answer


def _without_shares_and_targets(job: Job) -> Job:
    """They would add runs until they are decided, and an AM that is measured has met them."""
    return replace(
        job, spec=replace(job.spec, constraints=job.spec.binding_constraints, targets=())
    )


def _measurement_of(job: Job, recorder: Recorder) -> Measurement:
    """From the runs of a verification that has ended."""
    goal = job.spec.goals[0]
    runs: dict[str, list[MeasuredRun]] = {}
    losses: list[tuple[float, Case]] = []
    for plan in job.plans:
        assert plan.state
        runs[plan.name] = []
        for record in recorder.sample(plan):
            case, value = record.case, record.metrics.get(goal.metric)
            swept = {name: case.parameters[name] for name in plan.state.swept}
            runs[plan.name].append(MeasuredRun(seed=case.seed, swept=swept, metrics=record.metrics))
            if value is not None:
                losses.append((-value if goal.maximize else value, case))
    worst: list[list[str]] = []
    if losses:
        _, case = max(losses, key=lambda loss: loss[0])
        (worst,) = recorder.map(Sweep.course, [case])
    return Measurement(runs=runs, worst=worst)
