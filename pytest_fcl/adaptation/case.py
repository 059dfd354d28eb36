"""A case: all that decides one run, apart from the AM and the simulator."""

from dataclasses import dataclass, field
from random import Random

from pytest_fcl.logic.language.formula import Scalar


class Chance(Random):
    """The generator that a simulator is handed."""

    def start_step(self, step: int) -> None:
        """The simulator is about to make the state of this step, counted from 1."""


@dataclass(frozen=True)
class Case:
    seed: int
    parameters: dict[str, Scalar] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.seed)

    def chance(self) -> Chance:
        return Chance(self.seed)
