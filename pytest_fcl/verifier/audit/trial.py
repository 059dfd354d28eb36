"""The runs of one AM, good or spoiled. Each is made only when a verdict needs it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.specification import Constraint, Target
from pytest_fcl.verifier.audit.spoilers import Spoiler
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.paired import Values
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.workers import Workers, sweep_blocks

_FIRST_RUNS = 3
"""Most spoiled AMs are caught in these. Each later batch is four times all before it."""
_LEAST_PAIRS = 10
_LEAST_PATIENCE = 500
_TRACED_RUNS = 100


class Catch(NamedTuple):
    state: str | None
    slugs: set[str]
    is_undecided: bool = False
    """Those shares or targets were still open when the runs ended."""


class Trial:
    def __init__(
        self,
        job: Job,
        workers: Workers,
        spoilers: dict[str, Spoiler] | None = None,
        records: dict[str, list[Record]] | None = None,
    ) -> None:
        """`spoilers`, and the `records` that are known already, go by the initial state's slug."""
        self._job, self._workers, self._spoilers = job, workers, spoilers or {}
        self._records = records or {plan.slug: [] for plan in job.plans}
        self._advice = job.spec.advice_slugs
        self.verified_sizes = self.sizes
        self.runs = 0

    @property
    def sizes(self) -> list[int]:
        """For each initial state, the seeds that have been run."""
        return [len(records) for records in self._records.values()]

    def spoiled(self, spoiler: Spoiler) -> "Trial":
        # A record's length counts the final state, which not every simulator gives.
        lengths = {
            slug: fmean(record.length for record in records) - 0.5
            for slug, records in self._records.items()
        }
        spoilers = {slug: replace(spoiler, length=length) for slug, length in lengths.items()}
        return Trial(self._job, self._workers, spoilers)

    def judge(self, good: "Trial") -> Catch | None:
        """None if the AM is valid. The initial states go in order, up to the first that objects.

        An open share or target gets about twice the runs that the good AM took.
        """
        is_tested = not self._job.spec.constraints
        for plan, size in zip(self._job.plans, good.verified_sizes, strict=True):
            sample = Sample(self._job.spec, plan, Tally(self._advice))
            if catch := self._objection(sample, max(2 * size, _LEAST_PATIENCE)):
                return catch
            coverages = sample.tally.coverage.constraints
            is_tested |= any(coverages[slug].is_tested for slug in coverages.keys() - self._advice)
        if is_tested or self._job.spec.targets:
            return None
        return Catch(state=None, slugs=set())  # it put no constraint to the test

    def traces(self, places: list[range], singles: bool = False) -> list[Trace]:
        """Of the seeds at these places of each initial state, and maybe of the spec's own cases."""
        cases: list[Case] = []
        for plan, some in zip(self._job.plans, places, strict=True):
            cases += self._cases(plan, some)
            if singles:
                cases += self._spoiled(plan.cases)
        self.runs += len(cases)
        blocks = (
            cases[start : start + _TRACED_RUNS] for start in range(0, len(cases), _TRACED_RUNS)
        )
        return [trace for some in self._workers.map(Sweep.traces, blocks) for trace in some]

    def _first_records(self, plan: Plan, size: int) -> list[Record]:
        """Of the first seeds."""
        known = self._records[plan.slug]
        known += self._run(self._cases(plan, range(len(known), size)), Tally())
        return known[:size]

    def acts_like(self, good: "Trial") -> bool:
        """Afterwards both have run the same seeds, and enough of them for an interval."""
        is_alike = True
        for plan, size in zip(self._job.plans, self.sizes, strict=True):
            size = max(size, _LEAST_PAIRS)
            ours, theirs = self._first_records(plan, size), good._first_records(plan, size)
            pairs = zip(ours, theirs, strict=False)
            is_alike &= all(one.digest == other.digest for one, other in pairs)
        return is_alike

    def values(self, metric: str) -> Values:
        records = self._records.items()
        return {slug: [one.metrics.get(metric) for one in some] for slug, some in records}

    def meets(self, target: Target) -> bool:
        """Whether a verification would show it, in every initial state."""
        spec = replace(self._job.spec, constraints=(), targets=(target,))
        for plan in self._job.plans:
            sample = Sample(spec, plan, Tally())
            for seeds in sample.batches():
                size = seeds.stop - plan.sample.start
                for record in self._first_records(plan, size)[sample.tally.runs :]:
                    sample.tally.add(record)
            if sample.decide(target) != "met":
                return False
        return True

    def _objection(self, sample: Sample, patience: int) -> Catch | None:
        plan, tally, spec = sample.plan, sample.tally, self._job.spec
        shares = [one for one in spec.constraints if one.share and not one.is_advice]
        sampled: list[Constraint | Target] = [*shares, *spec.targets]
        for places in _growing(sample):
            self._records[plan.slug] += self._run(self._cases(plan, places), tally)
            missed = {one.slug for one in sampled if _is_missed(sample, one)}
            if slugs := missed | self._broken(tally):
                return Catch(plan.name, slugs)
            if tally.runs >= patience:
                break
        singles = Tally(self._advice)
        self._run(self._spoiled(plan.cases), singles)
        decisions = {one.slug: sample.decide(one) for one in sampled}
        missed = {slug for slug, decision in decisions.items() if decision == "missed"}
        if slugs := missed | self._broken(singles):
            return Catch(plan.name, slugs)
        if slugs := {slug for slug, decision in decisions.items() if decision == "open"}:
            return Catch(plan.name, slugs, is_undecided=True)
        return None

    def _cases(self, plan: Plan, places: range) -> list[Case]:
        """By their places in the initial state's sequence of seeds."""
        assert plan.state
        return self._spoiled([case_of(plan.state, plan.sample.start + place) for place in places])

    def _spoiled(self, cases: Iterable[Case]) -> list[Case]:
        return [replace(case, spoiler=self._spoilers.get(case.state)) for case in cases]

    def _broken(self, tally: Tally) -> set[str]:
        lenient = self._job.spec.lenient_slugs
        return (tally.failures.keys() - lenient) | (tally.coverage.unreadable.keys() - self._advice)

    def _run(self, cases: list[Case], tally: Tally) -> list[Record]:
        records = []
        draws = any(spoiler.draws for spoiler in self._spoilers.values())
        for block in sweep_blocks(self._workers, cases, len(cases)):
            for record in block.records:
                record.run = None
                record.used_chance |= draws
            tally.add_block(block)
            records += block.records
        self.runs += len(records)
        return records


def _growing(sample: Sample) -> Iterator[range]:
    """The sample's batches as places, cut so that little is run after a violation."""
    for seeds in sample.batches():
        done, end = sample.tally.runs, seeds.stop - sample.plan.sample.start
        while done < end:
            places = range(done, min(max(5 * done, _FIRST_RUNS), end))
            yield places
            done = places.stop


def _is_missed(sample: Sample, requirement: Constraint | Target) -> bool:
    """Before the sample is whole. A metric that no run has given yet may still come."""
    if isinstance(requirement, Target):
        measure = sample.tally.metrics.get(requirement.metric)
        if not measure or not measure.runs:
            return False
        # The least value so far can still fall below a bound, and the greatest rise above one.
        if (requirement.statistic, requirement.operator[0]) in (("min", "<"), ("max", ">")):
            return False
    return sample.decide(requirement) == "missed"
