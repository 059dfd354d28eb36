"""Which components a name or a set stands for, at many points at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from pytest_fcl.logic.arrays import NO_INDEXES, Array, distinct, offsets_of, ranges
from pytest_fcl.logic.batch import operations
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import instance_key, missing
from pytest_fcl.logic.trace.census import Roster
from pytest_fcl.logic.trace.trace import Trace

_PAIRS_AT_ONCE = 125_000
"""Bounds the memory that nested quantifiers take."""

OneComponent = core.Variable | core.Named


class Membership(ABC):
    """The part of the evaluator for sets. It leaves conditions and indexes to the rest."""

    trace: Trace

    @abstractmethod
    def values(self, node: Node, points: Points) -> Array: ...

    @abstractmethod
    def truths(self, node: Node, points: Points) -> Array: ...

    def rows(self, node: OneComponent, points: Points) -> Array:
        if isinstance(node, core.Variable):
            return points.rows[node.name]
        alias, census = self.trace.alias(node.name), self.trace.census
        rows = census.find(np.full(len(points), census.code_of(node.name)), points.steps)
        if alias.present is None or alias.present.any():
            renamed = self._find(alias.values[points.index], points, census.code_maps[0])
            rows = np.where(alias.present is None or alias.present[points.index], renamed, rows)
        absent = np.flatnonzero(rows < 0)
        if len(absent):
            raise operations.failure(points, absent[0], lambda step: missing(node, step))
        return rows

    def members(self, node: Node, points: Points) -> tuple[Array, Array]:
        """For each member of the set at each point: the point's index, rising, and its row."""
        if _is_listed(node):
            roster, instances = self._roster(node, points)
            return roster.members(points.steps, instances)
        if len(node.free) < len(points.rows):
            fewer, places = points.projected(node.free)
            owners, rows = self.members(node, fewer)
            sizes = np.bincount(owners, minlength=len(fewer))
            owners, chosen = ranges(offsets_of(sizes)[places], sizes[places])
            return owners, rows.take(chosen)
        if isinstance(node, core.Union):
            sides = self.members(node.left, points), self.members(node.right, points)
            owners, rows = map(np.concatenate, zip(*sides, strict=True))
            chosen = distinct(owners * len(self.trace.census) + rows)[0]
        else:
            assert isinstance(node, core.Filter)
            owners, inner = self.bindings(node, points)
            rows = inner.rows[node.variable]
            chosen = np.flatnonzero(self.truths(node.body, inner))
        return owners.take(chosen), rows.take(chosen)

    def bindings(self, node: core.Binder, points: Points) -> tuple[Array, Points]:
        """A point for each member at each point, and the index of the point that it came from."""
        owners, rows = self.members(node.domain, points)
        return owners, points.take(owners).binding(node.variable, rows)

    def portions(self, domain: Node, points: Points) -> Iterator[tuple[Array | slice, Points]]:
        """The points in parts that each have a bounded number of members, and their indexes."""
        sizes = self._size_at_most(domain, points) if points.rows else NO_INDEXES
        if sizes.sum() <= _PAIRS_AT_ONCE:
            yield slice(None), points
            return
        # By life, so that a window follows each pair of components once.
        order = np.argsort(next(iter(points.rows.values())))
        portion_of = np.cumsum(sizes[order]) // _PAIRS_AT_ONCE
        for chosen in np.split(order, np.flatnonzero(np.diff(portion_of)) + 1):
            yield chosen, points.take(chosen)

    def members_in_portions(self, domain: Node, variable: str, points: Points) -> Iterator[Points]:
        """A point for each member at each point. An outermost member's life stays whole."""
        census = self.trace.census
        if points.rows or self._size_at_most(domain, points).sum() <= _PAIRS_AT_ONCE:
            for _, some in self.portions(domain, points):
                owners, rows = self.members(domain, some)
                yield some.take(owners).binding(variable, rows)
            return
        is_chosen = np.zeros(self.trace.length, bool)
        is_chosen[points.index] = True
        for rows in census.in_portions(_PAIRS_AT_ONCE):
            steps = census.steps_of(rows)
            chosen = np.flatnonzero(is_chosen[steps])
            some, rows = Points(self.trace, steps[chosen]), rows[chosen]
            yield some.binding(variable, rows).where(self._contains(domain, some, rows))

    def _contains(self, node: Node, points: Points, rows: Array) -> Array:
        if _is_listed(node):
            roster, instances = self._roster(node, points)
            return roster.contains(rows, instances)
        if isinstance(node, core.Union):
            in_left = self._contains(node.left, points, rows)
            return in_left | self._contains(node.right, points, rows)
        assert isinstance(node, core.Filter)
        result = self._contains(node.domain, points, rows)
        chosen = np.flatnonzero(result)
        result[chosen] = self.truths(node.body, points.binding(node.variable, rows).take(chosen))
        return result

    def _size_at_most(self, node: Node, points: Points) -> Array:
        """Exact for a type's set and for an ensemble."""
        if _is_listed(node):
            roster, instances = self._roster(node, points)
            return roster.extents(points.steps, instances)[1]
        if isinstance(node, core.Union):
            return self._size_at_most(node.left, points) + self._size_at_most(node.right, points)
        assert isinstance(node, core.Filter)
        return self._size_at_most(node.domain, points)

    def _roster(self, node: Node, points: Points) -> tuple[Roster, Array | None]:
        """The set's roster, and its instance at each point: -1 for one that no step lists."""
        trace = self.trace
        if isinstance(node, core.Population):
            return trace.populations.get(node.name, trace.nobody), None
        if isinstance(node, core.Filter):
            return self._roster(node.domain, points)[0].newborn, None
        assert isinstance(node, core.Ensemble)
        roster = trace.ensembles.get(node.name, trace.nobody)
        if node.instance is None:
            return roster, None
        if isinstance(node.instance, OneComponent):
            lives = trace.census.lives.take(self.rows(node.instance, points))
            return roster, roster.instance_by_code.take(trace.census.life_codes.take(lives))
        keys = self.values(node.instance, points).tolist()
        found = (roster.instance_of.get(instance_key(key), -1) for key in keys)
        return roster, np.fromiter(found, np.intp, len(keys))

    def _has_id(self, domain: Node, points: Points, ids: Array) -> Array:
        result = np.zeros(len(points), bool)
        for code_of in self.trace.census.code_maps:
            rows = self._find(ids, points, code_of)
            exist = np.flatnonzero(rows >= 0)
            result[exist] |= self._contains(domain, points.take(exist), rows[exist])
        return result

    def _find(self, ids: Array, points: Points, code_of: dict[object, int]) -> Array:
        hashable = (one if type(one) in (str, int, float) else None for one in ids.tolist())
        codes = np.fromiter(map(code_of.get, hashable, repeat(-1)), np.intp, len(ids))
        return self.trace.census.find(codes, points.steps)


def _is_listed(node: Node) -> bool:
    """Whether the trace has a roster for this set."""
    if isinstance(node, core.Filter):
        return node.is_of_newborn
    return isinstance(node, core.Population | core.Ensemble)
