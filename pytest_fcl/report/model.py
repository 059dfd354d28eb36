"""The report as data. `--fcl-report` writes this as JSON, and every other form is made from it."""

from typing import Literal

from msgspec import Struct

from pytest_fcl.report.timeline import Timeline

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
    output: str = ""
    """The end of what the AM printed in that run."""
    timeline: Timeline | None = None
    """On an item's first counterexample, when an HTML report is written."""


class Rate(Struct, kw_only=True):
    """The part of the runs in which a constraint held, with its 95% Wilson interval."""

    observed: float
    low: float
    high: float


class ConstraintCoverage(Struct, kw_only=True):
    triggers: int
    """How often the constraint asked for something."""
    vacuous: str | None = None
    """Why it held without ever asking for anything."""
    closest_call: str | None = None
    """A sentence, with its seed."""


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
    """The whole failure, or why the item is skipped. Empty for a pass."""
    formula: str | None = None
    place: str | None = None
    """Where the spec states it: `dragon.fcdsl:31`."""
    failed_seeds: list[int] = []
    """The first few."""
    violations: list[Counterexample] = []
    """The one on the shortest failing run comes first."""
    reproduce: str | None = None
    """The command that shows the failure again."""
    share: float | None = None
    """The part of the runs, up to 1, that the constraint asks for."""
    rate: Rate | None = None
    observed: float | None = None
    """A target's statistic."""
    coverage: ConstraintCoverage | None = None


class Move(Struct, kw_only=True):
    """A component was in `source` in one step, and in `target` in the next."""

    source: str
    target: str
    count: int


class ArchitectureCoverage(Struct, kw_only=True):
    ensembles: dict[str, int] = {}
    """Every ensemble, with the number of assignments to it."""
    moves: list[Move] = []
    """Those that were made."""


class CodeCoverage(Struct, kw_only=True):
    lines: list[int]
    """Every line that has a statement."""
    missing_lines: list[int]
    branches: int
    missing_branches: list[tuple[int, int]]
    """From a line to a line. A negative target leaves the function."""


class Am(Struct, kw_only=True):
    name: str
    source: str
    confinement: list[str] = []
    """The layers in force. Empty if it ran in pytest's process."""
    coverage: CodeCoverage | None = None


class Error(Struct, kw_only=True):
    """A fault that is not the AM's."""

    kind: Literal["usage", "spec", "simulator", "trace", "internal"]
    message: str


class Report(Struct, kw_only=True):
    format: int = FORMAT
    valid: bool
    verdict: str = ""
    """One sentence: valid, not valid or undecided, and on what grounds."""
    spec: str = ""
    am: Am | None = None
    """None for a recorded trace."""
    items: list[Item]
    """Every item of the spec, in its order. Those that did not run are skipped."""
    metrics: dict[str, dict[str, float | None]]
    """By initial state: means over the runs that have the metric."""
    runs: dict[str, int] = {}
    """By initial state."""
    passed_runs: dict[str, int] = {}
    """By initial state: the runs that broke nothing."""
    architecture_coverage: ArchitectureCoverage | None = None
    errors: list[Error] = []
    warnings: list[str] = []
    """What does not decide the verdict, and is worth knowing."""
    behaviour: str = ""
    """A digest of all the AM's assignments."""
    missing_names: list[str] = []
    """Attributes that the AM asked for and that do not exist."""
