"""The report as data. `--fcl-report` writes this as JSON, and every other form is made from it."""

import json
import traceback
from typing import Literal

from msgspec import Struct, to_builtins

from pytest_fcl import errors
from pytest_fcl.figures import percent
from pytest_fcl.report.timeline import Timeline

FORMAT = 1

Outcome = Literal["passed", "failed", "skipped", "error"]
ErrorKind = Literal["usage", "spec", "simulator", "trace", "internal"]

_ERROR_KINDS: dict[type[Exception], ErrorKind] = {
    errors.SpecError: "spec",
    errors.SimulatorError: "simulator",
    errors.TraceError: "trace",
    errors.WorkerError: "internal",
    errors.FclError: "usage",
}


class Quote(Struct, kw_only=True):
    """A statement of the AM that had a part in a decision."""

    line: int
    code: str
    note: str = ""
    """Whether a condition was `true` or `false`, or that the line did not run."""


class Counterexample(Struct, kw_only=True):
    code: str
    """`constraint`, `share`, `target`, or the code of a generic fault."""
    seed: int | None
    """None for a run that the search found."""
    case: str | None = None
    """What `--fcl-case` takes after the initial state: the seed, or the name of a found run."""
    file: str | None = None
    """The file of a recorded run."""
    component: str | None
    steps: tuple[int, int] | None
    places: list[str] = []
    """Where the first and the last step stand in the file: `service.csv:17`."""
    line: int | None
    """The AM's line that is most to blame."""
    lines: list[int]
    quotes: list[Quote] = []
    """The lines that decided, the most telling first."""
    quoted_for: str = ""
    """The decision that their notes are about: `for v3 in step 4`."""
    story: str
    """What was needed and what was seen, with no path but the AM's file name."""
    key: str = ""
    """The same for failures of an item that are alike, whatever their run, step or component."""
    seen: list[str] = []
    """The sentences of `story` that say what did not hold."""
    assignments: list[str] = []
    """The sentences of `story` that say which assignments it depends on."""
    components: list[str] = []
    """The first few of all that broke the constraint in that run."""
    follows_from: str | None = None
    """The slug of a generic constraint that the run had broken before: the likely cause."""
    table: list[list[str]] = []
    """The run at the steps that matter: a heading and a cell for each. The steps come first."""
    events: list[str] = []
    """The births and removals in those steps."""
    count: int
    """How many violations, over all components and seeds, it stands for."""
    parameters: dict[str, bool | int | float | str | None] = {}
    output: str = ""
    """The end of what the AM printed in that run."""
    searched_runs: int | None = None
    """If the search found it: after how many runs."""
    rarity: float | None = None
    """The search's rough estimate of the part of all runs that fail so."""
    timeline: Timeline | None = None
    """On an item's first counterexample, when an HTML report is written."""


def plain_example(code: str, story: str) -> Counterexample:
    """The counterexample for a failure of a whole sample, such as a missed target."""
    return Counterexample(
        code=code, seed=None, component=None, steps=None, line=None, lines=[], story=story, count=1
    )


class Rate(Struct, kw_only=True):
    """The part of the runs in which a constraint held. Each bound is shown at 95% confidence."""

    observed: float
    low: float
    high: float

    @property
    def interval(self) -> str:
        return f"{percent(self.low)} to {percent(self.high)}, at 95% confidence"


class ConstraintCoverage(Struct, kw_only=True):
    triggers: int
    """How often the constraint asked for something."""
    vacuous: str | None = None
    """Why it held without ever asking for anything."""
    tested: bool = True
    """False if no part of it ever asked for anything."""
    left_open: int = 0
    """The obligations that were undecided where an excerpt or a stopped run ends."""
    closest_call: str | None = None
    """A sentence, with its seed."""


class Item(Struct, kw_only=True):
    state: str
    state_slug: str
    constraint: str
    """The sentence."""
    slug: str
    kind: Literal["generic", "functional", "advice"]
    decides: bool = True
    """False for advice, and for a share or target when there is no sample."""
    outcome: Outcome
    runs: int
    failed_runs: int
    message: str
    """The whole failure, or why the item is skipped. Empty for a pass."""
    formula: str | None = None
    definitions: dict[str, str] = {}
    """The definitions that the formula uses, by name."""
    place: str | None = None
    """Where the spec states it: `dragon.fcdsl:31`."""
    failed_seeds: list[int] = []
    failed_files: list[str] = []
    """These two lists hold only the first few."""
    violations: list[Counterexample] = []
    """The one on the shortest failing run comes first. An undecided share or target has one too."""
    reproduce: str | None = None
    """The command that shows the failure again."""
    share: float | None = None
    """The part of the runs, up to 1, that the constraint asks for."""
    rate: Rate | None = None
    observed: float | None = None
    """A target's statistic."""
    bound: float | None = None
    """What the target compares it with."""
    coverage: ConstraintCoverage | None = None


