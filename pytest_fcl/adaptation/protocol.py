"""The protocol between a simulator and the adaptation loop."""

from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple, TypeAlias

State: TypeAlias = Mapping[str, Any]
"""The system at one step.

Each beyond-control component, or list of them, stands under its ADSL name. The components of
each type that is assigned, or is not beyond control, stand under the name of their set. A component
is a dict or any object. The optional `step_limit` is the last step that the run can have.
"""


class Assignment(NamedTuple):
    component: Any
    """The simulator's own object."""
    ensemble: str
    """The ensemble's name in the ADSL: `GoToCave`."""
    instance: Any = None
    """For an ensemble with one instance for each component: that component, as the simulator's."""


class Outcome(NamedTuple):
    final: State | None = None
    """The state after the last assignment."""
    metrics: Mapping[str, float | None] = {}


Simulation: TypeAlias = Generator[State, list[Assignment], Outcome]
"""One run: it yields each state, and receives the assignments in the order in which they came."""

Simulator: TypeAlias = Callable[..., Simulation]
"""Called with a seeded `random.Random`, and with the initial state's parameters by keyword."""
