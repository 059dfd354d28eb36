"""Several AMs on the same seeds: as data, and as one table."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from pytest_fcl.figures import significant
from pytest_fcl.report.model import FORMAT, Error, Outcome, Spread


class Difference(Struct, kw_only=True):
    """How a metric changes from one AM to another, on the same seeds."""

    base: float
    """The first AM's mean."""
    mean: float
    low: float | None = None
    high: float | None = None
    """The ends of its confidence interval. None if an initial state has only one pair."""
    pairs: int
    """The seeds on which both have a value."""
    lost: float = 0
    """The part of the runs in which the metric has gone missing, if that is beyond the noise."""

    @property
    def is_certain(self) -> bool:
        """The change of the mean is beyond the noise."""
        if self.low is None or self.high is None:
            return False
        return self.low > 0 or self.high < 0

    def is_better(self, maximize: bool) -> bool:
        """An AM does not get better by having no value in its bad runs."""
        return self.is_certain and (self.mean > 0) == maximize and not self.lost

    def is_worse(self, maximize: bool) -> bool:
        return self.is_certain and (self.mean > 0) != maximize


class Standing(Struct, kw_only=True):
    """A constraint or target, over all the initial states."""

    outcome: Outcome
    """The worst."""
    runs: int
    failed_runs: int

    def __str__(self) -> str:
        if self.failed_runs and self.outcome == "failed":
            return f"failed in {self.failed_runs:,} of {self.runs:,}"
        if self.failed_runs:
            return f"{self.outcome} ({self.runs - self.failed_runs:,} of {self.runs:,})"
        return self.outcome


class Contestant(Struct, kw_only=True):
    name: str
    valid: bool
    verdict: str
    constraints: dict[str, Standing]
    """By slug."""
    metrics: dict[str, dict[str, float | None]]
    """By initial state: means over the seeds that all the AMs ran."""
    spreads: dict[str, dict[str, Spread | None]]
    differences: dict[str, Difference] = {}
    """By metric: this AM minus the first, over all the initial states."""


class Comparison(Struct, kw_only=True):
    format: int = FORMAT
    verdict: str
    spec: str = ""
    ams: list[Contestant] = []
    constraints: dict[str, str] = {}
    """The sentences, by slug."""
    goals: dict[str, Literal["minimize", "maximize"]] = {}
    runs: dict[str, int] = {}
    """By initial state: the seeds that all the AMs ran."""
    errors: list[Error] = []


class Cell(NamedTuple):
    text: str
    tone: Outcome | None = None


class Row(NamedTuple):
    name: str
    cells: list[Cell]
    """One for each AM."""
    sentence: str = ""


def table_of(comparison: Comparison) -> list[list[Row]]:
    """In sections: the verdicts, and then each metric. The terminal and the page both show it."""
    ams = comparison.ams
    verdicts = [
        Row("valid", [Cell("yes", "passed") if am.valid else Cell("no", "failed") for am in ams])
    ]
    for slug, sentence in comparison.constraints.items():
        standings = [am.constraints[slug] for am in ams]
        verdicts.append(Row(slug, [Cell(str(one), one.outcome) for one in standings], sentence))
    sections = [verdicts]
    metrics = [name for am in ams for means in am.metrics.values() for name in means]
    for metric in dict.fromkeys([*comparison.goals, *metrics]):
        rows = []
        for state in comparison.runs:
            spreads = [am.spreads[state].get(metric) for am in ams]
            cells = [_spread_cell(one, comparison.runs[state]) for one in spreads]
            rows.append(Row(f"{metric}: {state}", cells))
        way = comparison.goals.get(metric)
        cells = [_difference_cell(am.differences.get(metric), way) for am in ams]
        sections.append([*rows, Row(f"{metric}: difference", cells)])
    return sections


def legend_of(comparison: Comparison) -> str:
    return (
        "A metric is given as its mean and standard deviation. A difference is from "
        f"{comparison.ams[0].name}, seed by seed, with its 95% interval."
    )


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    heading = Row("", [Cell(am.name) for am in comparison.ams])
    sections = table_of(comparison)
    sections[0].insert(0, heading)
    texts = [[[row.name, *(cell.text for cell in row.cells)] for row in rows] for rows in sections]
    columns = zip(*(row for rows in texts for row in rows), strict=True)
    widths = [max(map(len, column)) for column in columns]
    for rows in texts:
        yield from ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        yield ""
    if len(sections) > 1:
        yield legend_of(comparison)
    yield comparison.verdict


def _spread_cell(spread: Spread | None, runs: int) -> Cell:
    if not spread:
        return Cell("none")
    text = f"{rounded(spread.mean)} ± {rounded(spread.deviation, 2)}"
    if spread.runs != runs:
        text += f" (in {spread.runs:,} of {runs:,})"
    return Cell(text)


def _difference_cell(difference: Difference | None, way: str | None) -> Cell:
    if not difference:
        return Cell("")
    text = f"{'+' * (difference.mean > 0)}{rounded(difference.mean, 3)}"
    if difference.low is None or difference.high is None:
        return Cell(f"{text} (too few runs)")
    text += f" ({rounded(difference.low, 3)} to {rounded(difference.high, 3)})"
    if difference.lost:
        text += f", {tell_lost(difference.lost)}"
    if way and difference.is_better(way == "maximize"):
        return Cell(f"{text} better", "passed")
    if way and difference.is_worse(way == "maximize"):
        return Cell(f"{text} worse", "failed")
    return Cell(text)


def tell_lost(share: float) -> str:
    return f"no value in {share:.0%} more of the runs"


def rounded(value: float, digits: int = 4) -> str:
    return f"{significant(value, digits):.12g}"
