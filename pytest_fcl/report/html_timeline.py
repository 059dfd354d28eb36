"""Lays a timeline out as the shapes of an SVG picture."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_fcl.logic.explain.violation import name_steps
from pytest_fcl.report.timeline import Row, Timeline, Track

WIDTH = 1100
MARGIN = 190
"""On the left, for the names."""
AXIS_HEIGHT = 24
ROW_HEIGHT = 20
CURVE_HEIGHT = 42
CHARACTER_WIDTH = 6.2
COLOURS = 12
"""The style sheet has the classes `g0` and up."""


class Text(NamedTuple):
    x: int
    y: int
    text: str


class Name(NamedTuple):
    y: int
    short: str
    full: str
    marked: bool


@dataclass
class Picture:
    """Paths count steps across and pixels down, which keeps them short. `transform` fits them."""

    width: int = WIDTH
    margin: int = MARGIN
    height: int = AXIS_HEIGHT
    transform: str = ""
    bars: dict[tuple[str, str], str] = field(default_factory=lambda: defaultdict(str))
    """By style and label."""
    words: str = ""
    """The bars behind values that are not numbers."""
    curves: str = ""
    rules: list[int] = field(default_factory=list)
    names: list[Name] = field(default_factory=list)
    labels: list[Text] = field(default_factory=list)
    scales: list[Text] = field(default_factory=list)
    ticks: list[Text] = field(default_factory=list)
    window: tuple[int, int] | None = None
    """Its left edge and its width."""
    failing: str = ""
    """The window, in words."""
    marked_row: int | None = None


def draw(timeline: Timeline) -> Picture:
    painter = _Painter(timeline)
    for row in timeline.rows:
        painter.add_row(row)
    for track in timeline.tracks:
        painter.add_track(track)
    return painter.picture


def _name_window(first: int, last: int, length: int) -> str:
    steps = [name_steps((first, min(last, length)))] if first <= length else []
    return " and ".join(steps + ["the final state"] * (last > length))


class _Painter:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._first, self._last = timeline.shown
        self._step_width = min(90, (WIDTH - MARGIN - 10) / (self._last - self._first + 1))
        self.picture = Picture(
            transform=f"translate({MARGIN}) scale({self._step_width:.5f} 1)", ticks=self._ticks()
        )
        if timeline.window:
            left = self._x(max(timeline.window[0], self._first))
            self.picture.window = left, self._x(min(timeline.window[1], self._last) + 1) - left
            self.picture.failing = _name_window(*timeline.window, timeline.length)

    def add_row(self, row: Row) -> None:
        marked = row.component == self._timeline.component
        y = self._add_lane(row.component, ROW_HEIGHT, marked)
        if marked:
            self.picture.marked_row = y - ROW_HEIGHT // 2
        for first, last, group in row.stays:
            if group is None:
                self.picture.bars["none", "no assignment"] += self._bar(first, last, y)
            else:
                label = self._timeline.groups[group]
                self.picture.bars[f"g{group % COLOURS}", label] += self._bar(first, last, y)
                self._label(first, last, y, label)

    def add_track(self, track: Track) -> None:
        self.picture.height += 4
        self.picture.rules.append(self.picture.height)
        self.picture.height += 2
        numbers = [one for one in track.readings if not isinstance(one[2], str)]
        y = self._add_lane(track.term, CURVE_HEIGHT if numbers else ROW_HEIGHT)
        if numbers:
            self._add_curve([(first, last, float(value)) for first, last, value in numbers], y)
        for first, last, value in track.readings:
            if isinstance(value, str):
                self.picture.words += self._bar(first, last, y, gap=0.06)
                self._label(first, last, y, value)

    def _add_curve(self, readings: list[tuple[int, int, float]], middle: int) -> None:
        low, high = (extreme(value for _, _, value in readings) for extreme in (min, max))
        bottom, rise = middle + CURVE_HEIGHT // 2 - 2, CURVE_HEIGHT - 18
        crowded, previous = False, None
        for first, last, value in readings:
            y = bottom - round(rise * ((value - low) / (high - low) if high > low else 0.5))
            start = f"V{y}" if previous == first - 1 else f"M{first - self._first} {y}"
            self.picture.curves += f"{start}h{last - first + 1}"
            previous = last
            text = f"{value:.0f}" if value.is_integer() else f"{value:.4g}"
            crowded |= not self._label(first, last, y - 7, text)
        if crowded:
            self.picture.scales.append(Text(MARGIN - 8, middle + 13, f"{low:.6g} to {high:.6g}"))

    def _add_lane(self, name: str, height: int, marked: bool = False) -> int:
        """Gives its middle."""
        middle = self.picture.height + height // 2
        self.picture.height += height
        room = int(MARGIN / CHARACTER_WIDTH) - 3
        short = name if len(name) <= room else f"{name[: room // 2]}…{name[-(room // 2) :]}"
        self.picture.names.append(Name(middle, short, name, marked))
        return middle

    def _bar(self, first: int, last: int, y: int, gap: float = 0) -> str:
        return f"M{first - self._first} {y}h{last - first + 1 - gap:g}"

    def _label(self, first: int, last: int, y: int, text: str) -> bool:
        """Writes the text over these steps, if it fits."""
        fits = len(text) * CHARACTER_WIDTH + 4 <= (last - first + 1) * self._step_width
        if fits:
            self.picture.labels.append(Text(self._x((first + last + 1) / 2), y, text))
        return fits

    def _ticks(self) -> list[Text]:
        steps = range(self._first, min(self._last, self._timeline.length) + 1)
        room = max(26, (len(str(self._last)) + 2) * CHARACTER_WIDTH)
        every = next(gap for gap in (1, 2, 5, 10, 20, 50) if gap * self._step_width >= room)
        ticks = {step: str(step) for step in steps if step % every == 0}
        if self._last > self._timeline.length and every == 1:
            ticks[self._last] = "end"
        return [Text(self._x(step + 0.5), 10, text) for step, text in ticks.items()]

    def _x(self, step: float) -> int:
        return round(MARGIN + (step - self._first) * self._step_width)
