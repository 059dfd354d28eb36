"""What an explanation quotes: components by name, and the values of a formula's terms."""

from contextlib import suppress

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.explain import wording
from pytest_fcl.logic.explain.quoting import MOST_VALUES, terms_to_quote
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import spell

_MOST_MEMBERS = 6


class Evidence(Evaluator):
    """Each method takes a single point."""

    def value(self, node: Node, point: Points) -> object:
        return self.values(node, point).tolist()[0]

    def moment(self, first: int, last: int) -> str:
        trace = self.trace
        final = last > trace.last_steps[trace.runs_of(first)]
        return wording.moment((trace.number_of(first), trace.number_of(last)), final)

    def introduce(self, row: int, domain: Node) -> str:
        """A component, with the attributes that put it into the set."""
        trace, rows = self.trace, np.array([row])
        home = next(name for name, roster in trace.populations.items() if roster.contains(rows)[0])
        traits = {}
        while isinstance(domain, core.Filter):
            for node in domain.body.walk():
                if isinstance(node, core.Attribute) and node.free == {domain.variable}:
                    column = trace.attribute(node.path)
                    if column.present is None or column.present[row]:
                        traits[node.path] = spell(column.at(rows).tolist()[0]).strip('"')
            domain = domain.domain
        birth = trace.number_of(trace.table.births[trace.table.lives[row]])
        return wording.component(
            trace.schema.components[home].noun, trace.id_of(row), traits, birth
        )

    def group(self, node: core.Ensemble, point: Points) -> str:
        instance = node.instance and self.value(node.instance, point)
        return self.trace.schema.ensembles[node.name].group_of(instance)

    def terms(self, node: Node, point: Points) -> dict[str, str]:
        """The values behind a formula's truth, by their text."""
        found: dict[str, str] = {}
        # A term inside arithmetic or a set may be one that the formula's meaning never reads.
        with suppress(TraceError):
            for term in terms_to_quote(node, lambda side: self.value(side, point)):
                if term.text not in found and len(found) < MOST_VALUES:
                    found[term.text] = spell(self.value(term, point)) + self._makeup(term, point)
        return found

    def _makeup(self, node: Node, point: Points) -> str:
        """The members that make up a size or an aggregate."""
        if isinstance(node, core.Size) and not isinstance(node.domain, core.Population):
            rows = np.sort(self.members(node.domain, point)[1])
            parts = [wording.label(self.trace.id_of(row)) for row in rows[:_MOST_MEMBERS]]
        elif isinstance(node, core.Aggregate):
            members = self.bindings(node, point)[1]
            rows, values = members.rows[node.variable], self.numbers(node.body, members)
            order = np.argsort(
                values if node.function in ("min", "mean") else -values, kind="stable"
            )
            parts = [
                f"{wording.label(self.trace.id_of(rows[i]))}: {spell(values[i].item())}"
                for i in order[:_MOST_MEMBERS]
            ]
            if not parts:
                return f" (`{node.domain.text}` was empty)"
        else:
            return ""
        return f" ({wording.some_of(parts, len(rows))})" if parts else ""
