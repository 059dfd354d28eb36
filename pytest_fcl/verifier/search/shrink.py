"""Takes from a failing case all the steering that the failure does not need."""

from collections.abc import Iterator, Sequence

from pytest_fcl.spec.case_names import Edit, Push
from pytest_fcl.verifier.records import FailureKey, Record
from pytest_fcl.verifier.search.budget import Budget
from pytest_fcl.verifier.search.moves import Moves

_MOST_RUNS = 120


class Shrinker:
    def __init__(self, budget: Budget, moves: Moves, record: Record, key: FailureKey) -> None:
        self._budget = budget
        self._moves = moves
        self._best = record
        self._key = key
        self._last_run = budget.made + _MOST_RUNS

    def shrunk(self) -> Record:
        size = len(self._edits)
        while size:
            self._drop_edits(size)
            size = min(size // 2, len(self._edits))
        for index in range(len(self._edits)):
            while any(self._still_fails(edits) for edits in _milder(self._edits, index)):
                pass
        return self._best

    @property
    def _edits(self) -> tuple[Edit, ...]:
        return self._best.case.edits or ()

    def _drop_edits(self, size: int) -> None:
        """Try to do without each stretch of so many edits."""
        start = 0
        while start < len(self._edits):
            if not self._still_fails(self._edits[:start] + self._edits[start + size :]):
                start += size

    def _still_fails(self, edits: Sequence[Edit]) -> bool:
        if self._budget.made >= self._last_run:
            return False
        for record in self._budget.run([self._moves.case(self._best.case.seed, edits)]):
            if self._key in record.violations:
                self._best = record
                return True
        return False


def _milder(edits: tuple[Edit, ...], index: int) -> Iterator[list[Edit]]:
    """The edits, with a push at `index` made shorter, narrower or shallower."""
    push = edits[index] if index < len(edits) else None
    if not isinstance(push, Push):
        return
    half_steps, half_draws = push.steps // 2, push.draws // 2
    candidates = [
        push._replace(steps=push.steps - half_steps),
        push._replace(step=push.step + half_steps, steps=push.steps - half_steps),
        push._replace(draws=push.draws - half_draws),
        push._replace(draw=push.draw + half_draws, draws=push.draws - half_draws),
        push._replace(depth=max(1, push.depth - 4)),
        push._replace(depth=max(1, push.depth - 1)),
    ]
    for candidate in dict.fromkeys(candidates):
        if candidate != push:
            yield [*edits[:index], candidate, *edits[index + 1 :]]
