"""The protocol between a simulator and the adaptation loop."""

from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

State: TypeAlias = Mapping[str, Any]
"""The system at one step.

Each beyond-control component, or list of them, stands under its ADSL name. The components of
each type that is assigned, or is not beyond control, stand under the name of their set. A component
is a dict or any object. The optional `step_limit` is the last step that the run can have.
"""


class _Placement(NamedTuple):
    component: Any
    """The simulator's own object."""
    ensemble: str
    """The ensemble's name in the ADSL: `GoToCave`."""
    instance: Any
    """For an ensemble with one instance for each component: that component, as the simulator's."""


class Assignment(_Placement):
    """It unpacks into `component, ensemble, instance`. Its parameters are not part of the tuple."""

    _parameters: dict[str, Any] | None = None

    def __new__(
        cls,
        component: Any,
        ensemble: str,
        instance: Any = None,
        parameters: dict[str, Any] | None = None,
    ) -> Self:
        assignment = tuple.__new__(cls, (component, ensemble, instance))
        if parameters:
            assignment._parameters = parameters
        return assignment

    @property
    def parameters(self) -> dict[str, Any]:
        """Every parameter of the ensemble, by name."""
        return self._parameters or {}

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "parameters": self._parameters, **changes})

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Assignment) and self.parameters != other.parameters:
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        parameters = f", parameters={self._parameters!r}" if self._parameters else ""
        return f"{super().__repr__()[:-1]}{parameters})"


class Outcome(NamedTuple):
    final: State | None = None
    """The state after the last assignment."""
    metrics: Mapping[str, float | None] = {}


Simulation: TypeAlias = Generator[State, list[Assignment], Outcome]
"""One run: it yields each state, and receives the assignments in the order in which they came."""

Simulator: TypeAlias = Callable[..., Simulation]
"""Called with a seeded `random.Random`, and with the initial state's parameters by keyword."""
