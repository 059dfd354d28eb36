"""Finds out whether runs repeat, and whose fault it is if they do not."""

from typing import Literal

from pytest_fcl.adaptation.driver import Driver
from pytest_fcl.adaptation.observer import Observer
from pytest_fcl.adaptation.run import Run
from pytest_fcl.adaptation.script import as_observed, checksum, replay, script_of


def who_varies(driver: Driver, run: Run, again: Run) -> Literal["am", "simulator"] | None:
    """For two runs of one case."""
    if _course(again) == _course(run):
        return None
    if _state_differs_first(run, again, driver.observer):
        return "simulator"
    if any(replay(script_of(one, driver), driver) for one in (run, again)):
        return "simulator"
    return "am"


def _course(run: Run) -> int:
    faults = [(fault.code, fault.steps) for fault in run.faults]
    return checksum((run.steps, run.metrics, faults))


def _state_differs_first(run: Run, again: Run, observer: Observer) -> bool:
    """Proof against a simulator, even one whose replays happen to match."""
    for index, (one, other) in enumerate(zip(run.steps, again.steps, strict=False)):
        if checksum(as_observed(one, observer)) != checksum(as_observed(other, observer)):
            return True
        place = slice(index, index + 1)
        if checksum((one, run.lines[place])) != checksum((other, again.lines[place])):
            return False
    # The same assignments throughout, and yet another end.
    return not run.stopped and not again.stopped and run.faults == again.faults
