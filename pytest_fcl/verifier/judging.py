"""Judges a batch of runs as one trace, and gives each run its record."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import TraceError
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.specification import Constraint, Spec
from pytest_fcl.verifier.ensemble_use import ensemble_use
from pytest_fcl.verifier.records import VIOLATED, Block, FailureKey, Record, SweepCoverage
from pytest_fcl.verifier.search.extremes import extremes

_MOST_MEASURED_ROWS = 500_000
"""A recorded run with more steps and component-steps is judged, but gets no closest call."""


def judge_runs(spec: Spec, runs: Sequence[Run], recorded: Trace | None = None) -> Block:
    """A `recorded` trace stands for the steps of a single run. Each record keeps its run."""
    block = Block([_record_of(run) for run in runs])
    traced = [record for record in block.records if record.length or recorded]
    if not traced:
        return block
    traced_runs = [run for run in runs if run.steps]
    trace = recorded or Trace.from_runs([run.steps for run in traced_runs], spec.schema)
    has_margins = not recorded or trace.length + len(trace.census) <= _MOST_MEASURED_ROWS
    for constraint in spec.constraints:
        try:
            _judge_constraint(constraint, trace, traced, block.coverage, has_margins)
        except TraceError as error:
            where = f"Seed {traced[error.run].case.name}"
            if recorded:
                where = recorded.locate(error.step or 0)
            earlier = _unreadable_in(spec, constraint, traced_runs[: error.run])
            block.coverage.unreadable[constraint.slug] = earlier or f"{where}: {error}"
    block.coverage.assignments, block.coverage.moves = ensemble_use(trace)
    if spec.architecture and runs[0].case.edits is not None:
        for name, values in extremes(spec.architecture, trace):
            for record, value in zip(traced, values.tolist(), strict=True):
                if value < np.inf:  # Else the run has none, and only its batch has the name.
                    record.extremes[name] = value
    return block


def _unreadable_in(spec: Spec, constraint: Constraint, runs: Sequence[Run]) -> str | None:
    """A run before the one that was named may lack another value. The first must be told, or the
    report would depend on how the runs were cut into batches."""
    alone = dataclasses.replace(spec, constraints=(constraint,))
    return judge_runs(alone, runs).coverage.unreadable.get(constraint.slug)


def _record_of(run: Run) -> Record:
    record = Record(
        case=run.case,
        length=len(run.steps),
        stopped=run.stopped,
        metrics=run.metrics,
        digest=run.digest,
        arcs=run.arcs,
        draws=run.draws,
        used_chance=run.used_chance,
        missing_names=run.missing_names,
        decisions=max([len(run.lines), *run.fallback_steps]),
        fallbacks=len(run.fallback_steps),
        run=run,
    )
    for fault in run.faults:
        record.violations[FailureKey(fault.constraint, fault.code)] += fault.count
    return record


def _judge_constraint(
    constraint: Constraint,
    trace: Trace,
    records: list[Record],
    coverage: SweepCoverage,
    has_margins: bool,
) -> None:
    cut_short = [bool(record.stopped) for record in records]
    judgement = judge(constraint.formula, trace, measure=True, cut_short=cut_short)
    for index in np.flatnonzero(judgement.failures).tolist():
        key = FailureKey(constraint.slug, VIOLATED)
        records[index].violations[key] = int(judgement.failures[index])
    if not has_margins:
        coverage.constraints[constraint.slug] = judgement.counted
        return
    for record, margin in zip(records, judgement.margins.tolist(), strict=True):
        record.margins[constraint.slug] = margin
    covered = judgement.coverage
    if covered.closest:
        seed = records[covered.closest.run].case.seed
        covered = replace(covered, closest=replace(covered.closest, run=seed))
    coverage.constraints[constraint.slug] = covered
