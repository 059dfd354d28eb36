"""Exceptions, as the errors of a report."""

import traceback

from pytest_fcl.errors import (
    FclError,
    SimulatorError,
    SpecError,
    TraceError,
    WorkerError,
    printable,
)
from pytest_fcl.report.model import Error


def error_of(exception: BaseException) -> Error:
    match exception:
        case SpecError():
            return Error(kind="spec", message=str(exception))
        case SimulatorError():
            return Error(kind="simulator", message=printable(str(exception)))
        case TraceError():
            return Error(kind="trace", message=str(exception))
        case WorkerError():
            return Error(kind="internal", message=printable(str(exception)))
        case FclError():
            return Error(kind="usage", message=printable(str(exception)))
    frames = "".join(traceback.format_exception(exception))
    message = f"This is a fault of pytest-fcl: {exception!r}\n{frames}"
    return Error(kind="internal", message=printable(message))
