"""Results travel as data on pytest's reports, so xdist needs no special case."""

import json
from typing import Self

import pytest
from msgspec import Struct, convert

from pytest_fcl.report.model import Error, Item
from pytest_fcl.verifier.summary import StateSummary, as_json

_ATTRIBUTE = "fcl_delivery"


class Delivery(Struct):
    item: Item
    summary: StateSummary | None = None
    """With the first item of its initial state that a process runs."""
    error: Error | None = None

    def put_on(self, report: pytest.TestReport) -> None:
        setattr(report, _ATTRIBUTE, as_json(self))

    @classmethod
    def on(cls, report: pytest.TestReport) -> Self | None:
        text = getattr(report, _ATTRIBUTE, None)
        return convert(json.loads(text), cls) if text else None
