"""The parameters of one run of a sweep."""

from random import Random

from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.spec.model import InitialState, Parameter, Range


def draw_parameters(state: InitialState, seed: int) -> dict[str, Scalar]:
    return {parameter.name: _draw(parameter, seed) for parameter in state.parameters}


def _draw(parameter: Parameter, seed: int) -> Scalar:
    value = parameter.value
    if not isinstance(value, Range | tuple):
        return value
    # A generator of its own, so that a draw is tied neither to the others nor to the simulator's.
    random = Random(f"{parameter.name}:{seed}")
    if isinstance(value, tuple):
        return random.choice(value)
    if isinstance(value.low, int) and isinstance(value.high, int):
        return random.randint(value.low, value.high)
    return random.uniform(value.low, value.high)
