"""Compiles the nodes that the present step decides into Python expressions."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from pytest_fcl.logic.language import arithmetic
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.arithmetic import FUNCTIONS, LARGE, MICROSECONDS
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import KINDS, instance_key
from pytest_fcl.logic.monitor import checked_values as reading
from pytest_fcl.logic.monitor.bounds_arithmetic import OPPOSITE
from pytest_fcl.logic.monitor.compile.source import Module, rarely
from pytest_fcl.logic.monitor.frame import Frame

Use = Literal["truth", "number", "vector", "value"]
"""What the reader of a node needs. Values from the trace are checked against it."""

Component = core.Variable | core.Named
Field = core.Signal | core.Attribute

_DEEPEST_EXPRESSION = 24
"""Python's parser refuses very deep ones."""

_IS_OF_KIND = {
    "truth": "(t := {}) is False or t is True",
    "number": "(t := {}).__class__ is float and t == t or t.__class__ is int",
    "string": "type(t := {}) is str",
    "vector": "(t := plain_vector({}))",
    "any": "type(t := {}) in EXACT or type(t) is float and t == t",
}
"""Whether a raw value can be used, which is then `t`. NaN cannot, for it stands for `none`."""
_THRESHOLD = (
    "((t {test} if t.__class__ is int else {careful} {test})"
    " if (t := {signal}).__class__ is not float else {of_float})"
)
"""A signal against a constant. Python is fastest on two numbers of one type."""
_MOSTLY_TRUE = "(t {test} or not t {opposite} and {careful})"
_MOSTLY_FALSE = "(not t {opposite} and (t {test} or {careful}))"
"""A float that fails both a test and its opposite is NaN. The likelier of the two comes first."""
_CONNECTIVES = {"and": "({} and {})", "or": "({} or {})", "implies": "(not {} or {})"}


