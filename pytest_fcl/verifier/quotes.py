"""Quotes the lines of the AM that decided the assignments behind a failure."""

from pytest_fcl.adaptation.run import Fault, Run
from pytest_fcl.am.decisions import Doubt, deciding_lines
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.outline import Outline
from pytest_fcl.am.worker.tracer import INCOMPLETE
from pytest_fcl.errors import printable
from pytest_fcl.logic.explain.violation import Stay, Violation
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.report.model import Quote

_MOST_DOUBTS = 3
_MOST_QUOTES = 10
_LONGEST_CODE = 120


def doubts_about(failure: Violation | Fault, run: Run, schema: Schema) -> list[Doubt]:
    """The assignments to look into, the most telling first."""
    if isinstance(failure, Violation):
        doubts = [_doubt(stay, failure, schema) for stay in failure.stays]
    elif failure.steps and failure.component:
        doubts = [Doubt(failure.steps[0], failure.component, failure.subject or None)]
    else:
        doubts = []
    return _of_the_am(doubts, run)[:_MOST_DOUBTS]


def doubts_before(violation: Violation, run: Run) -> list[Doubt]:
    """For a violation that names no assignment, such as a lost game: the steps that led to it."""
    first, last = violation.steps
    if last <= 1:
        return []
    before_middle = (first + last) // 2 - 1
    before_first = first - 1 or 1
    steps = dict.fromkeys([before_middle, before_first])
    return _of_the_am([Doubt(step, None) for step in steps], run)


def _of_the_am(doubts: list[Doubt], run: Run) -> list[Doubt]:
    decided = (one for one in doubts if 0 < one.step <= len(run.lines))
    return [one for one in decided if one.step not in run.fallback_steps]


def _doubt(stay: Stay, violation: Violation, schema: Schema) -> Doubt:
    wanted = stay.wanted_groups or tuple(schema.ensembles[name].group for name in stay.wanted)
    component, step = stay.example or (None, min(violation.example or 1, stay.steps[1]))
    return Doubt(step, component, stay.group, wanted)


def quotes_for(doubts: list[Doubt], traced: Run, am: AmFile) -> list[Quote]:
    """`traced` is a run in which the AM's lines were traced in the steps of the doubts."""
    if not doubts or any(doubt.step not in traced.paths for doubt in doubts):
        return []
    try:
        outline = Outline(am.source)
    except RecursionError:  # A chain of hundreds of `elif`.
        return []
    source = am.source.split("\n")
    lines_run = {line for _, line in traced.arcs}
    if INCOMPLETE in traced.arcs:  # No line is known not to have run.
        lines_run = set(range(len(source) + 1))
    quotes = []
    for line, note in deciding_lines(outline, doubts, traced.paths, lines_run)[:_MOST_QUOTES]:
        lines = outline.by_line[line].quoted_lines
        code = " ".join(source[number - 1].strip() for number in lines)
        if len(code) > _LONGEST_CODE:
            code = f"{code[: _LONGEST_CODE - 3]}..."
        quotes.append(Quote(line=lines.start, code=printable(code), note=note))
    return quotes


def name_doubt(doubt: Doubt) -> str:
    whom = f"for {doubt.component} " if doubt.component else "the assignments "
    return printable(f"{whom}in step {doubt.step}")
