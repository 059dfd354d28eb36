"""Numbers as users type them in options, and as messages show them."""

from contextlib import suppress

from pytest_fcl import limits
from pytest_fcl.errors import FclError


def whole_number(option: str, given: object, least: int, most: int) -> int:
    with suppress(ValueError):
        if least <= int(str(given)) <= most:
            return int(str(given))
    raise FclError(
        f"{option} must be a whole number from {least:,} to {most:,}, and not `{given}`."
    )


def seconds(option: str, given: object) -> float:
    with suppress(ValueError):
        if 0 < float(str(given)) <= limits.TIMEOUT_SECONDS:
            return float(str(given))
    raise FclError(f"{option} must be seconds, above 0 and up to a day, and not `{given}`.")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: float) -> str:
    """Rounding never turns a near miss into none or all."""
    rounded = round(part * 100, 1)
    if rounded in (0, 100):
        return f"{part * 100:.6g}%"
    return f"{rounded:g}%"


def significant(value: float, digits: int) -> float:
    """Rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")


def figure(value: float | None) -> str:
    if value is None:
        return "none"
    if abs(value) >= 1:
        value = round(value, 3)
    return f"{value:.6g}"
