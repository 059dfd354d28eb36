"""The report as data. `--fcl-report` writes this as JSON, and every other form is made from it."""

from typing import Literal

from msgspec import Struct

FORMAT = 1

Outcome = Literal["passed", "failed", "skipped", "error"]


class Counterexample(Struct, kw_only=True):
    code: str
    """`constraint`, `share`, `target`, or the code of a generic fault."""
    seed: int | None
    component: str | None
    steps: tuple[int, int] | None
    line: int | None
    """The AM's line that is most to blame."""
    lines: list[int]
    story: str
    """What was needed and what was seen, with no path but the AM's file name."""
    count: int
    """How many violations, over all components and seeds, it stands for."""
    parameters: dict[str, bool | int | float | str | None] = {}


class Item(Struct, kw_only=True):
    state: str
    state_slug: str
    constraint: str
    """The sentence."""
    slug: str
    kind: Literal["generic", "functional"]
    outcome: Outcome
    runs: int
    failed_runs: int
    message: str
    formula: str | None = None
    failed_seeds: list[int] = []
    """The first few."""
    violations: list[Counterexample] = []
    """The one on the shortest failing run comes first."""


class Error(Struct, kw_only=True):
    """A fault that is not the AM's."""

    kind: Literal["spec", "simulator", "trace", "internal"]
    message: str


class Report(Struct, kw_only=True):
    format: int = FORMAT
    valid: bool
    items: list[Item]
    metrics: dict[str, dict[str, float | None]]
    """By initial state: means over the runs that have the metric."""
    passed_runs: dict[str, int] = {}
    """By initial state: the runs that broke nothing."""
    errors: list[Error] = []
    behaviour: str = ""
    """A digest of all the AM's assignments."""
    missing_names: list[str] = []
    """Attributes that the AM asked for and that do not exist."""
