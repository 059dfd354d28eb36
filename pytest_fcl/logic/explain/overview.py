"""A small table of the run around a violation, and who was born and removed meanwhile."""

import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, islice, repeat
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.figures import significant
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.due import Due
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.explain.causes import lead_up
from pytest_fcl.logic.explain.facts import Example, Truth
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.explain.wording import join_words, label
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.arithmetic import MICROSECONDS
from pytest_fcl.logic.language.formula import Formula, Node
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.census import Roster
from pytest_fcl.logic.trace.columns import Column

Row = list[str]
"""A heading, and a cell for each step."""

_MOST_STEPS = 7
_STEPS_BEFORE = 3
_MOST_ROWS = 18
_FEW = 5
"""So many components, or instances of an ensemble, can have a row each."""
_MOST_EVENTS = 4
_WIDEST_HEADING = 60
_WIDEST_CELL = 14
_ABSENT = "-"


class Overview:
    def __init__(
        self,
        due: Due,
        violation: Violation,
        formulas: Iterable[Formula],
        hidden: Collection[str],
        decisions: Iterable[int],
    ) -> None:
        """`formulas` are all of the spec's. Of the `hidden` attributes, it has only the claim's.

        `decisions` are the steps for which the AM's lines are quoted.
        """
        self._claim, self._point, self._trace = due.claim, due.points.one(0), due.points.trace
        self._formulas, self._hidden = formulas, hidden
        self._evaluator = Evaluator(self._trace, exact=True)
        self._run = int(self._trace.runs_of(self._point.steps[0]))
        self._offset = int(self._trace.run_starts[self._run]) - 1
        self._steps = self._choose_steps(violation, decisions) + self._offset
        self._counted = self._steps
        """The steps whose assignments are shown. One without a column counts for the one before."""
        if not due.claim.node.names_ensemble:  # A value comes of the steps between columns too.
            self._counted = np.arange(self._steps[0], self._steps[-1] + 1)
        self._is_summary = len(self._counted) > len(self._steps)
        asked = [due.claim.node, *(guard for guard, _ in due.claim.guards)]
        self._nodes = [part for node in asked for part in node.walk()]

    def table(self) -> list[Row]:
        """Its first row has the steps."""
        trace = self._trace
        is_final = self._steps > trace.last_steps[self._run]
        numbers = np.where(is_final, "end", (self._steps - self._offset).astype(str))
        rows = [*self._formula_rows()]
        if not trace.schema.is_table:  # a log's other cells are of whichever rows these are
            surroundings = list(self._surroundings())
            rows += [*filter(_varies, surroundings), *self._set_sizes(), *self._ensemble_sizes()]
            rows += filterfalse(_varies, surroundings)  # last, so that they are cut first
        distinct = {row[0]: row for row in rows if set(row[1:]) != {_ABSENT}}
        if not any(map(_varies, distinct.values())):
            return []
        heads = [["step", *numbers.tolist()]]
        if trace.times is not None:
            elapsed = (trace.times[self._steps] - trace.times[self._offset + 1]) / MICROSECONDS
            heads.append(["TIME", *map(spell, elapsed.tolist())])
        return [*heads, *distinct.values()][:_MOST_ROWS]

    def events(self) -> list[str]:
        """The births and removals in the table's steps; of many, the last."""
        trace, census = self._trace, self._trace.census
        if trace.schema.is_table:
            return []
        first, last = self._steps[0], self._steps[-1]
        is_born = (census.births > first) & (census.births <= last)
        born = np.flatnonzero(is_born & (census.births <= trace.last_steps[self._run]))
        is_removed = (census.deaths >= first) & (census.deaths <= last)
        removed = np.flatnonzero(is_removed & (census.deaths < trace.run_ends[self._run]))
        kinds = ("Born", "in", born, census.births), ("Removed", "after", removed, census.deaths)
        sentences = []
        for verb, preposition, lives, steps in kinds:
            latest = lives[np.argsort(steps[lives], kind="stable")][-_MOST_EVENTS:]
            told = [
                f"{self._introduce(life)} {preposition} step {steps[life] - self._offset}"
                for life in latest
            ]
            earlier = len(lives) - len(latest)
            if earlier:
                sentences.append(f"{verb}: {earlier:,} others, then {join_words(told)}.")
            elif told:
                sentences.append(f"{verb}: {join_words(told)}.")
        return sentences

    def _choose_steps(self, violation: Violation, decisions: Iterable[int]) -> Array:
        """Those that the story names, and others spread evenly between them."""
        trigger = int(lead_up(self._claim, self._point).steps[0]) - self._offset
        first, last = violation.steps
        named = [trigger, first, last, violation.example or first]
        named += [stretch[0] for stretch in violation.misses[:1]]
        start = min(named)
        if not self._claim.node.waits or last - start < _STEPS_BEFORE:
            named += range(max(1, start - _STEPS_BEFORE), start)
        quoted = (fact for fact in violation.facts if isinstance(fact, Example | Truth))
        named += [fact.when.first for fact in quoted if fact.values]
        chosen = sorted({*named, *decisions})
        while len(chosen) < _MOST_STEPS and np.diff(chosen).max(initial=0) > 1:
            widest = int(np.diff(chosen).argmax())
            chosen.insert(widest + 1, (chosen[widest] + chosen[widest + 1]) // 2)
        return np.array(chosen)

    def _formula_rows(self) -> Iterator[Row]:
        """What the claim reads, and what else changed of the components that it is about."""
        trace, bound = self._trace, self._point.rows
        for node in self._nodes:
            if isinstance(node, core.Attribute):
                read = (self._attribute_row(code, node.path) for code in self._owners(node))
                yield from (row for row in read if node.free <= bound.keys() or _varies(row))
            elif _has_own_row(node) and node.free <= bound.keys():
                heading = textwrap.shorten(node.text, _WIDEST_HEADING, placeholder=" ...")
                yield [heading, *(self._cell(node, step) for step in self._steps)]
        for rows in bound.values():
            code = int(trace.census.codes[rows[0]])
            yield self._group_row(code)
            if not trace.schema.is_table:
                yield from (row for row in self._visible_rows(code) if _varies(row))

    def _owners(self, node: core.Attribute) -> list[int]:
        """The codes of the components whose attribute it reads, if they are few."""
        census = self._trace.census
        if node.free <= self._point.rows.keys():
            with suppress(TraceError):
                return [int(census.codes[self._evaluator.rows(node.owner, self._point)[0]])]
            return []
        rows = self._trace.living(self._steps[0], self._steps[0])
        present = self._trace.attribute(node.path).present
        if present is not None:
            rows = rows[present[rows]]
        is_assigned = any(one.contains(rows).any() for one in self._trace.ensembles.values())
        if len(rows) > _FEW or is_assigned or node.path == "id":
            return []
        return list(census.codes[rows])

    def _surroundings(self) -> Iterator[Row]:
        """The single components, which no AM controls, and the plain signals."""
        trace, span = self._trace, self._claim.node.span
        for name in islice(trace.schema.named, _MOST_ROWS):  # without an ADSL, every id is one
            with suppress(TraceError):
                point = Points(trace, self._steps[:1])
                row = self._evaluator.rows(core.Named(span, name), point)[0]
                yield from self._visible_rows(int(trace.census.codes[row]))
        for path in trace.schema.values:
            yield [path, *_cells(trace.signal_at(path, self._steps))]

    def _set_sizes(self) -> Iterator[Row]:
        """Of the sets that the spec defines, and of the types whose number changed."""
        span = self._claim.node.span
        sets: dict[str, Node] = {
            name: core.Population(span, name) for name in self._trace.populations
        }
        for node in (node for formula in self._formulas for node in formula.walk()):
            is_defined = isinstance(node, core.Filter) and node.text.isidentifier()
            if is_defined and not (node.free or node.waits or self._reads_hidden(node)):
                sets[node.text] = node
        for name, domain in sets.items():
            row = [
                f"|{name}|",
                *(self._cell(core.Size(span, domain), step) for step in self._steps),
            ]
            if _varies(row):
                yield row

    def _ensemble_sizes(self) -> Iterator[Row]:
        """Those that were used, or that the claim names; with few instances, a row for each."""
        trace = self._trace
        named = {node.name for node in self._nodes if isinstance(node, core.Ensemble)}
        own = {str(trace.id_of(rows[0])) for rows in self._point.rows.values()}
        has_assignments = self._steps <= trace.last_steps[self._run]
        note = " (mean)" if self._is_summary else ""
        for name in sorted(trace.schema.ensembles, key=lambda name: name not in named):
            roster, schema = trace.ensembles.get(name, trace.nobody), trace.schema.ensembles[name]
            means = self._mean_sizes(roster)
            sizes = dict(zip(roster.names or (), means, strict=False))
            shown = sizes if name in named and len(sizes) <= _FEW else own
            used = {one: sizes[one] for one in sorted(sizes) if sizes[one].any() or one in shown}
            if not schema.indexed:
                used = {"": means.sum(axis=0)}
            elif not 0 < len(used) <= _FEW:
                used = {**{one: used[one] for one in own & used.keys()}, "...": means.sum(axis=0)}
            for instance, size in used.items():
                if size.any() or name in named:
                    cells = np.where(has_assignments, list(map(spell, size.round(2))), _ABSENT)
                    yield [f'in "{schema.group_of(instance)}"{note}', *cells.tolist()]

    def _mean_sizes(self, roster: Roster) -> Array:
        """By instance and column."""
        columns = self._columns_of(self._counted)
        totals = np.zeros((len(roster.names or [None]), len(self._steps)))
        if roster.names:
            rows, instances = roster.places(np.unique(roster.members(self._counted)[1]))
            np.add.at(totals, (instances, self._columns_of(self._trace.census.steps_of(rows))), 1)
        else:  # To list the members would sort all those of the trace.
            np.add.at(totals[0], columns, roster.extents(self._counted, None)[1])
        return totals / np.bincount(columns)

    def _columns_of(self, steps: Array) -> Array:
        return np.searchsorted(self._steps, steps, "right") - 1

    def _cell(self, node: Node, step: int) -> str:
        trace, point = self._trace, self._point
        if node.names_ensemble and step > trace.last_steps[self._run]:
            return _ABSENT
        for name in node.free:
            life = point.lives(name)[0]
            if not trace.census.births[life] <= step <= trace.census.deaths[life]:
                return _ABSENT
        with suppress(TraceError), np.errstate(all="ignore"):
            there = point.shifted(step - int(point.steps[0]), node.free)
            return _spell(self._evaluator.values(node, there).tolist()[0])
        return _ABSENT

    def _rows_of(self, code: int, steps: Array) -> Array:
        return self._trace.census.find(np.full(len(steps), code), steps)

    def _attribute_row(self, code: int, path: str) -> Row:
        rows = self._rows_of(code, self._steps)
        cells = np.full(len(rows), _ABSENT, object)
        cells[rows >= 0] = _cells(self._trace.attribute_at(path, rows[rows >= 0]))
        return [f"{label(self._trace.census.ids[code])}.{path}", *cells]

    def _visible_rows(self, code: int) -> Iterator[Row]:
        rows = self._rows_of(code, self._steps)
        for path in self._visible_paths(rows[rows >= 0][:1]):
            yield self._attribute_row(code, path)

    def _visible_paths(self, rows: Array) -> list[str]:
        """Of the one row that is given, if any."""
        trace = self._trace
        homes = (name for name, roster in trace.populations.items() if roster.contains(rows).any())
        paths = (path for home in homes for path in trace.schema.components[home].attributes)
        return [path for path in paths if path != "id" and not self._is_hidden(path)]

    def _group_row(self, code: int) -> Row:
        trace = self._trace
        rows = self._rows_of(code, self._counted)
        groups = {}
        for name, roster in trace.ensembles.items():
            for row, instance in zip(*roster.places(rows[rows >= 0]), strict=True):
                names = roster.names
                groups[row] = trace.schema.ensembles[name].group_of(names and names[instance])
        verb = "was mostly in" if self._is_summary else "was in"
        cells = [f"{label(trace.census.ids[code])} {verb}"]
        for stretch in np.split(rows, np.searchsorted(self._counted, self._steps[1:])):
            [(commonest, _)] = Counter(groups.get(row, _ABSENT) for row in stretch).most_common(1)
            cells.append(commonest)
        return cells

    def _introduce(self, life: int) -> str:
        """With its first attribute that is a word and never changed, such as a role."""
        census = self._trace.census
        rows = np.arange(*census.first_rows[life : life + 2])
        who = label(self._trace.id_of(rows[0]))
        for path in self._visible_paths(rows[:1]):
            [first] = self._trace.attribute_at(path, rows[:1]).values.tolist()
            is_word = isinstance(first, str) and first != who
            if is_word and (self._trace.attribute_at(path, rows).values == first).all():
                return f"{who} ({path} {_spell(first)})"
        return who

    def _is_hidden(self, path: str) -> bool:
        return any(f"{path}.".startswith(f"{secret}.") for secret in self._hidden)

    def _reads_hidden(self, node: Node) -> bool:
        attributes = (part for part in node.walk() if isinstance(part, core.Attribute))
        return any(self._is_hidden(one.path) for one in attributes)


def _has_own_row(node: Node) -> bool:
    """The sizes of ensembles come later, and `argmax` hides a `max` under its own text."""
    if isinstance(node, core.Size):
        return not isinstance(node.domain, core.Ensemble)
    if isinstance(node, core.Aggregate):
        return not node.text.startswith(("argmin", "argmax"))
    return isinstance(node, core.Signal | core.Occurrences)


def _cells(column: Column) -> list[str]:
    present = repeat(True) if column.present is None else column.present
    values = zip(column.values.tolist(), present, strict=False)
    return [_spell(value) if is_present else _ABSENT for value, is_present in values]


def _varies(row: Row) -> bool:
    return len(set(row[1:]) - {_ABSENT}) > 1


def _spell(value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1000:
        return spell(significant(value, 4))
    if isinstance(value, list | tuple):
        text = ",".join(f"{number:.3g}" for number in value)
    else:
        text = spell(value).strip('"')
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."
