"""Measures an AM for `--improve`, in the loop's child process."""

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.workers import Workers, sweep_records
from pytest_fcl.vibe.measurement import MeasuredRun, Measurement

_FAILING_CASES = 5


def measure(job: Job, workers: Workers) -> Measurement:
    goal = job.spec.goals[0]
    lenient = job.spec.lenient_slugs
    runs: dict[str, list[MeasuredRun]] = {}
    failing: list[str] = []
    losses: list[tuple[float, Case]] = []
    for plan in job.plans:
        assert plan.state
        runs[plan.name] = []
        for record in sweep_records(workers, [case_of(plan.state, seed) for seed in plan.sample]):
            case, value = record.case, record.metrics.get(goal.metric)
            swept = {name: case.parameters[name] for name in plan.state.swept}
            runs[plan.name].append(MeasuredRun(seed=case.seed, swept=swept, metrics=record.metrics))
            if record.failed - lenient:
                failing.append(f"{plan.slug}:{case.name}")
            if value is not None:
                losses.append((-value if goal.maximize else value, case))
        for record in sweep_records(workers, list(plan.cases)):
            if record.failed - lenient:
                failing.append(f"{plan.slug}:{record.case.name}")
    worst: list[list[str]] = []
    if losses and not failing:
        _, case = max(losses, key=lambda loss: loss[0])
        (worst,) = workers.map(Sweep.course, [case])
    return Measurement(runs=runs, failing_cases=failing[:_FAILING_CASES], worst=worst)
