"""A case: all that decides one run, apart from the AM and the simulator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Protocol, TypeAlias

from pytest_fcl.adaptation.chance import Chance, SteeredChance
from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.spec.case_names import LAST_POSITION, CaseName, Dial, Edit, parameter_key
from pytest_fcl.spec.specification import InitialState, Parameter, Range

if TYPE_CHECKING:
    from pytest_fcl.adaptation.calls import Call
    from pytest_fcl.am.messages import Made

Spoil: TypeAlias = Callable[["Call", list["Made"], int], list["Made"]]
"""Is given a call, the AM's assignments and the step. It returns those that the simulator gets."""


class Spoiler(Protocol):
    """Turns a good AM into a worse one, for an audit."""

    def start(self, seed: int) -> Spoil:
        """For one run."""


@dataclass(frozen=True)
class Case:
    seed: int
    parameters: dict[str, Scalar] = field(default_factory=dict)
    state: str = ""
    """The initial state's slug."""
    edits: tuple[Edit, ...] | None = None
    """How the search steered it. None for a plain seed."""
    spoiler: Spoiler | None = None

    @property
    def name(self) -> str:
        return str(CaseName(self.seed, self.edits))

    def chance(self) -> Chance:
        if self.edits is None:
            return Chance(self.seed)
        return SteeredChance(self.seed, self.edits)


def case_of(state: InitialState, seed: int, edits: tuple[Edit, ...] | None = None) -> Case:
    positions = {edit.parameter: edit.position for edit in edits or () if isinstance(edit, Dial)}
    parameters: dict[str, Scalar] = {}
    for parameter in state.parameters:
        position = positions.get(parameter_key(parameter.name))
        parameters[parameter.name] = _value(parameter, seed, position)
    return Case(seed, parameters, state.slug, edits)


def _value(parameter: Parameter, seed: int, position: int | None) -> Scalar:
    value = parameter.value
    if not isinstance(value, Range | tuple):
        return value
    if position is not None:
        return _value_at(value, min(position, LAST_POSITION))
    # A generator of its own, so that a draw is tied neither to the others nor to the simulator's.
    random = Random(f"{parameter.name}:{seed}")
    if isinstance(value, tuple):
        return random.choice(value)
    if isinstance(value.low, int) and isinstance(value.high, int):
        return random.randint(value.low, value.high)
    return random.uniform(value.low, value.high)


def _value_at(values: Range | tuple[Scalar, ...], position: int) -> Scalar:
    if isinstance(values, tuple):
        return values[_index_at(position, len(values))]
    span = values.high - values.low
    if isinstance(span, int):
        return values.low + _index_at(position, span + 1)
    return min(values.low + span * position / LAST_POSITION, float(values.high))


def _index_at(position: int, choices: int) -> int:
    """Each choice has an equal part of the positions, and the last can always be reached."""
    return min(position * choices // LAST_POSITION, choices - 1)


def position_of(state: InitialState, case: Case, name: str) -> int:
    """Where a dial would have to stand to give a swept parameter about the value it has."""
    values = next(one.value for one in state.parameters if one.name == name)
    value = case.parameters[name]
    if isinstance(values, tuple):
        return round((values.index(value) + 0.5) / len(values) * LAST_POSITION)
    assert isinstance(values, Range)
    assert isinstance(value, int | float)
    return round((value - values.low) / (values.high - values.low or 1) * LAST_POSITION)
