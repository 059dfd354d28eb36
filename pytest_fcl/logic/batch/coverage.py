"""How hard some runs tried a constraint."""

from typing import Self

from msgspec import Struct


class CloseCall(Struct, frozen=True):
    """The demand that was met with the least to spare."""

    spare: float
    in_steps: bool
    """`spare` counts steps; otherwise it is the gap between two compared numbers."""
    run: int
    step: int
    text: str

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.in_steps, self.spare


class Exercise(Struct, frozen=True):
    triggers: int = 0
    """How many single cases were checked."""
    gates: dict[str, int] = {}
    """How many cases passed each gate, by what to say if none did. Outer gates come first."""
    closest: CloseCall | None = None

    @property
    def vacuous(self) -> str | None:
        """Why the constraint, or a part of it, was never put to the test."""
        return next((reason for reason, passed in self.gates.items() if not passed), None)

    def merge(self, later: Self) -> Self:
        gates = {key: self.gates.get(key, 0) + later.gates.get(key, 0) for key in self.gates}
        calls = [call for call in (self.closest, later.closest) if call]
        closest = min(calls, key=lambda call: (*call.rank, call.run, call.step), default=None)
        return type(self)(self.triggers + later.triggers, gates | later.gates | gates, closest)
