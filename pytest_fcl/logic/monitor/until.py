"""`until` and `since`, and with them `eventually`, `always`, `once` and `historically`.

In each step such an operator is `right or (left and rest)`, where `rest` is the same operator one
step farther away. While a side is pending, that is a link in a chain.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.pending import Pending, Value, Web, attempt, current
from pytest_fcl.logic.monitor.rules import both, either

Read = Callable[..., Value]


class Chain:
    """Makes the links of one operator.

    If only one side can be pending, the order of the links makes no difference: it `commutes`.
    Any two equal links can then merge, and not only neighbours.
    """

    def __init__(self, web: Web, commutes: bool) -> None:
        self._web, self._commutes = web, commutes
        self._peers: dict[tuple[Value, Value], Link] = {}

    def link(self, left: Value, right: Value, rest: Value, depth: int) -> Value:
        """`right or (left and rest)`. The links within `rest` have a greater `depth`."""
        if left is True and right is False:
            return rest
        if _needs_no_link(left, right, rest):
            self._peers = {}
            return either(right, both(rest, left))
        if not self._commutes or isinstance(left, TraceError):
            self._peers = {}
        return Link(self._web, self._peers, depth, (left, right), rest)


def _needs_no_link(left: Value, right: Value, rest: Value) -> bool:
    ends = left is False or not (right is False or isinstance(right, Pending))
    adds_nothing = left is True and (right is False or right is rest)
    return ends or adds_nothing or not isinstance(rest, Pending)


class Link(Pending):
    __slots__ = ("depth", "peers", "rest", "sides")

    def __init__(
        self,
        web: Web,
        peers: dict[tuple[Value, Value], Link],
        depth: int,
        sides: tuple[Value, Value],
        rest: Pending,
    ) -> None:
        super().__init__(web)
        self.peers, self.depth, self.sides, self.rest = peers, depth, sides, rest
        web.stale[self] = None

    def update(self) -> None:
        if self.outcome is not None:
            return
        self.leave()
        left, right, rest = map(current, (*self.sides, self.rest))
        if _needs_no_link(left, right, rest):
            self.resolve(either(right, both(rest, left)))
        elif isinstance(rest, Link) and rest.sides == (left, right):
            self.resolve(rest)
        else:
            if self.sides != (left, right):
                self.notify()
            self.sides, self.rest = (left, right), rest
            self.listen(left, right, rest)
            self._merge()

    def _merge(self) -> None:
        twin = self.peers.setdefault(self.sides, self)
        if twin is not self:
            outer, inner = sorted((twin, self), key=attrgetter("depth"))
            self.peers[self.sides] = inner
            outer.resolve(current(outer.rest))

    def leave(self) -> None:
        if self.peers.get(self.sides) is self:
            del self.peers[self.sides]


class Until:
    """Tracks `left until right`. All who ask between two steps get the same pending value."""

    def __init__(self, web: Web, commutes: bool, left: Read, right: Read, *lives: Life) -> None:
        self._web, self._commutes = web, commutes
        self._left, self._right, self._lives = left, right, lives
        self._start()

    def _start(self) -> None:
        self._chain, self._depth = Chain(self._web, self._commutes), 0
        self._ahead = Pending(self._web)

    @property
    def is_idle(self) -> bool:
        return self._ahead.outcome is not None

    def ask(self) -> Pending:
        if self.is_idle:
            self._start()
        return self._ahead

    def take(self) -> None:
        right = attempt(self._right, *self._lives)
        left = right is not True and attempt(self._left, *self._lives)
        if left is not True or right is not False:
            now, self._ahead = self._ahead, Pending(self._web)
            self._depth += 1
            now.resolve(self._chain.link(left, right, self._ahead, self._depth))

    def close(self) -> None:
        self._ahead.resolve(False)
