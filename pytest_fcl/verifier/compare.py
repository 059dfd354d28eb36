"""Verifies several AMs on the same seeds, and sets their results side by side."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from pytest_fcl.figures import count
from pytest_fcl.limits import usable_cores
from pytest_fcl.logic.explain.wording import join_words
from pytest_fcl.report.comparison import Comparison, Contestant, Standing
from pytest_fcl.report.model import Item, Report, Spread
from pytest_fcl.verifier.executors import GrowingWorkers
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.paired import paired_difference, values_of
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.summary import means_of, spreads_of
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.verify import ShowProgress, verify_on
from pytest_fcl.verifier.workers import Recorder

Samples = dict[str, list[Record]]
"""By initial state, for each seed."""

_WORST_FIRST = ("error", "failed", "skipped", "passed")


def compare(jobs: Sequence[Job], show_progress: ShowProgress | None = None) -> Comparison:
    """The jobs differ only in their AMs. Differences are from the first."""
    reports, samples = [], []
    for job in jobs:
        with closing(Recorder(GrowingWorkers(job, usable_cores()))) as recorder:
            reports.append(verify_on(job, recorder, show_progress))
        samples.append({plan.name: _shared_runs(plan, recorder, reports[-1]) for plan in job.plans})
    ams = list(map(_contestant, reports, samples))
    for am, sample in zip(ams[1:], samples[1:], strict=True):
        for metric in dict.fromkeys(name for means in am.metrics.values() for name in means):
            difference = paired_difference(values_of(samples[0], metric), values_of(sample, metric))
            if difference:
                am.differences[metric] = difference
    comparison = Comparison(
        verdict="",
        spec=reports[0].spec,
        ams=ams,
        constraints={item.slug: item.constraint for item in reports[0].items},
        goals=reports[0].goals,
        runs={plan.name: len(plan.sample) for plan in jobs[0].plans},
        errors=sorted({error for report in reports for error in report.errors}),
    )
    comparison.verdict = _verdict(comparison, samples)
    return comparison


def _shared_runs(plan: Plan, recorder: Recorder, report: Report) -> list[Record]:
    """The records of the seeds that every AM runs."""
    records = recorder.sample(plan)[: len(plan.sample)]
    is_finished = plan.name in report.runs
    if is_finished and len(records) == 1 and not records[0].stopped:
        return records * len(plan.sample)  # With no chance in it, one run stands for all.
    return records


def _contestant(report: Report, samples: Samples) -> Contestant:
    assert report.am
    items = defaultdict(list)
    for item in report.items:
        items[item.slug].append(item)
    spreads = {state: _spreads(runs) for state, runs in samples.items()}
    return Contestant(
        name=report.am.name,
        valid=report.valid,
        verdict=report.verdict,
        constraints={slug: _standing(some) for slug, some in items.items()},
        metrics={state: means_of(some) for state, some in spreads.items()},
        spreads=spreads,
    )


def _spreads(records: list[Record]) -> dict[str, Spread | None]:
    tally = Tally()
    for record in records:
        tally.add(record)
    return spreads_of(tally)


def _standing(items: list[Item]) -> Standing:
    return Standing(
        outcome=min((item.outcome for item in items), key=_WORST_FIRST.index),
        runs=sum(item.runs for item in items),
        failed_runs=sum(item.failed_runs for item in items),
    )


def _verdict(comparison: Comparison, samples: list[Samples]) -> str:
    valid = {am.name: one for am, one in zip(comparison.ams, samples, strict=True) if am.valid}
    verdict = f"Valid: {len(valid)} of {count(len(comparison.ams), 'AM')}."
    if len(valid) < 2 or not comparison.goals:
        return verdict
    metric, way = next(iter(comparison.goals.items()))
    values = {name: values_of(sample, metric) for name, sample in valid.items()}

    def beats(name: str, other: str) -> bool:
        difference = paired_difference(values[other], values[name])
        return bool(difference and difference.is_better(way == "maximize"))

    best = [name for name in valid if not any(beats(other, name) for other in valid)]
    if len(best) == 1:
        return f"{verdict} Of those, {best[0]} has the best `{metric}`."
    return f"{verdict} Of those, {join_words(best)} tie for the best `{metric}`, within the noise."
