"""Verify generated adaptation managers against temporal constraints.

pytest imports this package in every run, so each public name is loaded on first use.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_fcl.adaptation.controller import AmError
    from pytest_fcl.adaptation.guarding import Fallback
    from pytest_fcl.adaptation.manager import Manager
    from pytest_fcl.adaptation.monitor import Monitor
    from pytest_fcl.adaptation.protocol import Assignment, Outcome, Simulation, State
    from pytest_fcl.errors import FclError, SimulatorError, SpecError, TraceError
    from pytest_fcl.logic.check import check
    from pytest_fcl.logic.explain.violation import Violation
    from pytest_fcl.logic.monitor.obligations import Obligation
    from pytest_fcl.logic.trace.trace import Trace
    from pytest_fcl.report.model import Report
    from pytest_fcl.verifier.verify import verify
    from pytest_fcl.yaml_file import read_yaml

_HOMES = {
    "AmError": "adaptation.controller",
    "Assignment": "adaptation.protocol",
    "Fallback": "adaptation.guarding",
    "FclError": "errors",
    "Manager": "adaptation.manager",
    "Monitor": "adaptation.monitor",
    "Obligation": "logic.monitor.obligations",
    "Outcome": "adaptation.protocol",
    "Report": "report.model",
    "Simulation": "adaptation.protocol",
    "SimulatorError": "errors",
    "SpecError": "errors",
    "State": "adaptation.protocol",
    "Trace": "logic.trace.trace",
    "TraceError": "errors",
    "Violation": "logic.explain.violation",
    "check": "logic.check",
    "read_yaml": "yaml_file",
    "verify": "verifier.verify",
}

__all__ = [
    "AmError",
    "Assignment",
    "Fallback",
    "FclError",
    "Manager",
    "Monitor",
    "Obligation",
    "Outcome",
    "Report",
    "Simulation",
    "SimulatorError",
    "SpecError",
    "State",
    "Trace",
    "TraceError",
    "Violation",
    "check",
    "read_yaml",
    "verify",
]

# `specs` and `domains` are installed inside this package. In a checkout they stand beside it.
if not Path(__file__).with_name("specs").is_dir():
    __path__.append(str(Path(__file__).parents[1]))


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
