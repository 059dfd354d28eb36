"""The core of FCL. `resolve` rewrites every other form into these nodes.

A node is evaluated at a step, with each of its free variables bound to a living component.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from pytest_fcl.errors import Span

Scalar = bool | int | float | str | None

_QUOTED = r""""[^"\n]*"|'[^'\n]*'|“[^”\n]*”|‘[^’\n]*’|`[^`\n]*`"""
_QUOTED_OR_GAP = re.compile(rf"({_QUOTED})|(?:\s|#[^\n]*)+")


def one_line(span: Span) -> str:
    """The span's text, without comments and line breaks."""
    return _QUOTED_OR_GAP.sub(lambda match: match[1] or " ", span.text)


@dataclass(frozen=True, eq=False)
class Node:
    span: Span
    """Where it was written. Nodes made by a rewrite share the span of what they replace."""

    @cached_property
    def text(self) -> str:
        return one_line(self.span)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        parts: list[object] = []
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            parts += value if isinstance(value, tuple) else [value]
        return tuple(part for part in parts if isinstance(part, Node))

    @cached_property
    def free(self) -> frozenset[str]:
        """The quantified components that it names."""
        return frozenset().union(*(child.free for child in self.children))

    @cached_property
    def names_ensemble(self) -> bool:
        """It reads what the AM decides, which the final state does not have."""
        if isinstance(self, Ensemble) or (isinstance(self, Attribute) and self.is_parameter):
            return True
        return any(child.names_ensemble for child in self.children)

    @cached_property
    def needs_time(self) -> bool:
        """This very node can be read only in a trace whose steps have a time."""
        if isinstance(self, Window | Until | Occurrences):
            return bool(self.reach.interval and self.reach.interval.timed)
        return isinstance(self, Duration | Time)

    @cached_property
    def is_plain(self) -> bool:
        """It has no operator over steps or sets, so it costs little wherever it is read."""
        costly = isinstance(self, Window | Until | Occurrences | Prev | Binder | Size)
        return not costly and all(child.is_plain for child in self.children)

    @cached_property
    def waits(self) -> bool:
        """Its value may depend on later steps."""
        if isinstance(self, Window | Until | Count) and not self.reach.past:
            return True
        return isinstance(self, Removed) or any(child.waits for child in self.children)

    def walk(self) -> Iterator[Node]:
        """This node and those below it, each once, in reading order."""
        seen, stack = set(), [self]
        while stack:
            node = stack.pop()
            if node not in seen:
                seen.add(node)
                yield node
                stack.extend(reversed(node.children))


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: Scalar


@dataclass(frozen=True, eq=False)
class Duration(Constant):
    """Its value is in seconds."""


@dataclass(frozen=True, eq=False)
class Signal(Node):
    path: str


@dataclass(frozen=True, eq=False)
class Variable(Node):
    """A quantified component. As a value, it is its id."""

    name: str
    """Unique to its binder: what the user wrote, `#` and a number."""

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset({self.name})


@dataclass(frozen=True, eq=False)
class Named(Node):
    """A single component. Its id is its name, unless the step's `names` give another."""

    name: str


@dataclass(frozen=True, eq=False)
class Attribute(Node):
    owner: Variable | Named
    path: str
    is_parameter: bool = False
    """The AM sets it, when it assigns the owner."""


@dataclass(frozen=True, eq=False)
class Step(Node):
    """`STEP`: the number of the present step."""


@dataclass(frozen=True, eq=False)
class Time(Node):
    """`TIME`: the seconds since step 1."""


@dataclass(frozen=True)
class Interval:
    """Distances from the present step, with both ends included."""

    low: int
    high: float
    """A whole number, or infinity."""
    timed: bool
    """The distances are microseconds; otherwise they are steps."""


