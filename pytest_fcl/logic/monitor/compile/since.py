"""Compiles `since`, `once`, `historically` and `within(1, -t)`, if their operands do not wait.

All of them ask whether `right` held in a recent enough step, and `left` ever after. So they need
only one number: the last step, or the last time, in which the latest such hit still counts.
"""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.compile.source import indented
from pytest_fcl.logic.monitor.frame import Lives, of_removed

_FOREVER = 2**62


class Lookback(NamedTuple):
    """`right` held between `nearest` and `farthest` steps ago, and `left` in each step since."""

    left: Node | None
    right: Node
    nearest: int
    farthest: float
    timed: bool = False
    """`farthest` is in microseconds. There is then no `left`, and `nearest` is 0 or 1."""


class Expiry:
    """The state of one operator. If it names components, it has the same for each tuple of them."""

    __slots__ = ("early", "early_of", "step", "step_of")

    def __init__(self) -> None:
        self.step = 0
        self.early: deque[int] = deque()
        """The expiries of the hits that are too recent to count yet."""
        self.step_of: dict[Lives, int] = {}
        self.early_of: dict[Lives, deque[int]] = defaultdict(deque)

    def forget_removed(self) -> None:
        tables: list[dict[Lives, Any]] = [self.step_of, self.early_of]
        for table in tables:
            for lives in of_removed(table):
                del table[lives]


class _Unknown(int):
    """The expiry after a step that could not be read. Until then, `>= now` raises its error."""

    error: TraceError

    def __ge__(self, now: int) -> bool:
        if int(self) >= now:
            raise self.error.with_traceback(None)
        return False


def _unknown(expiry: int, error: TraceError) -> int:
    unknown = _Unknown(expiry)
    unknown.error = error.with_traceback(None)
    return unknown


class SinceWriter:
    def __init__(
        self, compiler: Expressions, lookback: Lookback, expiry: Expiry, lives: Sequence[str]
    ) -> None:
        self._module, self._lookback = compiler.module, lookback
        self._left = compiler.code(lookback.left, "truth") if lookback.left else None
        self._right = compiler.code(lookback.right, "truth")
        # A time counts from 1, like a step, so that an expiry of 0 has always passed.
        self._now = "(frame.time - frame.start_time + 1)" if lookback.timed else "now"
        state = self._module.name(expiry)
        self._stored = self._expiry = f"{state}.step"
        self._early = f"{state}.early"
        if lives:
            key = f"({', '.join(lives)},)"
            self._stored, self._expiry = f"{state}.step_of[{key}]", f"{state}.step_of.get({key}, 0)"
            self._early = f"{state}.early_of[{key}]"

    def read(self) -> str:
        """Its truth in the present step, which the state has yet to take in."""
        code = f"{self._expiry} >= {self._now}"
        if self._left:
            code = f"{code} and {self._left}"
        if self._lookback.nearest == 0:
            code = f"{self._right} or {code}"
        return f"({code})"

    def update(self) -> list[str]:
        """Takes the present step in. It uses `>`, since `>=` raises for an unknown expiry."""
        nearest, farthest = self._lookback.nearest, self._lookback.farthest
        is_endless = farthest == math.inf
        span = _FOREVER if is_endless else int(farthest)
        if nearest <= 1:
            renewed = str(span) if is_endless else f"{self._now} + {span}"
            lines = [f"if {self._right}: {self._stored} = {renewed}"]
            if self._left:
                lines.append(f"elif {self._expiry} > now and not {self._left}: {self._stored} = 0")
        else:
            lines = [f"early = {self._early}"]
            if self._left:
                lines.append(f"if (early or {self._expiry} > now) and not {self._left}:")
                lines += indented([f"{self._stored} = 0", "early.clear()"])
            lines.append(f"if {self._right}: early.append(now + {span})")
            lines.append(f"if early and early[0] <= now + {span - nearest + 1}:")
            lines += indented([f"{self._stored} = early.popleft()"])
        unknown = self._module.call(_unknown, f"{self._now} + {span}", "error")
        recovery = [f"{self._stored} = {unknown}", f"{self._early}.clear()"]
        return self._module.attempt(lines, recovery)
