"""Chooses the steps and components that a timeline shows, and reads them from a trace."""

import numpy as np

from pytest_fcl.adaptation.run import Fault
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.explain.wording import Steps
from pytest_fcl.logic.language.formula import Ensemble, Formula
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.timeline import Row, Timeline
from pytest_fcl.report.tracks import TrackReader, stretches_of

MOST_STEPS = 301
MOST_ROWS = 24
MOST_TRACKS = 8
MOST_CELLS = 3_000
MOST_INSTANCES = 8
"""Beyond this, an ensemble's instances are shown as one group."""


class TimelineReader:
    def __init__(
        self, trace: Trace, run: int, violation: Violation | Fault, formula: Formula | None
    ) -> None:
        """A fault of a generic constraint has no formula."""
        self._trace, self._census = trace, trace.census
        self._violation, self._formula = violation, formula
        self._start = int(trace.run_starts[run])
        self._length = int(trace.lengths[run])
        recorded = int(trace.run_ends[run]) - self._start + 1
        self._window = violation.steps or (1, recorded)
        self._misses, self._focus = [self._window], self._window[0]
        if isinstance(violation, Violation):
            self._misses = list(violation.misses) or self._misses
            self._focus = violation.example or self._misses[0][0]
        elif self._window[1] > recorded:
            # The step in which the AM failed belongs to the run, though it was never recorded.
            self._length = self._window[1]
        first, last = self._shown = _steps_around(self._focus, max(recorded, self._length))
        self._steps = self._start + np.arange(first - 1, min(last, recorded))
        self._living = trace.living(self._steps[0], self._steps[-1])
        codes = {str(self._census.ids[code]): code for code in self._codes(self._living)}
        self._suspect = codes.get(violation.component or "")
        stays = violation.stays if isinstance(violation, Violation) else ()
        named = [violation.component, *(one for stay in stays for one in stay.components)]
        self._blamed = [codes[str(one)] for one in dict.fromkeys(named) if str(one) in codes]

    def timeline(self) -> Timeline:
        groups, group_of_row = self._assignments()
        ranked = self._ranked_components()
        chosen = sorted(ranked[: min(MOST_ROWS, MOST_CELLS // len(self._steps))])
        rows = [self._row(code, group_of_row) for code in chosen]
        first, last = self._shown
        if self._formula:
            # A component beyond the AM's control would have a blank row.
            rows = [row for row in rows if row.stays != [(first, last, None)]]
        reader = TrackReader(self._trace, self._steps, self._suspect)
        tracks = reader.of_formula(self._formula) if self._formula else []
        tracks += reader.of_parameters(self._blamed, self._formula)
        return Timeline(
            shown=self._shown,
            length=self._length,
            window=self._violation.steps,
            misses=[one for one in self._misses if one[0] <= last and one[1] >= first],
            focus=self._focus,
            component=self._violation.component,
            groups=groups,
            rows=rows,
            omitted=len(ranked) - len(chosen),
            times=self._times(),
            tracks=tracks[:MOST_TRACKS],
        )

    def _row(self, code: int, group_of_row: Array) -> Row:
        rows = self._census.find(np.full(len(self._steps), code), self._steps)
        is_alive = rows >= 0
        numbers = self._steps[is_alive] - self._start + 1
        indices = group_of_row[rows[is_alive]].tolist()
        groups = [None if index < 0 else index for index in indices]
        return Row(str(self._census.ids[code]), stretches_of(numbers.tolist(), groups))

    def _times(self) -> list[str]:
        if self._trace.times is None:
            return []
        return [self._trace.time_of(step) or "" for step in self._steps.tolist()]

    def _codes(self, rows: Array) -> list[int]:
        return list(np.unique(self._census.codes[rows]).tolist())

    def _assignments(self) -> tuple[list[str], Array]:
        """All groups in the schema's order, so that one has the same colour in every timeline."""
        schemas = self._trace.schema.ensembles
        names = [schema.group for schema in schemas.values()]
        labels: list[str] = []
        group_of_row = np.full(len(self._census), -1)
        for name, schema in schemas.items():
            roster = self._trace.ensembles.get(name, self._trace.nobody)
            rows, instances = roster.places(self._living)
            if roster.names and len(roster.names) <= MOST_INSTANCES:
                groups = [schema.group_of(instance) for instance in sorted(roster.names)]
                ranks = np.argsort(np.argsort(roster.names))
                group_of_row[rows] = len(labels) + ranks[instances]
            else:
                groups = [schema.group_of("…")]
                group_of_row[rows] = len(labels)
            if names.count(schema.group) > 1:
                groups = [f"{group} ({name})" for group in groups]
            labels += groups
        return labels, group_of_row

    def _ranked_components(self) -> list[int]:
        """The blamed ones, then those in the constraint's ensembles, then the others."""
        trace = self._trace
        numbers = self._steps - self._start + 1
        failing = self._steps[(numbers >= self._window[0]) & (numbers <= self._window[1])]
        nodes = self._formula.walk() if self._formula else ()
        named = {node.name for node in nodes if isinstance(node, Ensemble)}
        sets = {name for one in trace.schema.ensembles.values() for name in one.members}
        involved = [roster for name, roster in trace.ensembles.items() if name in named]
        assignable = [roster for name, roster in trace.populations.items() if name in sets]
        assignable += trace.ensembles.values()
        ranked = list(self._blamed)
        for rosters, steps in (involved, failing), (assignable, failing), (assignable, self._steps):
            if rosters:
                ranked += self._codes(joined([roster.members(steps)[1] for roster in rosters]))
        return list(dict.fromkeys(ranked))


def _steps_around(focus: int, end: int) -> Steps:
    """All of a short run. Of a long one, the steps on both sides of the focus."""
    first = max(1, min(focus - MOST_STEPS // 2, end - MOST_STEPS + 1))
    return first, min(end, first + MOST_STEPS - 1)
