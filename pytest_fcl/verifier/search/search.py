"""Spends one initial state's budget: on the hunt, then on shrinking and rating what it found."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from pytest_fcl.report.model import Search
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.records import FailureKey, Record
from pytest_fcl.verifier.search.budget import Budget
from pytest_fcl.verifier.search.hunt import Hunt
from pytest_fcl.verifier.search.moves import Moves
from pytest_fcl.verifier.search.rarity import Estimator
from pytest_fcl.verifier.search.shrink import Shrinker
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.workers import Workers

_SMALLEST_ROUND = 16
_MOST_ROUNDS = 200
"""A larger budget makes larger rounds, which more workers can share."""
_LARGEST_ROUND = 1_000
_PART_AFTER_A_FIND = 0.1
"""Once a failure is found, others are hunted only until this part of the budget is spent."""
_PART_FOR_SHRINKING = 0.06


@dataclass
class Find:
    record: Record
    after_runs: int
    rate: float | None = None


class Searcher:
    """The same job gives the same search, with any number of workers."""

    def __init__(
        self,
        job: Job,
        plan: Plan,
        known: Tally,
        workers: Workers,
        show_progress: Callable[[int], None],
    ) -> None:
        assert plan.state
        self.finds: dict[FailureKey, Find] = {}
        self.budget = Budget(workers, job.search, show_progress, on_record=self._note)
        self._state = plan.state
        self._random = Random(f"search {plan.sample.start}")
        self._moves = Moves(plan.state, self._random)
        self._hunt = Hunt(self._moves, self._random)
        self._known = set(known.examples)
        self._open = {one.slug for one in job.spec.constraints} - set(known.failures)
        self._steers_steps = False
        self._shrunk: list[Record] = []
        """The smallest failing run of each find that has been shrunk, in the order of `finds`."""

    def search(self) -> Search:
        self._hunt_in_rounds()
        self._shrink_finds()
        self._rate_finds()
        self._shrink_finds()  # those that the rating came upon
        return Search(runs=self.budget.made, steers_steps=self._steers_steps, found=len(self.finds))

    def _hunt_in_rounds(self) -> None:
        budget = self.budget
        round_size = min(max(_SMALLEST_ROUND, budget.size // _MOST_ROUNDS), _LARGEST_ROUND)
        while budget.left:
            if self.finds and budget.made >= budget.size * _PART_AFTER_A_FIND:
                return
            cases = self._hunt.propose(round_size)
            if budget.left <= budget.size * _PART_FOR_SHRINKING:
                # Too few runs are left to shrink a find, and a fresh case needs no shrinking.
                cases = [self._moves.fresh() for _ in cases]
            for record in budget.run(cases):
                self._hunt.learn(record, self._open)

    def _shrink_finds(self) -> None:
        """One run often breaks several constraints, and is then shrunk once for all of them."""
        while len(self._shrunk) < len(self.finds):  # Shrinking may come upon more.
            key, find = list(self.finds.items())[len(self._shrunk)]
            earlier = next((one for one in self._shrunk if key in one.violations), None)
            find.record = earlier or Shrinker(self.budget, self._moves, find.record, key).shrunk()
            self._shrunk.append(find.record)

    def _rate_finds(self) -> None:
        """Estimate how rare each find is, with half of the runs left. The last gets them all."""
        waiting = list(self.finds.items())
        while waiting:
            key, find = waiting.pop(0)
            runs = self.budget.left // 2 if waiting else self.budget.left
            estimator = Estimator(self.budget, self._moves, self._random, self._state, key)
            find.rate = estimator.rate(find.record, runs)

    def _note(self, record: Record) -> None:
        """No violation is dropped, whichever part of the search came upon it."""
        self._steers_steps |= any(record.draws[1:])
        for key in record.violations:
            if key not in self._known:
                self._known.add(key)
                self._open.discard(key.slug)
                self.finds[key] = Find(record, self.budget.made)
