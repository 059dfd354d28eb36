"""Judges a batch of runs as one trace, and gives each run its record."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import TraceError
from pytest_fcl.logic.batch.coverage import Coverage
from pytest_fcl.logic.batch.judge import Judgement, judge
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.specification import Constraint, Spec
from pytest_fcl.verifier.records import VIOLATED, Block, FailureKey, Record
from pytest_fcl.verifier.search.extremes import extremes

_MOST_MEASURED_ROWS = 500_000
"""A recorded run with more steps and component-steps is judged, but gets no closest call."""


def judge_runs(
    spec: Spec,
    runs: Sequence[Run],
    recorded: Trace | None = None,
    *,
    is_search: bool = False,
    violated: dict[str, Judgement] | None = None,
) -> Block:
    """A `recorded` trace stands for the steps of a single run. Each record keeps its run.

    A search reads the runs' margins and extremes, and no coverage. `violated` gets the judgements
    of the constraints that failed, by slug, so that to explain them needs no second one.
    """
    block = Block([_record_of(run) for run in runs])
    traced = [record for record in block.records if record.length or recorded]
    if not traced:
        return block
    traced_runs = [run for run in runs if run.steps]
    trace = recorded or Trace.from_runs([run.steps for run in traced_runs], spec.schema)
    has_margins = not recorded or trace.length + len(trace.census) <= _MOST_MEASURED_ROWS
    cut_short = [bool(record.stopped) for record in traced]
    for constraint in spec.constraints:
        slug = constraint.slug
        try:
            judgement = judge(constraint.formula, trace, not is_search, cut_short)
            _note_violations(judgement, slug, traced)
            if violated is not None and not judgement.holds:
                violated[slug] = judgement
            if has_margins:
                for record, margin in zip(traced, judgement.margins.tolist(), strict=True):
                    record.margins[slug] = margin
            if not is_search:
                block.coverage.constraints[slug] = _coverage(judgement, traced, has_margins)
        except TraceError as error:
            where = f"Seed {traced[error.run].case.name}"
            if recorded:
                where = recorded.locate(error.step or 0)
            earlier = _unreadable_in(spec, constraint, traced_runs[: error.run])
            block.coverage.unreadable[slug] = earlier or f"{where}: {error}"
    if is_search:
        _note_extremes(spec, trace, traced)
    else:
        block.coverage.assignments, block.coverage.moves = _ensemble_use(trace)
    return block


def _unreadable_in(spec: Spec, constraint: Constraint, runs: Sequence[Run]) -> str | None:
    """The error of the first of these runs on which the constraint cannot be judged.

    An error need not name the first such run of its batch, and the report must not depend on how
    the runs were cut into batches.
    """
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


def _note_violations(judgement: Judgement, slug: str, records: list[Record]) -> None:
    for index in np.flatnonzero(judgement.failures).tolist():
        records[index].violations[FailureKey(slug, VIOLATED)] = int(judgement.failures[index])


def _note_extremes(spec: Spec, trace: Trace, records: list[Record]) -> None:
    assert spec.architecture
    for name, values in extremes(spec.architecture, trace):
        for record, value in zip(records, values.tolist(), strict=True):
            if value < np.inf:  # Otherwise only other runs of the batch have such a value.
                record.extremes[name] = value


def _coverage(judgement: Judgement, records: list[Record], has_margins: bool) -> Coverage:
    """Its closest call names the run by its seed."""
    if not has_margins:
        return judgement.counted
    coverage = judgement.coverage
    if not coverage.closest:
        return coverage
    seed = records[coverage.closest.run].case.seed
    return replace(coverage, closest=replace(coverage.closest, run=seed))


def _ensemble_use(trace: Trace) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    """The assignments to each ensemble, and the moves from one to another."""
    members = {name: roster.mask for name, roster in trace.ensembles.items()}
    lives_on = trace.census.lives[:-1] == trace.census.lives[1:]
    moves: Counter[tuple[str, str]] = Counter()
    for source, was in members.items():
        left = np.flatnonzero(was[:-1] & ~was[1:] & lives_on)
        for target, now in members.items():
            moves[source, target] = int(np.count_nonzero(now[left + 1] & ~now[left]))
    return +Counter({name: int(mask.sum()) for name, mask in members.items()}), +moves
