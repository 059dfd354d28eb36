"""Values on the command line, and errors as the report has them."""

import traceback
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_fcl.errors import FclError, SimulatorError, SpecError, TraceError, printable
from pytest_fcl.report.model import Error

_LONGEST_TIMEOUT = 1_000_000


def whole_number(what: str, text: str, least: int, most: int) -> int:
    with suppress(ValueError):
        if least <= int(text) <= most:
            return int(text)
    raise FclError(f"{what} must be a whole number from {least:,} to {most:,}, and not `{text}`.")


def seconds(what: str, text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= _LONGEST_TIMEOUT:
            return float(text)
    raise FclError(f"{what} must be seconds, above 0 and up to a million, and not `{text}`.")


def located(config: pytest.Config, text: str) -> Path:
    """Absolute, since a user's test may change the working folder."""
    return config.invocation_params.dir / Path(text).expanduser()


def error_of(exception: BaseException) -> Error:
    match exception:
        case SpecError():
            return Error(kind="spec", message=str(exception))
        case SimulatorError():
            return Error(kind="simulator", message=printable(str(exception)))
        case TraceError():
            return Error(kind="trace", message=str(exception))
        case FclError():
            return Error(kind="usage", message=printable(str(exception)))
    frames = "".join(traceback.format_exception(exception))
    message = f"This is a fault of pytest-fcl: {exception!r}\n{frames}"
    return Error(kind="internal", message=printable(message))
