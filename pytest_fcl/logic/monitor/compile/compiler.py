"""Compiles any node. One that waits for later steps gives a value that may be pending."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.monitor import checked_values as reading
from pytest_fcl.logic.monitor import rules
from pytest_fcl.logic.monitor.compile.expressions import Component, Expressions, Use, folded_by
from pytest_fcl.logic.monitor.compile.operators import Operators
from pytest_fcl.logic.monitor.frame import Frame
from pytest_fcl.logic.monitor.pending import derive

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


class Compiler(Expressions):
    def __init__(self, frame: Frame, roots: Sequence[Node]) -> None:
        super().__init__(frame)
        self.operators = Operators(self, roots)

    def translate(self, node: Node, use: Use) -> str:
        match node:
            case core.Window() | core.Until() | core.Occurrences() | core.Count() | core.Removed():
                return self.operators.code(node)
            case core.Newcomers() if not (node.free or node.waits):
                return self.operators.newcomers(node)
            case core.Prev() if node.waits:
                return self.operators.code(node)
            case core.Prev():
                return self.checked(node, use, self.operators.code(node))
            case _ if node.waits:
                return self._waiting(node)
        return super().translate(node, use)

    def bounds(self, node: core.Window) -> Callable[..., tuple[float | None, float]]:
        """Gives a window's rounded n, or None if that waits, and its t, which must not wait."""

        def write() -> list[str]:
            times = "None" if node.times.waits else self.operators.times(node)
            return [f"return {times}, {self.operators.length(node)}"]

        return self.define(node, "bounds", write)

    def members(self, domain: Node) -> str:
        """A set in the form that `rules` works on."""
        if domain.waits:
            return self.code(domain)
        return f"dict.fromkeys({self.code(domain)}, True)"

    def _waiting(self, node: Node) -> str:
        name, call = self.module.name, self.module.call
        match node:
            case core.Apply():
                operands = (self.code(one, "number") for one in node.operands)
                return call(rules.calculate, name(node.function), *operands)
            case core.Compare(operator="!="):
                return call(rules.negate, self._comparison(node, "=="))
            case core.Compare():
                return self._comparison(node, node.operator)
            case core.Not():
                return call(rules.negate, self.code(node.body, "truth"))
            case core.Connective() if not node.left.waits:
                return super().translate(node, "truth")
            case core.Connective():
                left, right = self.code(node.left, "truth"), self.function(node.right, "truth")
                if node.operator == "implies":
                    left = call(rules.negate, left)
                decisive = str(node.operator != "and")
                return call(rules.connect, decisive, left, name(right), *self.free(node.right))
            case core.Ensemble(instance=Node() as index):
                instances = f"frame.ensembles.get({name(node.name)}, NOBODY)"
                return call(rules.instance, instances, self.code(index))
            case core.Size():
                return call(rules.size, self.code(node.domain))
            case core.Union():
                return call(rules.union, f"[{self.members(node.left)}, {self.members(node.right)}]")
            case core.Member() if isinstance(node.element, Component):
                return f"{self.code(node.domain)}.get({self.life(node.element)}, False)"
            case core.Member():
                return call(rules.has_id, self.members(node.domain), self.code(node.element))
            case core.Quantifier(joining=True):
                return self.code(node.unfolded, "truth")
        assert isinstance(node, core.Binder)
        return self.once_a_step(node, lambda: self._over_members(node))

    def _comparison(self, node: core.Compare, operator: str) -> str:
        name, call = self.module.name, self.module.call
        sides = (node.left, node.right, operator), (node.right, node.left, _MIRRORED[operator])
        for count, other, relation in sides:
            if isinstance(count, core.Count) and not count.reach.past and not other.waits:
                compare = f"{self.operators.tracker(count)}.compare"
                if operator != "==":
                    return f"{compare}({name(relation)}, {self.code(other, 'number')})"
                is_number = f"type(t := {self.code(other)}) in (int, float)"
                unlike = self.reading(reading.equal, node, "0", "t")
                return f"({compare}({name(relation)}, t) if {is_number} else {unlike})"
        if operator == "==":
            equal = rules.equality(partial(reading.equal, self.frame, node))
            return call(derive, name(equal), self.code(node.left), self.code(node.right))
        numbers = (self.code(side, "number") for side in (node.left, node.right))
        return call(rules.order, name(operator), *numbers)

    def _over_members(self, node: core.Binder) -> list[str]:
        function: Callable[..., Any]
        match node:
            case core.Quantifier(universal=True):
                function = rules.every
            case core.Quantifier():
                function = rules.some
            case core.Aggregate(function="mean"):
                function = rules.mean
            case core.Aggregate():
                function = partial(rules.aggregate, folded_by(node))
            case _:
                function = rules.select
        body = self.body_of(node)
        read = f"lambda {self.module.variable(node.variable)}: {body}"
        return [f"result = {self.module.call(function, self.members(node.domain), read)}"]
