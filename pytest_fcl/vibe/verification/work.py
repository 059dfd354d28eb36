"""What the child process does: it verifies an AM, or measures it for `--improve`."""

import os
from contextlib import chdir, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.logic.language.values import spell
from pytest_fcl.report.model import Report
from pytest_fcl.report.progress import Pace
from pytest_fcl.verifier.executors import GrowingWorkers
from pytest_fcl.verifier.job import Job, Plan, make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.verify import Tallies, verify_on
from pytest_fcl.verifier.workers import Recorder
from pytest_fcl.vibe.verification.kept_runs import changed_case, runs_to_keep
from pytest_fcl.vibe.verification.reads import note_reads
from pytest_fcl.vibe.verification.task import Answer, Measurement, Task

_WORST_RUNS = 3


def carry_out(task: Task, reads: Path, progress: int) -> Answer:
    """`progress` is a file descriptor."""
    watch_reads = partial(note_reads, reads)
    pace = Pace()

    def job_of(seeds: RunOptions, measure_arcs: bool) -> Job:
        job = make_job(task.am, task.spec, seeds)
        settings = Settings(timeout=task.timeout, refuses_slow=True, measure_arcs=measure_arcs)
        return replace(job, settings=settings, draws_timelines=True)

    def show_progress(what: str, done: int, planned: int) -> None:
        pace.note(what, done, planned)
        os.write(progress, os.fsencode(f"{pace}\n"))

    def verify(job: Job, is_last: bool, tallies: Tallies | None = None) -> Report:
        """The kept runs are replayed once, as the last step before a pass."""
        with (
            chdir(Path.cwd()),  # The simulator may leave it.
            closing(Recorder(GrowingWorkers(job, task.cores, watch_reads))) as recorder,
        ):
            report = verify_on(job, recorder, show_progress, tallies)
            answer.errors = report.errors
            if report.errors:
                return report
            is_first = not task.kept_runs and not answer.runs_to_keep
            answer.runs_to_keep += runs_to_keep(recorder.records, recorder, is_first)
            if is_last and not report.failures:
                answer.changed_case = changed_case(task.kept_runs, job.spec, recorder)
                if task.to_measure:
                    answer.measurement = _measurement_of(job, recorder)
            return report

    answer = Answer()
    if task.to_measure:
        job = _without_shares_and_targets(job_of(task.to_measure, measure_arcs=False))
        report = verify(job, is_last=True)
        if not answer.measurement:
            answer.reports.append(report)
    for seeds in task.to_verify:
        job = job_of(seeds, measure_arcs=True)
        is_last = seeds is task.to_verify[-1]
        tallies: Tallies = {}
        # The search costs the most, and is wasted on an AM that fails in any initial state.
        report = verify(replace(job, search=0), is_last and not job.search, tallies)
        if report.valid and job.search:
            report = verify(job, is_last, tallies)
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
    samples = {plan.name: recorder.sample(plan) for plan in job.plans}
    runs: list[tuple[float, str, Case]] = []
    for plan in job.plans:
        for record in samples[plan.name]:
            value = record.metrics.get(goal.metric)
            if value is not None:
                words = f"{goal.metric} {value:.4g}, {_name(plan, record.case)}"
                runs.append((value, words, record.case))
    worst = sorted(runs, key=lambda run: run[0], reverse=not goal.maximize)[:_WORST_RUNS]
    courses = recorder.map(Sweep.course, [case for _, _, case in worst[:1]])
    return Measurement(
        metrics={name: [one.metrics for one in records] for name, records in samples.items()},
        worst_runs=[words for _, words, _ in worst],
        worst_course=next(courses, []),
    )


def _name(plan: Plan, case: Case) -> str:
    assert plan.state
    swept = [f"{name} {spell(case.parameters[name])}" for name in plan.state.swept]
    return ", ".join([f'from "{plan.name}"', f"seed {case.seed}", *swept])
