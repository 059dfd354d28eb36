"""The random generator that a simulator is handed: a plain one, or one that the search steers."""

from collections.abc import Sequence
from hashlib import blake2b
from random import Random
from typing import Any

from pytest_fcl.spec.case_names import Edit, Push, Roll

_FLOAT_BITS = 53
_MOST_CHOICES = 2**32
"""Up to so many, one float picks among them evenly enough."""


def derive_seed(purpose: str, seed: int) -> int:
    """A seed for another generator, whose draws say nothing of those of the simulator's."""
    return int.from_bytes(blake2b(f"{purpose} {seed}".encode(), digest_size=8).digest())


class Chance(Random):
    """Draws what `Random(seed)` draws."""

    draws: Sequence[int] = ()
    """How many draws each step made, if they are counted."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)
        self._first_seed = seed
        self._is_copied = False

    def start_step(self, step: int) -> None:
        """The simulator is about to make the state of this step, counted from 1."""

    @property
    def is_used(self) -> bool:
        """Whether anything was drawn. A copy of the generator leaves no mark, so it counts too."""
        return self._is_copied or Random.getstate(self) != Random(self._first_seed).getstate()

    def getstate(self) -> tuple[Any, ...]:
        self._is_copied = True
        return super().getstate()


class SteeredChance(Chance):
    """Each step has a seed of its own, so an edit to one leaves the others' draws as they were.

    Every draw is one that a plain generator could make. A simulator that seeds or copies the
    generator counts on what it draws next, so from then on nothing is steered.
    """

    def __init__(self, seed: int = 0, edits: Sequence[Edit] = ()) -> None:
        super().__init__(seed)
        self.draws: list[int] = []
        self._variants = {edit.step: edit.variant for edit in edits if isinstance(edit, Roll)}
        self._pushes = [edit for edit in edits if isinstance(edit, Push)]
        self._pushed: dict[int, Push] = {}
        self._is_steered = True

    @property
    def is_used(self) -> bool:
        return any(self.draws) or not self._is_steered

    def start_step(self, step: int) -> None:
        if not self._is_steered:
            return
        Random.seed(self, self._first_seed << 64 | step << 32 | self._variants.get(step, 0))
        self.draws.append(0)
        self._pushed = {
            draw: push
            for push in self._pushes
            if push.step <= step < push.step + push.steps
            for draw in range(push.draw, push.draw + push.draws)
        }

    def random(self) -> float:
        return self.getrandbits(_FLOAT_BITS) / (1 << _FLOAT_BITS)

    def getrandbits(self, k: int, /) -> int:
        bits = super().getrandbits(k)
        if not (self._is_steered and self.draws):
            return bits
        push = self._pushed.get(self.draws[-1])
        self.draws[-1] += 1
        if push is None:
            return bits
        distance = bits >> push.depth
        return (1 << k) - 1 - distance if push.upwards else distance

    # Python draws whole numbers by trial and error, which would undo an upward push.
    def randrange(self, start: int, stop: int | None = None, step: int = 1) -> int:
        low, high = (0, start) if stop is None else (start, stop)
        is_plain = type(low) is type(high) is int and step == 1
        if is_plain and 0 < high - low <= _MOST_CHOICES:
            return low + int(self.random() * (high - low))
        return super().randrange(start, stop, step)

    def randint(self, a: int, b: int) -> int:
        return self.randrange(a, b + 1)

    def choice(self, seq: Any) -> Any:
        return seq[self.randrange(len(seq))] if len(seq) else super().choice(seq)

    def seed(self, *arguments: Any, **keywords: Any) -> None:
        self._is_steered = False
        super().seed(*arguments, **keywords)

    def getstate(self) -> tuple[Any, ...]:
        self._is_steered = False
        return super().getstate()

    def setstate(self, state: tuple[Any, ...]) -> None:
        self._is_steered = False
        super().setstate(state)
