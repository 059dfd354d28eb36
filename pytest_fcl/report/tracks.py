"""Reads the values that a formula judges, and their bounds, over the steps of a timeline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.arithmetic import LARGE
from pytest_fcl.logic.language.formula import Formula, Node
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.timeline import Bound, Readings, Track

MOST_ENTRIES = 3
"""A longer vector is shown as text."""
MOST_CHARACTERS = 60

T = TypeVar("T")

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_UNREADABLE = object()


class TrackReader:
    def __init__(self, trace: Trace, steps: Array, suspect: int | None) -> None:
        """`suspect` is the code of the component that the violation names."""
        self._trace, self._steps, self._suspect = trace, steps, suspect
        self._evaluator = Evaluator(trace, exact=True)

    def of_formula(self, formula: Formula) -> list[Track]:
        tracks: list[Track] = []
        points = Points(self._trace, self._steps)
        with np.errstate(all="ignore"):
            for part in formula.parts:
                for track in self._below(part.formula, points):
                    if track.readings and track not in tracks:
                        tracks.append(track)
        bounded = {track.term for track in tracks if track.bound}
        return [track for track in tracks if track.bound or track.term not in bounded]

    def of_parameters(self, codes: list[int], formula: Formula | None) -> list[Track]:
        """The parameters of the first of these components that has any.

        Those that the formula reads have their tracks already.
        """
        nodes = formula.walk() if formula else ()
        read = {node.path for node in nodes if isinstance(node, core.Attribute)}
        sets = self._trace.schema.components.values()
        names = sorted({name for one in sets for name in one.parameters} - read)
        for code in codes:
            tracks = [track for name in names for track in self._of_parameter(code, name)]
            if tracks:
                return tracks
        return []

    def _of_parameter(self, code: int, name: str) -> Iterator[Track]:
        census, column = self._trace.census, self._trace.attribute(name)
        rows = census.find(np.full(len(self._steps), code), self._steps)
        rows = rows[rows >= 0]
        if column.present is not None:
            rows = rows[column.present[rows]]
        term = f"{census.ids[code]}.{name}"
        readings: dict[str, dict[int, float | str]] = defaultdict(dict)
        for step, value in zip(census.steps[rows], column.values[rows].tolist(), strict=True):
            number = self._trace.number_of(step)
            if isinstance(value, tuple | list) and len(value) <= MOST_ENTRIES:
                for index, entry in enumerate(value):
                    readings[f"{term}[{index}]"][number] = _reading(entry)
            elif value is not None:
                readings[term][number] = _reading(value)
        for term, values in readings.items():
            yield Track(term, stretches_of(values, values.values()))

    def _below(self, node: Node, points: Points) -> Iterator[Track]:
        match node:
            case core.Not() | core.Window():
                yield from self._below(node.body, points)
            case core.Connective() | core.Until():
                yield from self._below(node.left, points)
                yield from self._below(node.right, points)
            case core.Quantifier(is_implicit=False):
                yield from self._of_member(node, points)
            case core.Compare():
                yield from self._of_comparison(node, points)
            case core.Member(domain=core.Ensemble()):
                pass  # The rows show it.
            case _ if _reads_the_run(node):
                yield self._track(node, points)

    def _of_comparison(self, node: core.Compare, points: Points) -> Iterator[Track]:
        value, operator, bound = node.left, node.operator, node.right
        if not _reads_the_run(value):
            value, operator, bound = bound, _MIRRORED.get(operator, operator), value
        if not _reads_the_run(value):
            return
        track, limit = self._track(value, points), self._track(bound, points)
        if _has_numbers(track) and _has_numbers(limit):
            track.bound = Bound(operator, limit.term, limit.readings)
            track.note = self._note(node, points)
            yield track
            return
        for side, one in (value, track), (bound, limit):
            is_id = isinstance(side, core.Attribute) and side.path == "id"
            if _reads_the_run(side) and not is_id:
                yield one

    def _of_member(self, node: core.Quantifier, points: Points) -> Iterator[Track]:
        """Follows the violation's component, or else whichever member decides in each step."""
        try:
            owners, members = self._evaluator.bindings(node, points)
        except TraceError:
            return
        census, rows = self._trace.census, members.rows[node.variable]
        is_taken = any(self._suspect in census.codes[bound] for bound in points.rows.values())
        is_suspect = census.codes[rows] == self._suspect
        if node.universal and is_suspect.any() and not is_taken:
            life = census.find(np.full(len(points), self._suspect), points.steps)
            yield from self._below(node.body, points.binding(node.variable, life).where(life >= 0))
            return
        truths = self._values(node.body, members)
        agrees = np.array([truth == node.universal for truth in truths], bool)
        order = np.lexsort((~is_suspect, agrees, owners))
        firsts = np.unique(owners[order], return_index=True)[1]
        yield from self._below(node.body, members.take(order[firsts]))

    def _track(self, node: Node, points: Points) -> Track:
        trace = self._trace
        if node.names_ensemble:  # The final state has no assignments.
            points = points.where(points.steps <= trace.last_steps[trace.runs_of(points.steps)])
        numbers, readings = [], []
        for step, value in zip(points.steps.tolist(), self._values(node, points), strict=True):
            if value is not _UNREADABLE:
                numbers.append(trace.number_of(step))
                readings.append(_reading(value))
        found: Readings = stretches_of(numbers, readings)
        return Track(node.text, found, note=self._note(node, points))

    def _values(self, node: Node, points: Points) -> list[Any]:
        """A formula may guard a term, so the term alone need not be readable at every point."""
        if not len(points):
            return []
        try:
            return list(self._evaluator.values(node, points).tolist())
        except TraceError:
            if len(points) == 1:
                return [_UNREADABLE]
        halves = np.array_split(np.arange(len(points)), 2)
        return [value for half in halves for value in self._values(node, points.take(half))]

    def _note(self, node: Node, points: Points) -> str:
        notes = []
        for variable in sorted(node.free):
            ids = {str(self._trace.id_of(row)) for row in points.rows[variable].tolist()}
            who = min(ids) if len(ids) == 1 else "the member that decides each step"
            notes.append(f"{variable.partition('#')[0]} is {who}")
        return "; ".join(notes)


def _reads_the_run(node: Node) -> bool:
    sources = core.Signal | core.Attribute | core.Population | core.Ensemble | core.Removed
    return any(isinstance(part, sources) for part in node.walk())


def _has_numbers(track: Track) -> bool:
    return any(isinstance(value, float) for _, _, value in track.readings)


def _reading(value: Any) -> float | str:
    if type(value) in (int, float) and abs(value) < LARGE:
        return float(value)
    text = value if isinstance(value, str) else spell(value)
    return text[:MOST_CHARACTERS]


def stretches_of(numbers: Iterable[int], values: Iterable[T]) -> list[tuple[int, int, T]]:
    """Consecutive steps with equal values, as their first step, their last and the value."""
    stretches: list[tuple[int, int, T]] = []
    for number, value in zip(numbers, values, strict=True):
        first = number
        if stretches and stretches[-1][1:] == (number - 1, value):
            first = stretches.pop()[0]
        stretches.append((first, number, value))
    return stretches
