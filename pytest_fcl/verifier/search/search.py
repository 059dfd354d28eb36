"""Spends one initial state's budget: on the hunt, then on shrinking and rating what it found."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from pytest_fcl.report.model import Search
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.records import FailureKey, Record
from pytest_fcl.verifier.search.hunt import Hunt
from pytest_fcl.verifier.search.moves import Moves, drawing_steps
from pytest_fcl.verifier.search.rarity import Estimator
from pytest_fcl.verifier.search.shrink import Shrinker
from pytest_fcl.verifier.search.trials import Trials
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
        self.trials = Trials(workers, job.search, show_progress, on_record=self._note)
        self._state = plan.state
        self._random = Random(f"search {plan.sample.start}")
        self._moves = Moves(plan.state, self._random)
        self._hunt = Hunt(self._moves, self._random, known.arcs)
        self._known = set(known.examples)
        self._lenient = {one.slug for one in job.spec.constraints if not one.binds_every_run}
        self._open = (
            {one.slug for one in job.spec.constraints} - self._lenient - set(known.failures)
        )
        self._steers_steps = False

    def search(self) -> Search:
        trials = self.trials
        round_size = min(max(_SMALLEST_ROUND, trials.budget // _MOST_ROUNDS), _LARGEST_ROUND)
        while trials.left and not (
            self.finds and trials.made >= trials.budget * _PART_AFTER_A_FIND
        ):
            cases = self._hunt.propose(round_size)
            if trials.left <= trials.budget * _PART_FOR_SHRINKING:
                # Too few runs are left to shrink a find, and a fresh case needs no shrinking.
                cases = [self._moves.fresh() for _ in cases]
            for record in trials.run(cases):
                self._hunt.learn(record, self._open)
        for key, find in list(self.finds.items()):
            self._shrink(key, find)
        for index, (key, find) in enumerate(list(self.finds.items())):
            estimator = Estimator(trials, self._moves, self._random, self._state, key)
            find.rate = estimator.rate(
                find.record, trials.left // max(1, min(2, len(self.finds) - index))
            )
        return Search(runs=trials.made, steers_steps=self._steers_steps, found=len(self.finds))

    def _note(self, record: Record) -> None:
        """No violation is dropped, whichever part of the search came upon it."""
        self._steers_steps |= drawing_steps(record.draws) not in ([], [1])
        for key in record.violations:
            if key.slug not in self._lenient and key not in self._known:
                self._known.add(key)
                self._open.discard(key.slug)
                self.finds[key] = Find(record, self.trials.made)

    def _shrink(self, key: FailureKey, find: Find) -> None:
        """One run often breaks several constraints, and is then shrunk once for all of them."""
        for earlier in self.finds.values():
            if earlier is find:
                break
            if key in earlier.record.violations:
                find.record = earlier.record
                return
        find.record = Shrinker(self.trials, self._moves, find.record, key).shrunk()
