"""The constraint verifier: judges a batch of runs as one trace, and adds the result to a tally."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.run import Fault, Run
from pytest_fcl.errors import TraceError
from pytest_fcl.logic.batch.judge import Judgement, judge
from pytest_fcl.logic.explain.blame import Blame
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.formula import Formula
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.model import Constraint, Spec
from pytest_fcl.verifier.ensemble_use import ensemble_use
from pytest_fcl.verifier.tally import Example, Tally

Illustrate = Callable[[Trace, int, Violation | Fault, Formula | None], Any]
"""Makes an example's picture while its trace is at hand."""

VIOLATED = "constraint"
"""The code of every functional violation."""

_CANDIDATES = 8
"""How many explanations are tried in search of the one that is certain."""


class Verifier:
    def __init__(
        self,
        spec: Spec,
        runs: Sequence[Run],
        tally: Tally,
        illustrate: Illustrate | None,
        recorded: Trace | None = None,
    ) -> None:
        """A `recorded` trace stands for the steps of a single run."""
        self._spec = spec
        self._runs = runs
        self._traced = [run for run in runs if run.steps or recorded]
        self._tally = tally
        self._illustrate = illustrate
        self._recorded = recorded
        self._failed_seeds: set[int] = set()
        self.new_examples: list[tuple[Run, Example]] = []

    @cached_property
    def _trace(self) -> Trace:
        steps = [run.steps for run in self._traced]
        return self._recorded or Trace.from_runs(steps, self._spec.schema)

    def verify(self) -> None:
        self._count_faults()
        if self._traced:
            self._judge_constraints()
            assignments, moves = ensemble_use(self._trace)
            self._tally.assignments += assignments
            self._tally.moves += moves
        unfinished = {run.case.seed for run in self._runs if run.stopped}
        self._tally.passed_runs += len(self._runs) - len(self._failed_seeds | unfinished)

    def _count_faults(self) -> None:
        shortest: dict[tuple[str, str], tuple[Run, Fault]] = {}
        for run in self._runs:
            for slug in {fault.constraint for fault in run.faults}:
                self._count_failed(slug, [run.case.seed])
            for fault in run.faults:
                self._tally.of(fault.constraint).counts[fault.code] += fault.count
                key = fault.constraint, fault.code
                if key not in shortest or _rank(run) < _rank(shortest[key][0]):
                    shortest[key] = run, fault
        for (slug, code), (run, fault) in shortest.items():
            if self._tally.of(slug).lacks(code, _rank(run)):
                self._keep(slug, code, run, fault, None)

    def _judge_constraints(self) -> None:
        trace = self._trace
        for constraint in self._spec.constraints:
            findings = self._tally.of(constraint.slug)
            try:
                judgement = judge(constraint.formula, trace, measure=True)
                self._count_violations(constraint, judgement)
            except TraceError as error:
                where = "" if self._recorded else f"Seed {self._traced[error.run].case.seed}: "
                findings.error = findings.error or f"{where}{error}"
                self._failed_seeds.update(run.case.seed for run in self._traced)
                continue
            exercise = judgement.exercise
            if call := exercise.closest:
                exercise = replace(
                    exercise, closest=replace(call, run=self._traced[call.run].case.seed)
                )
            findings.exercise = findings.exercise.merge(exercise)

    def _count_violations(self, constraint: Constraint, judgement: Judgement) -> None:
        counts: dict[int, int] = {}
        certain: dict[int, list[Violation]] = {}
        for index in np.flatnonzero(judgement.failures).tolist():
            if not self._traced[index].stopped:
                counts[index] = int(judgement.failures[index])
            elif settled := self._certain_violations(constraint, index):
                counts[index], certain[index] = len(settled), settled
        if not counts:
            return
        findings = self._tally.of(constraint.slug)
        findings.counts[VIOLATED] += sum(counts.values())
        self._count_failed(constraint.slug, [self._traced[index].case.seed for index in counts])
        index = min(counts, key=lambda index: _rank(self._traced[index]))
        run = self._traced[index]
        if findings.lacks(VIOLATED, _rank(run)):
            violation = _explain(constraint, judgement, index, _blame(run), certain.get(index))
            self._keep(constraint.slug, VIOLATED, run, violation, constraint.formula)

    def _certain_violations(self, constraint: Constraint, index: int) -> list[Violation]:
        """Those that no continuation of a stopped run could undo."""
        from pytest_fcl.logic.monitor.watch import Watch  # most commands have no stopped run

        watch = Watch([(constraint.sentence, constraint.formula)], self._spec.schema)
        return [found for step in self._traced[index].steps for found in watch.step(step)]

    def _count_failed(self, slug: str, seeds: list[int]) -> None:
        self._tally.of(slug).count_failed(seeds)
        self._failed_seeds.update(seeds)

    def _keep(
        self, slug: str, code: str, run: Run, violation: Violation | Fault, formula: Formula | None
    ) -> None:
        picture = None
        if self._illustrate and violation.steps and (run.steps or self._recorded):
            index = [traced.case.seed for traced in self._traced].index(run.case.seed)
            picture = self._illustrate(self._trace, index, violation, formula)
        example = Example(violation, *_rank(run), run.case.parameters, run.output, picture)
        self._tally.of(slug).examples[code] = example
        self.new_examples.append((run, example))


def verify_recorded(
    spec: Spec, trace: Trace, is_cut_short: bool, illustrate: Illustrate | None
) -> Tally:
    run = Run(
        case=Case(0),
        steps=trace.to_steps() if is_cut_short else [],
        lines=[],
        faults=[],
        stopped="exception" if is_cut_short else None,
        metrics={},
        output="",
        missing_names=[],
        digest="",
        arcs=set(),
    )
    tally = Tally()
    tally.count(run)
    Verifier(spec, [run], tally, illustrate, trace).verify()
    return tally


def _rank(run: Run) -> tuple[int, int]:
    return len(run.steps), run.case.seed


def _blame(run: Run) -> Blame:
    def line_of(component: object, step: int) -> int | None:
        return run.lines[step - 1].get(str(component)) if step <= len(run.lines) else None

    return line_of


def _explain(
    constraint: Constraint,
    judgement: Judgement,
    index: int,
    blame: Blame,
    certain: list[Violation] | None,
) -> Violation:
    """Of a stopped run, the judgement also lists open obligations; but only it can blame lines."""
    if not certain:
        return judgement.violation(index, 0, constraint.sentence, blame)
    first = certain[0]
    for found in judgement.violations(index, constraint.sentence, _CANDIDATES, blame):
        same_demand = (found.component, found.needed) == (first.component, first.needed)
        if same_demand and found.steps[0] == first.steps[0]:
            return found
    return first
