"""A table's column of times, as microseconds."""

import re
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.log.rows import Rows
from pytest_fcl.logic.trace.cells import types_of
from pytest_fcl.logic.trace.clock import (
    LATEST_SECOND,
    TIME_UNITS,
    Form,
    in_microseconds,
    mixed_forms,
    parse_time,
    since_1970,
)

_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%b/%Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_DATE_AND_TIME = re.compile(
    r"""(?P<date> .+? )
    (?: [ T:,]+ (?P<hour> \d\d? ) (?P<rest> :\d\d (?: :\d\d (?: [.,]\d+ )? )? )
        \s* (?P<half> [AP]M )?
        \s* (?P<utc> Z | UTC | GMT )? (?P<offset> [-+]\d\d (?: :?\d\d )? )? )?""",
    re.VERBOSE | re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)
_SPREADSHEET_DAYS = 36_526, 54_789
"""The years 2000 to 2049."""
_SPREADSHEET_1970 = 25_569
_CHANGE_MONTHS = (3, 4, 9, 10, 11)
_CHANGE_HOURS = ((6, 23), (7, 0), (7, 1), (7, 2), (7, 3))
"""The weekdays and hours at which some country changes clocks: Saturday 23:00 to Sunday 04:00."""
_AS_ISO = "Write it as in 2026-03-04 10:15:00."


def are_times_of_day(cells: Array) -> bool:
    """Whether these are times such as 10:15:00, with no date, that mostly rise.

    They cannot serve as a clock, since days may lie between two of them. They only show that the
    file does not have its newest row first.
    """
    if not all(type(cell) is str and _TIME_OF_DAY.fullmatch(cell) for cell in cells):
        return False
    clocks = [_iso_clock(_split(f"day {cell}")) for cell in cells]
    falls = sum(later < earlier for earlier, later in pairwise(clocks))
    rises = sum(later > earlier for earlier, later in pairwise(clocks))
    return rises > falls or not falls


def read_times(rows: Rows, name: str, unit: str | None) -> tuple[Array, Form]:
    """The unit is that of numbers. Without one, they are seconds."""
    cells = rows.column(name)
    are_dates = cells.dtype.kind == "M"
    is_empty = np.isnat(cells) if are_dates else np.equal(cells, np.array(None))
    if is_empty.any():
        raise rows.refusal(int(is_empty.argmax()), name, "This row has no time.")
    if are_dates:
        return cells.astype(np.int64), "local"
    if cells.dtype.kind in "if" and cells.ndim == 1:
        if unit == "d" and _may_be_days(cells):
            return _from_spreadsheet(cells), "local"
        return _from_numbers(rows, name, unit), "seconds"
    values = cells.tolist()
    if types_of(values) == {str}:
        if rows.first_texts.get(name):  # the cells above it are numbers
            row = rows.first_texts[name]
            raise rows.refusal(row, name, f"{spell(values[row])} is not a number.")
        values = _moments(rows, name, values)
        if len({moment.tzinfo is None for moment in values}) == 1:
            return np.fromiter(map(since_1970, values), np.int64), parse_time(values[0])[1]
    return _one_by_one(rows, name, values)


def refuse_clock_change(rows: Rows, name: str, times: Array) -> None:
    """Without a zone, an hour that repeats would be sorted into itself, and a skipped one count."""
    gaps = np.diff(times)
    if np.count_nonzero(gaps < 0) > np.count_nonzero(gaps > 0):  # the newest row is first
        gaps = -gaps
    hours = times // TIME_UNITS["h"]
    advice = "Give each time its zone, as in `+01:00` or `Z`."
    falls = np.flatnonzero((gaps <= -TIME_UNITS["min"]) & (np.diff(hours) == 0)) + 1
    for row in falls.tolist():
        if _may_be_changed(hours[row]):
            problem = "The time jumps within an hour that repeats where summer time ends."
            raise rows.refusal(row, name, f"{problem} {advice} If no clock changed, sort the rows.")
    silences = np.flatnonzero(gaps >= TIME_UNITS["h"]) + 1
    if len(gaps) > 1 and len(silences) == 1:  # Where there are more, one is no surprise.
        row = int(silences[0])
        before, after = sorted(hours[row - 1 : row + 1])
        if after - before == 2 and _may_be_changed(before + 1):
            problem = "The time skips an hour that is left out where summer time begins."
            raise rows.refusal(row, name, f"{problem} {advice}")


