"""Lays a timeline out as lanes that stretch to any width.

Paths count steps across, which keeps them short. Labels are placed in percent of the width.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pytest_fcl.logic.explain.wording import Steps, name_steps
from pytest_fcl.report.timeline import Readings, Row, Timeline, Track

CLOSE_UP_STEPS = 12
LONGEST_WITHOUT_CLOSE_UP = 40
CURVE_HEIGHT = 56
COLOURS = 18
"""The style sheet has the classes `g0` and up."""
CHARACTERS_ACROSS = {"narrow": 40, "wide": 140}
"""How many fit into a lane, on a phone and on a desktop."""

T = TypeVar("T")


class Label(NamedTuple):
    left: float
    """Its middle, in percent."""
    text: str
    screen: str
    """The smallest screen that has room for it."""
    top: int = 10


@dataclass
class Lane:
    name: str
    bars: dict[tuple[str, str], str] = field(default_factory=lambda: defaultdict(str))
    """Paths, by style and meaning."""
    labels: list[Label] = field(default_factory=list)
    track: Track | None = None
    curve: str = ""
    bound: str = ""
    scale: tuple[str, str] | None = None
    """The highest value and the lowest."""


def draw(timeline: Timeline) -> list["Picture"]:
    """All the shown steps, after a close-up if they are many."""
    first, last = timeline.shown
    whole = Picture(timeline, timeline.shown)
    if last - first < LONGEST_WITHOUT_CLOSE_UP or not timeline.focus:
        return [whole]
    start = max(first, min(timeline.focus - CLOSE_UP_STEPS // 2, last - CLOSE_UP_STEPS + 1))
    return [Picture(timeline, (start, start + CLOSE_UP_STEPS - 1)), whole]


def name_window(timeline: Timeline) -> str:
    first, last = timeline.window or timeline.shown
    parts = []
    if first <= timeline.length:
        parts.append(name_steps((first, min(last, timeline.length))))
    if last > timeline.length:
        parts.append("the final state")
    return " and ".join(parts)


class Picture:
    def __init__(self, timeline: Timeline, steps: Steps) -> None:
        self._timeline = timeline
        self._first, self._last = self.steps = steps
        self.width = self._last - self._first + 1
        self.ticks = self._ticks(self._step_names())
        self.times = self._ticks(dict(enumerate(_without_day(timeline.times), timeline.shown[0])))
        self.window = self._path([timeline.window] if timeline.window else [])
        self.misses = self._path(timeline.misses)
        self.rows = [lane for lane in map(self._row, timeline.rows) if lane.bars]
        self.tracks = [self._track(track) for track in timeline.tracks]

    def _row(self, row: Row) -> Lane:
        lane = Lane(row.component)
        for first, last, group in self._visible(row.stays):
            if group is None:
                meaning = "no assignment" if self._timeline.groups else "exists"
                lane.bars["none", meaning] += self._bar(first, last)
            else:
                name = self._timeline.groups[group]
                lane.bars[f"g{group % COLOURS}", name] += self._bar(first, last)
                lane.labels += self._label(first, last, name)
        return lane

    def _track(self, track: Track) -> Lane:
        lane = Lane(track.term, track=track)
        values = self._numbers(track.readings)
        bounds = self._numbers(track.bound.readings) if track.bound else []
        for first, last, word in self._visible(track.readings):
            if isinstance(word, str):
                lane.bars["word", word] += self._bar(first, last, gap=0.06)
                lane.labels += self._label(first, last, word)
        if not values:
            return lane
        low = min(value for _, _, value in values + bounds)
        high = max(value for _, _, value in values + bounds)

        def depth(value: float) -> int:
            part = (high - value) / (high - low) if high > low else 0.5
            return round(16 + part * (CURVE_HEIGHT - 20))

        lane.curve = self._curve([(first, last, depth(value)) for first, last, value in values])
        lane.bound = self._curve([(first, last, depth(value)) for first, last, value in bounds])
        lane.scale = _short(high), _short(low)
        if self.width <= LONGEST_WITHOUT_CLOSE_UP:
            for first, last, value in values:
                lane.labels += self._label(first, last, _short(value), top=depth(value) - 8)
        return lane

    def _visible(self, stretches: Sequence[tuple[int, int, T]]) -> Iterator[tuple[int, int, T]]:
        for first, last, value in stretches:
            if first <= self._last and last >= self._first:
                yield max(first, self._first), min(last, self._last), value

    def _numbers(self, readings: Readings) -> list[tuple[int, int, float]]:
        visible = self._visible(readings)
        return [
            (first, last, value) for first, last, value in visible if not isinstance(value, str)
        ]

    def _curve(self, levels: list[tuple[int, int, int]]) -> str:
        path, previous = "", None
        for first, last, depth in levels:
            if previous == first - 1:
                path += f"V{depth}"
            else:
                path += f"M{first - self._first} {depth}"
            path += f"h{last - first + 1}"
            previous = last
        return path

    def _bar(self, first: int, last: int, gap: float = 0) -> str:
        return f"M{first - self._first} 10h{last - first + 1 - gap:g}"

    def _path(self, stretches: list[Steps]) -> str:
        visible = self._visible([(first, last, None) for first, last in stretches])
        return "".join(self._bar(first, last) for first, last, _ in visible)

    def _label(self, first: int, last: int, text: str, top: int = 10) -> list[Label]:
        """The text over these steps, if it fits on some screen."""
        for screen, characters in CHARACTERS_ACROSS.items():
            if len(text) + 0.5 <= characters * (last - first + 1) / self.width:
                return [Label(self._percent((first + last) / 2), text, screen, top)]
        return []

    def _step_names(self) -> dict[int, str]:
        names = {step: str(step) for step in range(self._first, self._last + 1)}
        if self._last > self._timeline.length:
            names[self._last] = "end"
        return names

    def _ticks(self, names: dict[int, str]) -> list[Label]:
        longest = max(map(len, names.values()), default=0) + 1.5
        ticks: dict[int, Label] = {}
        every = 1
        for screen in "wide", "narrow":
            room = CHARACTERS_ACROSS[screen] / self.width
            gaps = [gap for gap in (1, 2, 5, 10, 20, 50, 100, 200) if gap % every == 0]
            every = next((gap for gap in gaps if gap * room >= longest), gaps[-1])
            for step, name in names.items():
                to_edge = min(step - self._first, self._last - step)
                fits = to_edge >= 0 and (to_edge + 0.5) * room + 2 > len(name) / 2
                if fits and step % every == 0:
                    ticks[step] = Label(self._percent(step), name, screen)
        return list(ticks.values())

    def _percent(self, step: float) -> float:
        return round(100 * (step + 0.5 - self._first) / self.width, 1)


def _without_day(times: list[str]) -> list[str]:
    """The message beside the timeline gives the day."""
    days = {time[: len("2026-03-04 ")] for time in times}
    if len(days) == 1 and ":" in times[0]:
        return [time.partition(" ")[2] for time in times]
    return times


def _short(value: float) -> str:
    return f"{value:.0f}" if value == int(value) else f"{value:.4g}"
