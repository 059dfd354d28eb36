"""What one run of the adaptation loop leaves for the constraint verifier."""

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from pytest_fcl.adaptation.case import Case
from pytest_fcl.am.messages import Path
from pytest_fcl.logic.explain.wording import Steps

Stop = Literal["load", "exception", "timeout", "limit", "violation", "unassigned"]
"""`unassigned`: the AM left out a component, and the run cannot go on without its assignment.

`limit` is the one on memory or on output. Like a timeout, it is slow to reach.
"""


class Fault(Struct, frozen=True, kw_only=True):
    """A violation of a generic constraint."""

    constraint: str
    """The slug of the generic constraint."""
    code: str
    """Stable, for programs: `syntax-error`, `timeout`, `unknown-group`, ..."""
    message: str
    """What happened and what to change, with no path but the AM's file name."""
    subject: str = ""
    """The exception's type, or the name that is unknown. With the code, it tells faults apart."""
    component: str | None = None
    steps: Steps | None = None
    line: int | None = None
    count: int = 1
    """Repeats within the run are merged into their first."""


@dataclass
class Run:
    case: Case
    steps: list[dict[str, Any]]
    """In the trace format, with the final state if the run reached one."""
    lines: list[dict[str, int]]
    """For each step, the AM's line that assigned each `str(id)`, in the order made."""
    faults: list[Fault]
    stopped: Stop | None
    """Why the run ended before the simulator did."""
    metrics: dict[str, float | None]
    output: str
    """What the AM printed, capped."""
    missing_names: list[str]
    """Attributes that the AM asked for and that do not exist, as `Type.attribute`."""
    digest: str
    """Of the assignments made: equal for AMs that behaved alike."""
    arcs: set[tuple[int, int]]
    """The AM's executed arcs, if they were measured."""
    size: int = 0
    """The components, summed over the steps."""
    paths: dict[int, Path] = field(default_factory=dict)
    """For each step that was followed line by line."""
    draws: list[int] = field(default_factory=list)
    """How often the simulator drew from its generator in each step, if the search steered it."""
    fallback_steps: list[int] = field(default_factory=list)
    """Those in which the fallback AM was asked."""
    used_chance: bool = True
    """Whether the seed may have had any effect, other than on the parameters."""