class Spread(Struct, kw_only=True):
    """A metric over the runs that have it."""

    runs: int
    mean: float
    deviation: float
    """The standard deviation."""
    min: float
    max: float


class Search(Struct, kw_only=True):
    """The search for rare failures in one initial state."""

    runs: int
    steers_steps: bool
    """False if the simulator drew nothing after step 1 from the generator that it is handed."""
    found: int


class Move(Struct, kw_only=True):
    """A component was in `source` in one step, and in `target` in the next."""

    source: str
    target: str
    count: int


class ArchitectureCoverage(Struct, kw_only=True):
    ensembles: dict[str, int] = {}
    """Every ensemble, with the number of assignments to it."""
    moves: list[Move] = []
    """The moves that some run made."""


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
    digest: str = ""
    """The SHA-256 of the source."""
    confinement: list[str] = []
    """The layers in force. Empty if it ran in pytest's process."""
    coverage: CodeCoverage | None = None


class FallbackUse(Struct, kw_only=True):
    """The second AM of a verified pair."""

    name: str
    digest: str
    """The SHA-256 of its source."""
    steps: int
    """The steps of all the runs that the metrics rest on."""
    fallback_steps: int
    """The steps in which the AM failed, or would have made a violation certain."""
    share: float
    """Their part of all steps, up to 1."""


class Error(Struct, kw_only=True, frozen=True, order=True):
    """Something that went wrong, and not because of the AM."""

    kind: ErrorKind
    message: str


class Report(Struct, kw_only=True):
    format: int = FORMAT
    valid: bool
    verdict: str = ""
    """Valid, not valid or undecided, on what grounds, and what risk a pass leaves."""
    tests_nothing: bool = False
    """Every constraint held vacuously, so the AM is not valid although no item failed."""
    spec: str = ""
    spec_digest: str = ""
    """The SHA-256 of the FCDSL file, the ADSL file and the modules that the AM may import."""
    am: Am | None = None
    """None for a recorded trace."""
    fallback: FallbackUse | None = None
    items: list[Item]
    """Every item of the spec, in its order. Those that did not run are skipped."""
    metrics: dict[str, dict[str, float | None]]
    """By initial state: means over the runs that have the metric."""
    spreads: dict[str, dict[str, Spread | None]] = {}
    """By initial state and metric."""
    goals: dict[str, Literal["minimize", "maximize"]] = {}
    """By metric. The first is the goal."""
    runs: dict[str, int] = {}
    """By initial state."""
    passed_runs: dict[str, int] = {}
    """By initial state: the runs that broke nothing."""
    searches: dict[str, Search] = {}
    """By initial state."""
    architecture_coverage: ArchitectureCoverage | None = None
    errors: list[Error] = []
    warnings: list[str] = []
    """What does not decide the verdict, and is worth knowing."""
    behaviour: str = ""
    """A digest of all the AM's assignments."""
    missing_names: list[str] = []
    """Attributes that the AM asked for and that do not exist."""

    @property
    def failures(self) -> list[Item]:
        """The failed items that make the AM not valid."""
        return [item for item in self.items if item.decides and item.outcome == "failed"]

    @property
    def needs_mending(self) -> bool:
        """False for a valid AM, and for one that only lacks a verdict."""
        return bool(self.failures or self.errors or self.tests_nothing)

    @property
    def search_runs(self) -> int:
        return sum(search.runs for search in self.searches.values())

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for means in self.metrics.values() for name in means))

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        """The verdict, and all that stands between the AM and a valid one."""
        deciding = [item for item in self.items if item.decides]
        told = self.failures or [item for item in deciding if item.outcome == "skipped"]
        parts = [f"{item.state_slug}::{item.slug}: {item.message}" for item in told]
        if self.errors and not self.failures:
            parts = []
        if self.tests_nothing:
            covered = [(item, item.coverage) for item in deciding if item.coverage]
            parts = [f"{item.state_slug}::{item.slug}: {one.vacuous}" for item, one in covered]
        return "\n\n".join([self.verdict, *(error.message for error in self.errors), *parts])

    __repr__ = __str__  # It is what a notebook and a failed `assert` show.


def error_of(exception: BaseException) -> Error:
    for error_type, kind in _ERROR_KINDS.items():
        if isinstance(exception, error_type):
            return Error(kind=kind, message=errors.printable(str(exception)))
    frames = "".join(traceback.format_exception(exception))
    message = f"This is a fault of pytest-fcl: {exception!r}\n{frames}"
    return Error(kind="internal", message=errors.printable(message))


def as_json(data: Struct, indent: int | None = None) -> str:
    """ASCII, so that no locale or channel can spoil it."""
    return json.dumps(to_builtins(data), indent=indent)
