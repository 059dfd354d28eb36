"""The part of a run that shows a failure, as data of bounded size."""

from msgspec import Struct

from pytest_fcl.logic.explain.wording import Steps

Readings = list[tuple[int, int, float | str]]
"""First step, last step and value. All but finite numbers are spelled as text."""


class Row(Struct):
    component: str
    stays: list[tuple[int, int, int | None]]
    """First step, last step, and an index of `Timeline.groups`; None while it is in no group."""


class Bound(Struct):
    """What a track's values are compared with."""

    operator: str
    term: str
    readings: Readings


class Track(Struct):
    """Something that the constraint reads."""

    term: str
    readings: Readings
    bound: Bound | None = None
    note: str = ""
    """Which components the term's variables stand for."""


class Timeline(Struct, kw_only=True):
    shown: Steps
    length: int
    """The steps of the whole run. A step after them is its final state."""
    window: Steps | None
    """The steps that the violation speaks of."""
    misses: list[Steps] = []
    """Those of them that fell short."""
    focus: int | None = None
    """The step to look at first."""
    component: str | None
    groups: list[str]
    rows: list[Row]
    omitted: int
    """Components that have no row."""
    tracks: list[Track]
    times: list[str] = []
    """Of the shown steps, if the run has a clock."""
