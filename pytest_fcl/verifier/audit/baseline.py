"""The good AM's runs, which the spoiled AMs are compared with. More are made as needed."""

from dataclasses import replace
from statistics import fmean

from pytest_fcl.adaptation.case import Case
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.specification import Target
from pytest_fcl.verifier.audit.spoilers import Spoiler
from pytest_fcl.verifier.audit.trial import Records, Trial, first_cases
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.workers import Workers, sweep_blocks

_TRACED_AT_ONCE = 100


class Baseline:
    def __init__(self, job: Job, workers: Workers, records: Records) -> None:
        """`records` are those of its verification."""
        self._job, self._workers = job, workers
        self.records = records
        self.verified_runs = {slug: len(some) for slug, some in records.items()}
        # A record's length counts the final state, which not every simulator gives.
        self._steps = {
            slug: fmean(one.length for one in some) - 0.5 for slug, some in records.items()
        }
        reported = [name for some in records.values() for one in some for name in one.metrics]
        self.metrics = list(dict.fromkeys([*(goal.metric for goal in job.spec.goals), *reported]))
        self.runs = 0
        """Those made since."""

    def trial_of(self, spoiler: Spoiler) -> Trial:
        return Trial(self._job, spoiler, self.verified_runs, self._steps)

    def acts_like(self, trial: Trial) -> bool:
        """Afterwards it has run all the trial's seeds."""
        pairs: list[tuple[Record, Record]] = []
        for plan in self._job.plans:
            spoiled = trial.records[plan.slug]
            pairs += zip(self._first_records(plan, len(spoiled)), spoiled, strict=False)
        return all(good.digest == spoiled.digest for good, spoiled in pairs)

    def meets(self, target: Target, most_runs: dict[str, int]) -> bool:
        """Whether a verification would show it within so many runs of each initial state."""
        spec = replace(self._job.spec, constraints=(), targets=(target,))
        for plan in self._job.plans:
            sample = Sample(spec, plan, Tally())
            for seeds in sample.batches():
                size = seeds.stop - plan.sample.start
                if size > most_runs[plan.slug]:
                    break
                for record in self._first_records(plan, size)[sample.tally.runs :]:
                    sample.tally.add(record)
            if sample.decide(target) != "met":
                return False
        return True

    def traces(self, cases: list[Case]) -> list[Trace]:
        """The cases may be spoiled ones."""
        self.runs += len(cases)
        starts = range(0, len(cases), _TRACED_AT_ONCE)
        blocks = (cases[start : start + _TRACED_AT_ONCE] for start in starts)
        return [trace for some in self._workers.map(Sweep.traces, blocks) for trace in some]

    def _first_records(self, plan: Plan, size: int) -> list[Record]:
        known = self.records[plan.slug]
        if len(known) < size:
            cases = first_cases(plan, size)[len(known) :]
            self.runs += len(cases)
            for block in sweep_blocks(self._workers, cases, len(cases)):
                known += [replace(record, run=None) for record in block.records]
        return known[:size]
