"""Measures an AM for `--improve`, in the loop's child process."""

from dataclasses import replace

from pytest_fcl.adaptation.case import Case
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.workers import Recorder
from pytest_fcl.vibe.measurement import MeasuredRun, Measurement


def without_shares_and_targets(job: Job) -> Job:
    """They would add runs until they are decided, and an AM that is measured has met them."""
    binding = tuple(one for one in job.spec.constraints if one.binds_every_run)
    return replace(job, spec=replace(job.spec, constraints=binding, targets=()))


def measurement_of(job: Job, recorder: Recorder) -> Measurement:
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
