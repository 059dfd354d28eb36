"""The report as a fragment of HTML that needs no script and no other file."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import jinja2

from pytest_fcl.errors import printable
from pytest_fcl.logic.explain.violation import name_steps
from pytest_fcl.report.html_timeline import draw
from pytest_fcl.report.messages import figure
from pytest_fcl.report.model import Am, Item, Report


class _Entry(NamedTuple):
    item: Item
    anchor: str | None
    """Where the page tells what went wrong."""


class _Line(NamedTuple):
    number: int
    text: str
    never_run: bool
    untaken: list[int]
    """Where it could have jumped, and never did."""
    blamed_by: list[_Entry]


def render_section(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(draw=draw, steps=name_steps, figure=figure)
    entries = [
        _Entry(item, f"fcl-failure-{number}" if item.outcome in ("failed", "error") else None)
        for number, item in enumerate(report.items)
    ]
    grid: dict[str, dict[str, _Entry]] = defaultdict(dict)
    for entry in entries:
        grid[entry.item.slug][entry.item.state] = entry
    failures = [entry for entry in entries if entry.anchor]
    return environment.get_template("section.html.jinja").render(
        report=report,
        states=list(dict.fromkeys(item.state for item in report.items)),
        grid=list(grid.values()),
        failures=failures,
        metrics=list(dict.fromkeys(name for means in report.metrics.values() for name in means)),
        lines=_lines(report.am, failures) if report.am else [],
    )


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _lines(am: Am, failures: list[_Entry]) -> list[_Line]:
    blame: dict[int, dict[str, _Entry]] = defaultdict(dict)
    for entry in failures:
        for violation in entry.item.violations:
            for number in filter(None, (violation.line, *violation.lines)):
                blame[number].setdefault(entry.item.slug, entry)
    never_run = set(am.coverage.missing_lines if am.coverage else ())
    untaken: dict[int, list[int]] = defaultdict(list)
    for source, target in am.coverage.missing_branches if am.coverage else ():
        if source not in never_run:
            untaken[source].append(target)
    # Not `splitlines`, which also breaks at characters where Python does not.
    texts = am.source.rstrip("\n").split("\n")
    return [
        _Line(number, text, number in never_run, untaken[number], list(blame[number].values()))
        for number, text in enumerate(texts, 1)
    ]
