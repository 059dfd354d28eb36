"""Runs one spoiled AM until the spec objects to it, or it has had the good AM's runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.errors import SimulatorError, TraceError
from pytest_fcl.report.audit import Caught
from pytest_fcl.spec.specification import Constraint, Target
from pytest_fcl.verifier.audit.spoilers import Spoiler
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.sweep import BlockRequest, Sweep
from pytest_fcl.verifier.tally import Tally

Records = dict[str, list[Record]]
"""By the slug of each initial state, those of its first seeds."""

_FIRST_RUNS = 2
"""Most spoiled AMs are caught in these. Each later batch doubles the runs."""
_LEAST_PAIRS = 10
"""Fewer runs would say little of a difference from the good AM."""


@dataclass
class Trial:
    """It is sent to a worker, and comes back with its results."""

    job: Job
    spoiler: Spoiler
    good_runs: dict[str, int]
    good_steps: dict[str, float]
    """By initial state: the runs that verified the good AM, and their mean length."""
    records: Records = field(default_factory=dict)
    runs: int = 0
    caught: Caught | None = None
    undecided: set[str] = field(default_factory=set)
    """The shares and targets that it met in its runs, but too narrowly to be sure."""

    def spoiled(self, cases: list[Case]) -> list[Case]:
        return [
            replace(case, spoiler=replace(self.spoiler, length=self.good_steps[case.state]))
            for case in cases
        ]

    def judge(self, sweep: Sweep) -> None:
        """The initial states go in order, up to the first that objects."""
        spec = self.job.spec
        is_tested = bool(spec.targets) or not spec.constraints
        for plan in self.job.plans:
            sample = Sample(spec, plan, Tally(spec.advice_slugs))
            slugs = self._objections(sweep, sample)
            if slugs:
                self.catch(plan.name, slugs)
                return
            for slug, coverage in sample.tally.coverage.constraints.items():
                if coverage.is_tested and slug not in spec.advice_slugs:
                    is_tested = True
        if not is_tested:
            self.catch()
            return
        for plan in self.job.plans:
            self._extend(sweep, plan, _LEAST_PAIRS, Tally())

    def catch(
        self, state: str | None = None, constraints: Iterable[str] = (), error: str | None = None
    ) -> None:
        self.records.clear()
        self.caught = Caught(
            description=self.spoiler.description,
            ensemble=self.spoiler.change.ensemble,
            state=state,
            constraints=sorted(constraints),
            error=error,
        )

    def _objections(self, sweep: Sweep, sample: Sample) -> set[str]:
        """The slugs of what it breaks in one initial state."""
        plan, spec = sample.plan, sample.spec
        shares = [one for one in spec.constraints if one.share and not one.is_advice]
        sampled: list[Constraint | Target] = [*shares, *spec.targets]
        for size in _doubling_sizes(sample, max(self.good_runs[plan.slug], len(plan.sample))):
            self._extend(sweep, plan, size, sample.tally)
            slugs = self._broken(sample.tally)
            slugs |= {one.slug for one in sampled if _is_missed_for_good(sample, one)}
            if slugs:
                return slugs
        singles = Tally(spec.advice_slugs)
        self._run(sweep, list(plan.cases), singles)
        missed = [one for one in sampled if sample.decide(one) == "missed"]
        undecided = [one for one in sampled if sample.decide(one) == "open"]
        self.undecided |= {one.slug for one in undecided}
        # To be sure would take up to 2,000 runs, for each spoiled AM that is near a bound.
        missed += [one for one in undecided if not sample.looks_met(one)]
        return self._broken(singles) | {one.slug for one in missed}

    def _broken(self, tally: Tally) -> set[str]:
        violated = tally.failures.keys() - self.job.spec.lenient_slugs
        unreadable = tally.coverage.unreadable.keys() - self.job.spec.advice_slugs
        return violated | unreadable

    def _extend(self, sweep: Sweep, plan: Plan, size: int, tally: Tally) -> None:
        known = self.records.setdefault(plan.slug, [])
        known += self._run(sweep, first_cases(plan, size)[len(known) :], tally)

    def _run(self, sweep: Sweep, cases: list[Case], tally: Tally) -> list[Record]:
        if not cases:
            return []
        block = sweep.block(BlockRequest(self.spoiled(cases)))
        for record in block.records:
            record.run = None
            record.used_chance |= self.spoiler.draws
        tally.add_block(block)
        self.runs += len(block.records)
        return block.records


def run_trial(sweep: Sweep, trial: Trial) -> Trial:
    """A whole trial is one piece of work, so the workers share out the spoiled AMs."""
    try:
        trial.judge(sweep)
    except (SimulatorError, TraceError) as error:
        trial.catch(error=str(error))
    return trial


def first_cases(plan: Plan, size: int) -> list[Case]:
    assert plan.state
    return [case_of(plan.state, plan.sample.start + place) for place in range(size)]


def _doubling_sizes(sample: Sample, most: int) -> Iterator[int]:
    """The sizes that a verification goes through, and more between them to stop early at."""
    size = 0
    for seeds in sample.batches():
        end = min(seeds.stop - sample.plan.sample.start, most)
        while size < end:
            size = min(max(2 * size, _FIRST_RUNS), end)
            yield size
        if size == most:
            return


def _is_missed_for_good(sample: Sample, requirement: Constraint | Target) -> bool:
    if isinstance(requirement, Target):
        measure = sample.tally.metrics.get(requirement.metric)
        if not measure or not measure.runs:
            return False  # A later run may still report the metric.
        # The least value can still fall below a bound, and the greatest rise above one.
        if requirement.statistic == ("max" if requirement.wants_above else "min"):
            return False
    return sample.decide(requirement) == "missed"
