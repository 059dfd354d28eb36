"""What a `log` declaration says, and the trace that it makes of a table."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise, starmap
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pytest_fcl import limits
from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined, offsets_of, stable_order
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.language.arithmetic import LARGE
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.schema import ComponentSet, Fields, Schema, in_any_case
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.log.dates import are_times_of_day, read_times, refuse_clock_change
from pytest_fcl.logic.log.rows import Rows
from pytest_fcl.logic.trace.cells import flattened, types_of
from pytest_fcl.logic.trace.census import Census
from pytest_fcl.logic.trace.clock import Form
from pytest_fcl.logic.trace.columns import Piece
from pytest_fcl.logic.trace.trace import Members, Trace
from pytest_fcl.logic.trace.validation import NO_STEPS, same_id


@dataclass(frozen=True)
class LogComponent:
    """`component Request by req until event == "response"`"""

    noun: str
    set_name: str
    column: str
    until: Node | None


@dataclass(frozen=True)
class Log:
    time: str | None = None
    """If none is named, a column called `time` is the one."""
    unit: str | None = None
    components: tuple[LogComponent, ...] = ()

    def schema(self, table: Schema) -> Schema:
        """A component's attributes are the columns."""
        sets = {one.set_name: ComponentSet(one.noun, table.values) for one in self.components}
        return msgspec.structs.replace(table, components=sets)


@dataclass(frozen=True)
class _SortedColumns:
    """A table's columns, in the order of its steps."""

    rows: Rows
    order: Array | slice

    @property
    def fields(self) -> Fields:
        return {name: kind for name, kind in self.rows.kinds.items() if name in self.rows.columns}

    def pieces(self, path: str, among: Array | None = None) -> list[Piece]:
        if path not in self.rows.columns:
            return []
        cells = self.rows.columns[path]
        if cells.dtype.kind == "M":
            cells = cells.astype(object)
        return [(slice(0, len(cells)), cells[self.order])]


class _Updates(NamedTuple):
    """The rows of one type's components, by component and then by step."""

    ids: list[Any]
    codes: Array
    steps: Array
    spans: Array
    """For how many steps each is its component's latest row."""
    begins: Array
    """Whether each starts a life."""


def trace_of_rows(rows: Rows, log: Log) -> Trace:
    if not rows.length:
        place = f"{rows.file}: " if rows.file else ""
        raise TraceError(place + NO_STEPS)
    order: Array | slice = slice(None)
    times: Array | None = None
    form: Form = "seconds"
    time = in_any_case(log.time or "time", rows.columns)
    if log.time or (time in rows.columns and not are_times_of_day(rows.columns[time])):
        times, form = read_times(rows, time, log.unit)
        if form == "local":
            refuse_clock_change(rows, time, times)
        order = _order_of(times, rows, is_doubtful=not log.time and form == "seconds")
        times = times[order]
    trace = Trace(
        schema=log.schema(rows.schema),
        run_starts=np.array([0, rows.length]),
        signals=_SortedColumns(rows, order),
        times=times,
        time_form=form,
        locate=lambda step: rows.locate(int(np.arange(rows.length)[order][step])),
    )
    return _with_components(trace, rows, order, log) if log.components else trace


def refuse_endless(rows: Rows, log: Log) -> None:
    """Refuses a log whose first rows already have too many components that never end."""
    for component in log.components:
        if not component.until:
            ids = len(set(rows.column(component.column).tolist()) - {None})
            # Even at one new component a row, this many component-steps have added up.
            if ids * (ids + 1) // 2 > limits.LOG_COMPONENT_ROWS:
                raise _too_crowded(rows, component, ids)


def _order_of(times: Array, rows: Rows, is_doubtful: bool) -> Array | slice:
    """`is_doubtful` says that the numbers were not declared as times, and so may be durations."""
    gaps = np.diff(times)
    if (gaps >= 0).all():
        return slice(None)
    if (gaps <= 0).all():
        return slice(None, None, -1)  # newest first, and so are the rows that share a time
    if is_doubtful:
        declaration = "write `time time` under `log`" if rows.file else 'pass `time="time"`'
        advice = f"To have the rows sorted by it, {declaration}. If it is no time, rename it."
        raise rows.refusal(int(np.argmax(gaps < 0)) + 1, "time", f"The time goes back. {advice}")
    return np.argsort(times, kind="stable")


