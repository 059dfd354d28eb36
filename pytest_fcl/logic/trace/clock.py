"""The times of a run's steps, as whole microseconds."""

from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

import msgspec
import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.language.intervals import UNITS
from pytest_fcl.logic.language.values import plain, spell

Form = Literal["seconds", "local", "zoned"]
"""A number of seconds, or a date and time without or with a time zone."""

TIME_UNITS = {"us": 1, **UNITS}
"""In microseconds."""

LATEST_SECOND = 10**11
"""Some 3,000 years. A larger number is surely in a smaller unit."""

_EPOCH = datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FORM_NAMES = {
    "seconds": "a number",
    "local": "a date without a time zone",
    "zoned": "a date with a time zone",
}


def parse_time(given: object) -> tuple[int, Form]:
    """Microseconds, which for a date count from 1970. Raises ValueError with the cause."""
    value: Any = plain(given)
    if type(value) in (int, float):
        if abs(value) > LATEST_SECOND:
            raise ValueError(f"The time {spell(value)} is too large for a number of seconds.")
        whole = int(value)
        return whole * 10**6 + round((value - whole) * 1e6), "seconds"
    try:
        text = value.isoformat() if isinstance(value, date) else value.strip()
        moment = datetime.fromisoformat(text)
    except (AttributeError, TypeError, ValueError):
        wanted = 'a number of seconds, a datetime, or text such as "2026-03-04T10:15:00Z"'
        raise ValueError(f"The time is {spell(value)}, but it must be {wanted}.") from None
    form: Form = "zoned" if moment.tzinfo else "local"
    return since_1970(moment), form


def since_1970(moment: datetime) -> int:
    epoch = _ZONED_EPOCH if moment.tzinfo else _EPOCH
    return (moment - epoch) // _MICROSECOND


def spell_time(microseconds: int, form: Form) -> str:
    if form == "seconds":
        whole, fraction = divmod(abs(microseconds), 10**6)
        sign = "-" if microseconds < 0 else ""
        return f"{sign}{whole}.{fraction:06}".rstrip("0").rstrip(".") + " s"
    moment = _EPOCH + microseconds * _MICROSECOND
    text = moment.isoformat(" ")
    if moment.microsecond:
        text = text.removesuffix("000")
    return f"{text}Z" if form == "zoned" else text


def mixed_forms(form: Form, earlier: Form) -> str:
    return f"The time is {_FORM_NAMES[form]}, but the earlier ones are each {_FORM_NAMES[earlier]}."


def in_microseconds(numbers: Array, unit: str) -> Array:
    """Exactly, since the whole part does not pass through a float."""
    whole = numbers.astype(np.int64)
    fraction = np.rint((numbers - whole) * TIME_UNITS[unit])
    return np.asarray(whole * TIME_UNITS[unit] + fraction.astype(np.int64))


def _from_seconds(values: list[Any]) -> Array:
    seconds = np.array(msgspec.convert(values, list[float]))
    if not (np.abs(seconds) <= LATEST_SECOND).all():
        raise ValueError("not a number of seconds")
    return in_microseconds(seconds, "s")


class Clock:
    """Reads the times of one run, in the order of its steps."""

    def __init__(self) -> None:
        self.form: Form = "seconds"
        self.latest: int | None = None

    def read(self, value: object) -> int:
        """Raises ValueError with the cause, and then stays as it was."""
        time, form = parse_time(value)
        if self.latest is not None:
            if form != self.form:
                raise ValueError(mixed_forms(form, self.form))
            if time < self.latest:
                before = self.spell(self.latest)
                raise ValueError(f"The time goes back, from {before} to {self.spell(time)}.")
        self.latest, self.form = time, form
        return time

    def read_alike(self, values: list[Any]) -> Array | None:
        """Many at once. None unless they are in order, and all are like the one before them."""
        if self.latest is None:
            return None
        convert = _from_seconds if self.form == "seconds" else self._from_dates
        try:
            times = convert(values)
        except (TypeError, ValueError, OverflowError):
            return None
        if times[0] < self.latest or (times[1:] < times[:-1]).any():
            return None
        self.latest = int(times[-1])
        return times

    def _from_dates(self, texts: list[str]) -> Array:
        epoch = _ZONED_EPOCH if self.form == "zoned" else _EPOCH
        moments = map(datetime.fromisoformat, texts)
        return np.array([(moment - epoch) // _MICROSECOND for moment in moments], np.int64)

    def spell(self, microseconds: int) -> str:
        return spell_time(microseconds, self.form)