@dataclass(frozen=True)
class Reach:
    """The steps that can be seen from a step: within the run and these components' lives."""

    components: frozenset[str]
    past: bool
    inclusive: bool = False
    """The present step is among them."""
    final: bool = False
    """So is the final state."""
    interval: Interval | None = None
    """Only the steps at these distances are."""


@dataclass(frozen=True, eq=False)
class Count(Node):
    """How many steps are in reach: `MAX`, `BEG`, and `INF` in a window's bounds."""

    reach: Reach

    @cached_property
    def free(self) -> frozenset[str]:
        return self.reach.components


@dataclass(frozen=True, eq=False)
class Apply(Node):
    """Arithmetic: `+ - * / neg abs floor ceil sqrt min max hypot microsecond`."""

    function: str
    operands: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class OfVectors(Node):
    """An entry or the norm of a vector, or the distance between two."""

    function: Literal["entry", "norm", "distance"]
    operands: tuple[Node, ...]
    index: int = 0
    """Of an entry."""

    def fits(self, lengths: list[int]) -> bool:
        """Vectors of these lengths suit it."""
        return self.index < lengths[0] == lengths[-1]


@dataclass(frozen=True, eq=False)
class Compare(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Not(Node):
    body: Node


@dataclass(frozen=True, eq=False)
class Connective(Node):
    """The right side is read only if the left does not decide."""

    operator: Literal["and", "or", "implies"]
    left: Node
    right: Node

    def needs_both(self, truth: bool) -> bool:
        """It has this value only if both of its sides have it."""
        return (self.operator, truth) in (("and", True), ("or", False))


@dataclass(frozen=True, eq=False)
class Window(Node):
    """`body` holds in at least `times` of the nearest `length` steps in reach."""

    times: Node
    length: Node
    """Positive in past windows too."""
    body: Node
    reach: Reach
    word: str = "within"
    """The operator as it was written. `never φ` has the body `not φ`."""

    def _is_whole_reach(self, bound: Node) -> bool:
        return isinstance(bound, Count) and bound.reach == self.reach

    def counts_steps_to_the_edge(self, bound: Node) -> bool:
        """It is this window's own `MAX`, `BEG` or `INF`, which ignores an interval."""
        return isinstance(bound, Count) and bound.reach == replace(self.reach, interval=None)

    @cached_property
    def fills_reach(self) -> bool:
        """Its length leaves out no step in reach."""
        endless = isinstance(self.length, Constant) and self.length.value == math.inf
        return endless or self._is_whole_reach(self.length)

    @cached_property
    def asks_for_all(self) -> bool:
        """The body must hold in every step in reach, as with `always` and `always[a, b]`."""
        return self.fills_reach and self._is_whole_reach(self.times)

    @cached_property
    def is_unbounded(self) -> bool:
        """Neither a length nor an interval limits it."""
        return self.fills_reach and not self.reach.interval

    @cached_property
    def is_universal(self) -> bool:
        """It is unbounded, and asks for all its steps."""
        return self.asks_for_all and not self.reach.interval

    @cached_property
    def asks_once(self) -> bool:
        """It asks for any one step in reach."""
        return self.is_unbounded and isinstance(self.times, Constant) and self.times.value == 1

    @cached_property
    def free(self) -> frozenset[str]:
        return self.reach.components | self.times.free | self.length.free


@dataclass(frozen=True, eq=False)
class Until(Node):
    """`left until right`, or `left since right` if the reach is past.

    An interval limits where `right` counts. `left` must hold all the way from the present step.
    """

    left: Node
    right: Node
    reach: Reach


@dataclass(frozen=True, eq=False)
class Occurrences(Node):
    """`count`: in how many of the steps in reach `body` holds. The reach is past."""

    body: Node
    reach: Reach


@dataclass(frozen=True, eq=False)
class Prev(Node):
    """`body` some steps ago, but not before the run and the components that it names began."""

    body: Node
    steps: int = 1


@dataclass(frozen=True, eq=False)
class Removed(Node):
    component: Variable | Named


@dataclass(frozen=True, eq=False)
class Population(Node):
    """The living components of one type."""

    name: str


@dataclass(frozen=True, eq=False)
class Ensemble(Node):
    name: str
    instance: Node | None = None


@dataclass(frozen=True, eq=False)
class Union(Node):
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Member(Node):
    """`element` is a component, or a value that may be a component's id."""

    element: Node
    domain: Node


@dataclass(frozen=True, eq=False)
class Size(Node):
    domain: Node


@dataclass(frozen=True, eq=False)
class Binder(Node):
    """Reads `body` for each member of `domain`. It may bind a variable that is already bound."""

    variable: str
    domain: Node
    body: Node

    @cached_property
    def free(self) -> frozenset[str]:
        return self.domain.free | (self.body.free - {self.variable})


@dataclass(frozen=True, eq=False)
class Filter(Binder):
    is_of_newborn: bool = False
    """It keeps those of a type's set that are in their first step, which a trace can look up."""


@dataclass(frozen=True, eq=False)
class Newcomers(Filter):
    """The members of `domain` that were not in it one step ago, as `body` also says."""


@dataclass(frozen=True, eq=False)
class Aggregate(Binder):
    function: str
    """`sum`, `min`, `max` or `mean`."""


@dataclass(frozen=True, eq=False)
class Quantifier(Binder):
    universal: bool
    joining: bool = False
    """In a look-ahead, it also takes those who join the set later: see `present` and `later`."""

    @property
    def is_implicit(self) -> bool:
        """It stands for `subset`, and no user wrote its variable."""
        return self.variable.startswith("#")

    @cached_property
    def present(self) -> Quantifier:
        return replace(self, joining=False)

    @cached_property
    def newcomers(self) -> Quantifier:
        """The same quantifier over those who were not in the set one step ago."""
        span, one = self.domain.span, Constant(self.span, 1)
        member = Member(span, Variable(span, self.variable), self.domain)
        before = Window(span, one, one, member, Reach(member.free, past=True))
        is_type = isinstance(self.domain, Population)
        domain = Newcomers(
            span, self.variable, self.domain, Not(span, before), is_of_newborn=is_type
        )
        return replace(self, domain=domain, joining=False)

    @cached_property
    def later(self) -> Window:
        reach = Reach(self.free, past=False)
        every = Count(self.span, reach)
        times = every if self.universal else Constant(self.span, 1)
        return Window(self.span, times, every, self.newcomers, reach)

    @cached_property
    def unfolded(self) -> Connective:
        """What a joining quantifier means, in the other operators."""
        if self.universal:
            return Connective(self.span, "and", self.present, self.later)
        return Connective(self.span, "or", self.present, self.later)


@dataclass(frozen=True)
class Part:
    """One side of a constraint's outermost `and`."""

    formula: Node
    looks_ahead: bool

    @cached_property
    def at_start(self) -> Node:
        """What must hold at step 1."""
        if self.looks_ahead:
            return self.formula
        reach = Reach(frozenset(), False, inclusive=True, final=not self.formula.names_ensemble)
        every = Count(self.formula.span, reach)
        return Window(self.formula.span, every, every, self.formula, reach)


@dataclass(frozen=True)
class Formula:
    """A whole constraint, resolved against a schema."""

    span: Span
    parts: tuple[Part, ...]
    definitions: dict[str, str] = field(default_factory=dict, compare=False)
    """The texts of those that it uses, directly or not, by name."""
    share: float | None = None
    """Each of its parts has to hold only in this part of a run's cases."""

    @property
    def text(self) -> str:
        return one_line(self.span)

    @cached_property
    def clock(self) -> Node | None:
        """The first node that needs the steps to have a time."""
        return next((node for node in self.walk() if node.needs_time), None)

    def walk(self) -> Iterator[Node]:
        for part in self.parts:
            yield from part.formula.walk()
