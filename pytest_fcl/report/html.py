"""Pages of HTML that need no script and no other file. They all have one look."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from pytest_fcl.errors import printable
from pytest_fcl.figures import count, figure, percent
from pytest_fcl.logic.explain.wording import name_steps
from pytest_fcl.report.audit import Audit
from pytest_fcl.report.comparison import Comparison, legend_of, rounded, table_of
from pytest_fcl.report.failure_text import tell_table
from pytest_fcl.report.html_timeline import draw, name_window
from pytest_fcl.report.model import Am, Item, Report
from pytest_fcl.report.terminal import tell_search

_IN_BACKTICKS = re.compile(r"`([^`\n]+)`")
_VERBATIM = re.compile(r"\s*(\| |\S+:\d+: |Reproduce: |where \w+ = )")
"""Lines of a message that quote the AM's output or source, a command or a definition."""


class Entry(NamedTuple):
    item: Item
    anchor: str | None
    """Where the page tells what went wrong."""

    @property
    def section(self) -> str:
        if self.item.kind == "advice":
            return "Advice not followed"
        return "Undecided" if self.item.outcome == "skipped" else "Failures"

    @property
    def label(self) -> str:
        """The text of its cell in the grid."""
        item = self.item
        if item.outcome == "error":
            return "✗ error"
        if item.outcome != "failed":
            return "? undecided"
        label = "△ not followed" if item.kind == "advice" else "✗ failed"
        if any(one.searched_runs is not None for one in item.violations[:1]):
            return f"{label} in the search"
        if item.failed_runs and item.runs > 1:
            return f"{label} in {item.failed_runs:,} of {item.runs:,}"
        return label


class SourceLine(NamedTuple):
    number: int
    text: str
    never_run: bool
    untaken: list[int]
    """Where it could have jumped, and never did."""
    blamed_by: list[Entry]


class ReportView:
    """A report, arranged for its templates. Several on one page need a prefix each."""

    def __init__(self, report: Report, prefix: str = "fcl") -> None:
        self.report, self.prefix = report, prefix
        self.states = list(dict.fromkeys(item.state for item in report.items))
        self.metrics = report.metric_names
        self.failures: list[Entry] = []
        rows: dict[str, dict[str, Entry]] = defaultdict(dict)
        for number, item in enumerate(report.items):
            entry = Entry(item, None)
            if item.violations or item.outcome in ("failed", "error"):
                entry = Entry(item, f"{prefix}-failure-{number}")
                self.failures.append(entry)
            rows[item.slug][item.state] = entry
        self.is_red = report.needs_mending
        self.grid = list(rows.values())
        self.lines = _source_lines(report.am, self.failures) if report.am else []

    def message(self, item: Item) -> Iterator[Markup]:
        """Its lines as paragraphs, which may wrap, and its table, which may not."""
        table: set[str] = set()
        for example in item.violations[:1]:
            table = {printable(line).strip() for line in tell_table(example)[: len(example.table)]}
        lines = item.message.removeprefix(item.constraint).lstrip("\n").split("\n")
        for is_table, some in groupby(lines, lambda line: line.strip() in table):
            if is_table:
                yield Markup('<pre class="fcl-table">{}</pre>').format(dedent("\n".join(some)))
                continue
            for line in some:
                is_formula = item.formula and item.formula in line
                yield Markup("<p>{}</p>").format(line if is_formula else self._linked(line))

    def _linked(self, line: str) -> Markup:
        """The line, with each `am.py:12` as a link to that line of the source."""
        markup = escape(line) if _VERBATIM.match(line) else prose(line)
        if not self.report.am:
            return markup
        place = re.compile(rf"(?<![\w.]){re.escape(escape(self.report.am.name))}:(\d+)")
        return Markup(place.sub(rf'<a href="#{self.prefix}-line-\1">\g<0></a>', str(markup)))


def render_section(report: Report) -> str:
    """The report as a part of pytest-html's page."""
    return render("section.html.jinja", view=ReportView(report))


def render_page(report: Report | Audit | Comparison) -> str:
    if isinstance(report, Audit):
        return render("audit.html.jinja", result=report)
    if isinstance(report, Comparison):
        return render("comparison.html.jinja", result=report)
    return render("report_page.html.jinja", view=ReportView(report))


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def prose(text: str) -> Markup:
    """Sentences, with what stands in backticks as code."""
    return Markup(_IN_BACKTICKS.sub(r"<code>\1</code>", str(escape(printable(text)))))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pytest_fcl.report"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        draw=draw,
        name_window=name_window,
        steps=name_steps,
        figure=figure,
        percent=percent,
        counted=count,
        prose=prose,
        rounded=rounded,
        tell_search=tell_search,
        table_of=table_of,
        legend_of=legend_of,
    )
    return environment


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _source_lines(am: Am, failures: Iterable[Entry]) -> list[SourceLine]:
    blame: dict[int | None, list[Entry]] = defaultdict(list)
    for entry in failures:
        blamed = {line for one in entry.item.violations for line in (one.line, *one.lines)}
        for number in blamed:
            blame[number].append(entry)
    never_run: set[int] = set()
    untaken: dict[int, list[int]] = defaultdict(list)
    if am.coverage:
        never_run = set(am.coverage.missing_lines)
        for source, target in am.coverage.missing_branches:
            if source not in never_run:
                untaken[source].append(target)
    # Not `splitlines`, which also breaks at characters where Python does not.
    texts = am.source.rstrip("\n").split("\n")
    return [
        SourceLine(number, text, number in never_run, untaken[number], blame[number])
        for number, text in enumerate(texts, 1)
    ]
