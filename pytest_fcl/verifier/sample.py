"""How many seeds an initial state gets, and what they decide of its shares and targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pytest_fcl import limits
from pytest_fcl.adaptation.case import Case
from pytest_fcl.spec.specification import Constraint, Spec, Target
from pytest_fcl.verifier.evidence import mean_is_beyond, share_is_above, share_is_below
from pytest_fcl.verifier.job import Plan
from pytest_fcl.verifier.tally import Tally

Decision = Literal["met", "missed", "open"]

_LEAST_GROWTH = 50


@dataclass(frozen=True)
class Sample:
    """The runs of consecutive seeds. No run that was picked or searched for is among them."""

    spec: Spec
    plan: Plan
    tally: Tally

    @property
    def is_exact(self) -> bool:
        """Nothing drew on chance, so every seed gives this run."""
        is_swept = self.plan.state and self.plan.state.swept
        may_vary = self.tally.used_chance or self.tally.am_varies or is_swept
        return self.tally.runs > 0 and not may_vary

    def has(self, case: Case) -> bool:
        return case.edits is None and 0 <= case.seed - self.plan.sample.start < self.tally.runs

    def batches(self) -> Iterator[range]:
        """The seeds to run next. The caller adds each batch to the tally before it asks again."""
        least = self.plan.sample
        if not least:
            return
        if self.plan.has_default_size:
            yield least[:1]
            if self.is_exact or self.tally.is_halted:
                return
        yield least[self.tally.runs :]
        while not self.tally.stops:
            done, cap = self.tally.runs, self._cap()
            if done >= cap:
                return
            size = min(done + max(done // 2, _LEAST_GROWTH), cap)
            yield range(least.start + done, least.start + size)

    def decide(self, requirement: Constraint | Target) -> Decision:
        if isinstance(requirement, Target):
            return self._decide_target(requirement)
        assert requirement.share
        # Recorded runs are all that there is, and need no statistics.
        if self.plan.files or self.is_exact:
            return "met" if self.looks_met(requirement) else "missed"
        held, runs = self._held(requirement), self.tally.runs
        if share_is_below(held, runs, requirement.share):
            return "missed"
        if share_is_above(held, runs, requirement.share):
            return "met"
        return "open"

    def looks_met(self, requirement: Constraint | Target) -> bool:
        """By the share or the statistic of these very runs, which others might not bear out."""
        if isinstance(requirement, Target):
            measure = self.tally.metrics[requirement.metric]
            return requirement.is_met_by(measure.statistic(requirement.statistic))
        assert requirement.share
        return self._held(requirement) / self.tally.runs >= requirement.share

    def _held(self, constraint: Constraint) -> int:
        """A run that was stopped counts as held, so a miss is certain."""
        return self.tally.runs - self.tally.failures_of(constraint.slug).runs

    def _decide_target(self, target: Target) -> Decision:
        measure = self.tally.metrics.get(target.metric)
        if not measure or not measure.runs:
            return "missed"
        if target.statistic != "mean" or self.is_exact:
            return "met" if self.looks_met(target) else "missed"
        if mean_is_beyond(measure, target.bound, above=target.wants_above):
            return "met"
        if mean_is_beyond(measure, target.bound, above=not target.wants_above):
            return "missed"
        return "open"

    def _cap(self) -> int:
        """The most runs that an open share or target may ask for. 0 if none is open."""
        caps = [limits.SAMPLE_RUNS for one in self.spec.targets if self.decide(one) == "open"]
        for constraint in self.spec.constraints:
            is_judged = constraint.slug not in self.tally.coverage.unreadable
            decides = is_judged and not constraint.is_advice
            if constraint.share and decides and self.decide(constraint) == "open":
                caps.append(_cap_of_share(constraint.share))
        return max(caps, default=0)


def _cap_of_share(share: float) -> int:
    """A share near 100% needs about 5 / (1 - share) runs, even if none of them fails."""
    needed = math.ceil(round(10 / (1 - share), 6))
    return min(max(limits.SAMPLE_RUNS, needed), limits.HIGH_SHARE_RUNS)
