"""The hook through which a `conftest.py` or an installed package supplies a simulator."""

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pytest_fcl.adaptation.protocol import Simulator

hookspec = pluggy.HookspecMarker("pytest")


@hookspec(firstresult=True)
def pytest_fcl_simulator(name: str) -> "Simulator | None":
    """Return the simulator that an ADSL calls `name`, or None if it is not yours."""