class Expressions:
    """A set becomes a collection of lives. A function takes its node's free variables, sorted."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.module = Module(frame)
        self._functions: dict[tuple[Node, str], Callable[..., Any]] = {}
        self._depth = 0
        self.memoizes = False

    def function(self, node: Node, use: Use = "value") -> Callable[..., Any]:
        return self.define(node, use, lambda: [f"return {self.code(node, use)}"])

    def define(
        self, node: Node, purpose: str, write: Callable[[], list[str]]
    ) -> Callable[..., Any]:
        if (node, purpose) not in self._functions:
            depth, self._depth = self._depth, 0
            self._functions[node, purpose] = self.module.define(self.free(node), write())
            self._depth = depth
        return self._functions[node, purpose]

    def free(self, node: Node) -> list[str]:
        return self.module.variables(sorted(node.free))

    def code(self, node: Node, use: Use = "value") -> str:
        if self._depth > _DEEPEST_EXPRESSION:
            return self.module.call(self.function(node, use), *self.free(node))
        self._depth += 1
        code = self.translate(node, use)
        self._depth -= 1
        return code

    def trigger(self, node: Node) -> str:
        """The code of a condition that is mostly false."""
        if isinstance(node, core.Compare) and node.operator in OPPOSITE:
            return self._ordering(node, _MOSTLY_FALSE)
        return self.code(node, "truth")

    def translate(self, node: Node, use: Use) -> str:
        module = self.module
        match node:
            case core.Constant() if use == "number":
                return module.number(node.value)
            case core.Constant():
                return module.name(node.value)
            case core.Signal() | core.Attribute():
                return self._field(node, use)
            case core.Variable() | core.Named():
                return f"{self.life(node)}.id"
            case core.Step():
                return "now"
            case core.Time():
                return f"((frame.time - frame.start_time) / {MICROSECONDS})"
            case core.Apply():
                operands = (self.code(one, "number") for one in node.operands)
                return module.call(FUNCTIONS[node.function], *operands)
            case core.OfVectors():
                operands = (self.code(one, "vector") for one in node.operands)
                return self.reading(reading.of_vectors, node, *operands)
            case core.Compare(operator="=="):
                return self._equality(node)
            case core.Compare(operator="!="):
                return f"(not {self._equality(node)})"
            case core.Compare():
                return self._ordering(node, _MOSTLY_TRUE)
            case core.Not():
                return f"(not {self.code(node.body, 'truth')})"
            case core.Connective():
                sides = (self.code(side, "truth") for side in (node.left, node.right))
                return _CONNECTIVES[node.operator].format(*sides)
            case core.Population():
                return f"frame.sets.get({module.name(node.name)}, NOBODY)"
            case core.Ensemble():
                return self._ensemble(node)
            case core.Size():
                return f"len({self.code(node.domain)})"
            case core.Union():
                return f"dict.fromkeys([*{self.code(node.left)}, *{self.code(node.right)}])"
            case core.Member(element=core.Variable() as element):
                return self._contains(node.domain, self.life(element))
            case core.Member():
                function = self.define(node, "member", lambda: self._membership(node))
                return module.call(function, *self.free(node))
            case core.Binder():
                return self.once_a_step(node, lambda: self._over_set(node))
        raise TypeError(f"`{node.text}` has no value")

    def life(self, node: Component) -> str:
        if isinstance(node, core.Variable):
            return self.module.variable(node.name)
        return self.reading(reading.named, node)

    def reading(self, reader: object, node: Node, *arguments: str) -> str:
        return self.module.call(reader, "frame", self.module.name(node), *arguments)

    def checked(self, node: Node, use: Use, code: str) -> str:
        if use == "value":
            return code
        return self.reading(reading.checked, node, repr(use), code)

    def once_a_step(self, node: Node, write: Callable[[], list[str]]) -> str:
        """`write` gives statements that set `result`. A set inside a quantifier is made once."""

        def remembering() -> list[str]:
            key = f"key = ({', '.join([self.module.name(node), *self.free(node)])})"
            recall = "if key in frame.memo: return frame.memo[key]"
            return [key, recall, *write(), "frame.memo[key] = result", "return result"]

        self.memoizes = True
        return self.module.call(self.define(node, "memo", remembering), *self.free(node))

    def _field(self, node: Field, use: Use) -> str:
        careful = self._careful(node, use)
        if use == "truth" and isinstance(node, core.Signal):
            return f"((t := {self._lookup(node)}) is not False and (t is True or {careful}))"
        is_usable = self._is_usable(node, "any" if use == "value" else use)
        return f"({careful} if not ({is_usable}) else t)"  # so the usual case needs no jump

    def _is_usable(self, node: Field, kind: str) -> str:
        """The test that a field's raw value is of the kind and as declared. It sets `t`."""
        if isinstance(node, core.Signal):
            return _IS_OF_KIND[kind].format(self._lookup(node))
        sets = self.frame.schema.components.values() if self.frame.strict else ()
        kinds = {kind, *(one.attributes.get(node.path, "any") for one in sets)} - {"any"}
        if len(kinds) > 1 or not kinds <= _IS_OF_KIND.keys():
            return "False"
        test = _IS_OF_KIND[min(kinds, default="any")].format(self._lookup(node))
        listed = [set(one.values[node.path]) for one in sets if one.values.get(node.path)]
        if not listed:
            return test
        return f"({test}) and t in {self.module.name(set.intersection(*listed))}"

    def _lookup(self, node: Field) -> str:
        if isinstance(node, core.Signal):
            return self.module.lookup("values", node)
        return self.module.lookup(f"{self.life(node.owner)}.record", node)

    def _careful(self, node: Field, use: Use = "value") -> str:
        read = rarely(self.module.name(partial(reading.field, self.frame, node, use)))
        if isinstance(node, core.Signal):
            return f"{read}()"
        return f"{read}({self.life(node.owner)})"

    def _ordering(self, node: core.Compare, of_float: str) -> str:
        left, right, operator = node.left, node.right, node.operator
        if not (isinstance(left, core.Signal) and isinstance(right, core.Constant)):
            return f"({self.code(left, 'number')} {operator} {self.code(right, 'number')})"
        bound = as_float = self.code(right, "number")
        if type(right.value) is int and abs(right.value) < LARGE:
            as_float = repr(float(right.value))
        test, careful = f"{operator} {bound}", self._careful(left, "number")
        of_float = of_float.format(
            test=f"{operator} {as_float}",
            opposite=f"{OPPOSITE[operator]} {as_float}",
            careful=f"{careful} {test}",
        )
        signal = self._lookup(left)
        return _THRESHOLD.format(signal=signal, test=test, careful=careful, of_float=of_float)

    def _equality(self, node: core.Compare) -> str:
        left, right = node.left, node.right
        if isinstance(left, Component) and isinstance(right, Component):
            return f"({self.life(left)} is {self.life(right)})"
        if not isinstance(right, core.Constant):
            return self.reading(reading.equal, node, self.code(left), self.code(right))
        constant = self.code(right)
        kind = KINDS.get(type(right.value))
        if kind is None:
            return f"((t := {self.code(left)}) is None)"  # Python warns of `is` on a literal.
        if isinstance(left, Field):
            is_alike, unlike = self._is_usable(left, kind), self._careful(left)
        else:
            is_alike, unlike = _IS_OF_KIND[kind].format(self.code(left)), "t"
        careful = self.reading(reading.equal, node, unlike, constant)
        return f"(t == {constant} if {is_alike} else {careful})"

    def _ensemble(self, node: core.Ensemble) -> str:
        listed = f"frame.ensembles.get({self.module.name(node.name)}, NOBODY)"
        if node.instance is None:
            return listed
        return f"{listed}.get({self.module.call(instance_key, self.code(node.instance))}, NOBODY)"

    def _membership(self, node: core.Member) -> list[str]:
        if isinstance(node.element, Component):
            life = self.life(node.element)
        else:
            life = self.module.call(reading.find, "frame", self.code(node.element))
        contains = self._contains(node.domain, "life")
        return [f"life = {life}", f"return life is not None and {contains}"]

    def _contains(self, domain: Node, life: str) -> str:
        """It reads the set's condition for this one component only."""
        match domain:
            case core.Population():
                return f"({life}.home == {self.module.name(domain.name)})"
            case core.Union():
                sides = (self._contains(side, life) for side in (domain.left, domain.right))
                return _CONNECTIVES["or"].format(*sides)
            case core.Filter():
                condition = self._condition(domain, life)
                return f"({self._contains(domain.domain, life)} and {condition})"
        return f"({life} in {self.code(domain)})"

    def _condition(self, domain: core.Filter, life: str) -> str:
        bound = self.module.variable(domain.variable)
        if domain.body.is_plain and not domain.body.waits:
            return re.sub(rf"\b{bound}\b", life, self.code(domain.body, "truth"))
        lives = (life if one == bound else one for one in self.free(domain.body))
        return self.module.call(self.function(domain.body, "truth"), *lives)

    def body_of(self, node: core.Binder) -> str:
        return self.code(node.body, "number" if isinstance(node, core.Aggregate) else "truth")

    def _over_set(self, node: core.Binder) -> list[str]:
        variable = self.module.variable(node.variable)
        body = self.body_of(node)
        # Plain loops: over a handful of members, a comprehension costs more than its work.
        loop = f"for {variable} in {self.code(node.domain)}:"
        if isinstance(node, core.Quantifier):
            exception = f"    if {'not ' * node.universal}{body}:"
            found = [f"        result = {not node.universal}", "        break"]
            return [f"result = {node.universal}", loop, exception, *found]
        if not isinstance(node, core.Aggregate):
            return ["result = []", loop, f"    if {body}: result.append({variable})"]
        result = self.module.call(arithmetic.fold, self.module.name(folded_by(node)), "terms")
        if node.function == "mean":
            result = self.module.call(FUNCTIONS["/"], result, "len(terms)")
        return ["terms = []", loop, f"    terms.append({body})", f"result = {result}"]


def folded_by(node: core.Aggregate) -> str:
    return "+" if node.function in ("sum", "mean") else node.function


def compile_condition(node: Node) -> Callable[..., bool]:
    """A plain formula as a function of a dict of values, and of the step that errors name."""
    expressions = Expressions(Frame(Schema()))
    lines = ["nonlocal values, now", "values, now = given, step"]
    lines.append(f"return {expressions.code(node, 'truth')}")
    return expressions.module.define(["given", "step"], lines)