def _with_components(trace: Trace, rows: Rows, order: Array | slice, log: Log) -> Trace:
    types = [_updates(trace, rows, order, one) for one in log.components]
    sizes = [int(updates.spans.sum()) for updates in types]
    if sum(sizes) > limits.LOG_COMPONENT_ROWS:
        raise _too_crowded(rows, log.components[np.argmax(sizes)], max(sizes) // rows.length)

    # Each type has its own codes, since a request and a host may both be called 1.
    first_codes = offsets_of(np.array([len(updates.ids) for updates in types]))
    codes = joined([one.codes + first for one, first in zip(types, first_codes, strict=False)])
    steps = joined([updates.steps for updates in types])
    spans = joined([updates.spans for updates in types])
    births = np.flatnonzero(joined([updates.begins for updates in types]))
    life_spans = np.diff(offsets_of(spans)[births], append=sum(sizes))
    ids = np.fromiter(flattened([updates.ids for updates in types]), object)

    set_rows = starmap(range, pairwise([0, *accumulate(sizes)]))
    return replace(
        trace,
        census=Census(ids, codes[births], steps[births], life_spans),
        members={one.set_name: Members(next(set_rows)) for one in log.components},
        latest_steps=np.repeat(steps.astype(np.int32), spans),
    )


def _updates(trace: Trace, rows: Rows, order: Array | slice, component: LogComponent) -> _Updates:
    ids, codes = _ids(rows, component.column)
    codes = codes[order]
    steps = np.flatnonzero(codes >= 0)
    ends = np.zeros(len(steps), bool)
    if component.until and len(steps):
        try:
            with np.errstate(all="ignore"):
                ends = Evaluator(trace, exact=True).truths(component.until, Points(trace, steps))
        except TraceError as error:
            raise TraceError(f"{trace.locate(error.step or 0)}: {error}") from None
    by_component = stable_order(codes[steps])
    steps, ends = steps[by_component], ends[by_component]
    codes = codes[steps]

    is_last = np.diff(codes, append=-1) != 0
    stops = np.where(is_last, rows.length, np.roll(steps, -1))
    spans = np.where(ends, 1, stops - steps)
    return _Updates(ids, codes, steps, spans, begins=np.roll(is_last | ends, 1))


def _ids(rows: Rows, column: str) -> tuple[list[Any], Array]:
    """The distinct ids, and each row's place among them: -1 where it has none."""
    cells = rows.column(column).tolist()
    if not types_of(cells) <= {str, int, type(None)}:
        cells = [_as_id(rows, column, row, cell) for row, cell in enumerate(cells)]
    code_of: dict[Any, int] = defaultdict(count().__next__, {None: -1})
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    ids = list(code_of)[1:]
    if len(types_of(ids)) > 1:
        texts = {one for one in ids if type(one) is str}
        for number in (one for one in ids if type(one) is int and str(one) in texts):
            raise rows.refusal(cells.index(number), column, same_id(number, str(number)))
    return ids, codes


def _as_id(rows: Rows, column: str, row: int, cell: object) -> object:
    if type(cell) is float and cell.is_integer() and abs(cell) < LARGE:
        return int(cell)  # pandas writes 7.0 in a column that has empty cells
    if cell is None or type(cell) in (str, int):
        return cell
    raise rows.refusal(row, column, f"An id is a string or a whole number, not {spell(cell)}.")


def _too_crowded(rows: Rows, component: LogComponent, alive: int) -> TraceError:
    crowd = f"With {alive:,} or more {component.set_name} alive at once"
    declared = f"component {component.noun} by {component.column}"
    advice = f"Say when one ends, with `{declared} until ...`, or split the log."
    if component.until:
        advice = f"Make the `until` of `{declared}` end each one, or split the log."
    size = f"its living components × rows are past the limit of {limits.LOG_COMPONENT_ROWS:,}"
    return TraceError(f"{rows.file} is too large. {crowd}, {size}. {advice}")