def _may_be_changed(hours_since_1970: Any) -> bool:
    hour = np.datetime64(int(hours_since_1970), "h").item()
    return hour.month in _CHANGE_MONTHS and (hour.isoweekday(), hour.hour) in _CHANGE_HOURS


def _from_numbers(rows: Rows, name: str, unit: str | None) -> Array:
    cells = rows.columns[name]
    scale = 0.001 if unit == "ns" else TIME_UNITS[unit or "s"]
    is_too_large = np.abs(cells, dtype=float) * scale > LATEST_SECOND * 1e6
    if is_too_large.any():
        row = int(is_too_large.argmax())
        problem = f"{spell(cells[row].item())} is too large for a time in {unit or 'seconds'}."
        advice = f"Give its unit under `log`, as in `time {name} in ms`."
        raise rows.refusal(row, name, f"{problem} {advice}")
    if rows.file and not unit and cells.dtype.kind == "f" and _may_be_days(cells):
        problem = f"{spell(cells[0].item())} may be a spreadsheet's date, which counts days."
        advice = f"Under `log`, write `time {name} in d` or `time {name} in s`."
        raise rows.refusal(0, name, f"{problem} {advice}")
    if unit == "ns":
        return np.asarray(cells.astype(np.int64) // 1000)
    return in_microseconds(cells, unit or "s")


def _from_spreadsheet(days: Array) -> Array:
    """A spreadsheet keeps milliseconds. Finer digits are the error of a fraction of a day."""
    milliseconds = np.rint((days - _SPREADSHEET_1970) * TIME_UNITS["d"] / 1000)
    return np.asarray(milliseconds.astype(np.int64) * 1000)


def _may_be_days(cells: Array) -> bool:
    first, last = _SPREADSHEET_DAYS
    return bool(first < cells.min() and cells.max() < last)


def _one_by_one(rows: Rows, name: str, values: list[Any]) -> tuple[Array, Form]:
    times: list[int] = []
    try:
        first_form = parse_time(values[0])[1]
        for time, form in map(parse_time, values):
            if form != first_form:
                raise ValueError(mixed_forms(form, first_form))
            times.append(time)
    except ValueError as error:
        raise rows.refusal(len(times), name, str(error)) from None
    return np.array(times, np.int64), first_form


def _moments(rows: Rows, name: str, texts: list[str]) -> list[datetime]:
    try:
        return list(map(datetime.fromisoformat, texts))
    except ValueError:
        pass
    dates = _iso_dates(rows, name, [_split(text)["date"] for text in texts])
    moments: list[datetime] = []
    for row, text in enumerate(texts):
        parts = _split(text)
        try:
            moments.append(datetime.fromisoformat(dates[parts["date"]] + _iso_clock(parts)))
        except ValueError:
            raise rows.refusal(row, name, f"{spell(text)} is not a time. {_AS_ISO}") from None
    return moments


def _split(text: str) -> re.Match[str]:
    parts = _DATE_AND_TIME.fullmatch(" ".join(text.split()) or "?")
    assert parts  # the date takes whatever the rest does not
    return parts


def _iso_clock(parts: re.Match[str]) -> str:
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    zone = parts["offset"] or ("Z" if parts["utc"] else "")
    return f"T{hour:02}{parts['rest']}{zone}"


def _iso_dates(rows: Rows, name: str, dates: list[str]) -> dict[str, str]:
    """Each date as ISO text, by the one format that fits them all."""
    readings: dict[str, dict[str, str]] = {form: {} for form in _DATE_FORMATS}
    for date in dict.fromkeys(dates):
        for form in list(readings):
            try:
                readings[form][date] = datetime.strptime(date, form).date().isoformat()
            except ValueError:
                del readings[form]
        if not readings:
            row = dates.index(date)
            cell = spell(rows.columns[name][row])
            like = " like those above it" if row else ""
            raise rows.refusal(row, name, f"{cell} is not a date{like}. {_AS_ISO}")
    chosen, *others = readings.values()
    for date, iso in chosen.items():
        rivals = {other[date] for other in others} - {iso}
        if rivals:
            problem = f"{date} could be {iso} or {min(rivals)}. {_AS_ISO}"
            raise rows.refusal(dates.index(date), name, problem)
    return chosen
