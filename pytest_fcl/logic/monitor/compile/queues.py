"""Compiles the commonest claims: a look-ahead over a fixed number of steps, with plain operands.

Their obligations are met, and fail, in the order in which they arose. So they need no pending
values, and only the oldest is ever looked at.
"""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Compare, Constant, Count, Node, Reach, Until, Window
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.compile.source import indented
from pytest_fcl.logic.monitor.frame import Life, Lives
from pytest_fcl.logic.monitor.obligations import Obligations, Occurrence, Progress


@dataclass(frozen=True, eq=False)
class Terms:
    """What is the same for all the obligations of one claim."""

    claim: Claim
    node: Window | Until
    needed: float
    length: float
    delay: int
    """From an obligation's step to the first that counts, if it has an interval."""
    grace: int = 0
    """An obligation is void if fewer steps than these follow its own."""

    @cached_property
    def span(self) -> float:
        """From an obligation's step to its deadline."""
        return self.delay + self.length - self.node.reach.inclusive

    @cached_property
    def patience(self) -> float:
        """From an obligation's step to the first in which a miss can fail it."""
        return self.span - self.needed + 1

    @cached_property
    def offset(self) -> int:
        """A queue holds an obligation as its step plus this, ready to be compared with `now`."""
        if self.delay or self.is_invariant or self.length == math.inf:
            return self.delay
        return int(self.patience)

    @property
    def is_invariant(self) -> bool:
        """It is `always[a, b]`: a miss fails it, and the deadline meets it."""
        return isinstance(self.node, Window) and self.node.asks_for_all


def terms_of(claim: Claim) -> Terms | None:
    """None if its obligations cannot stand in a queue."""
    node = claim.node
    if not isinstance(node, Window | Until) or node.reach.past:
        return None
    operands = [node.body] if isinstance(node, Window) else [node.left, node.right]
    if not claim.wanted or claim.share or any(one.waits for one in operands):
        return None
    interval = node.reach.interval
    if interval and not interval.timed and interval.high < math.inf:
        return Terms(claim, node, 1, interval.high - interval.low + 1, interval.low)
    if interval or isinstance(node, Until):
        return None
    needed, length = fixed_times(node) or 0, fixed_length(node) or 0
    if not 0 < needed <= length or needed == math.inf:
        return None
    return Terms(claim, node, needed, length, 0)


def terms_with_grace(claim: Claim, proviso: Node) -> Terms | None:
    """For `MAX >= 3 implies within(1, 3) φ`: "if the run lasts that long"."""
    terms = terms_of(claim)
    if not terms or terms.needed != 1 or terms.node.reach.interval:
        return None
    match proviso:
        case Compare(
            operator=">" | ">=", left=Count(reach=reach), right=Constant(value=int() as bound)
        ):
            grace = bound + (proviso.operator == ">")
            is_same_life = reach == Reach(terms.node.reach.components, past=False)
            # With a longer grace, a deadline could be missed before the obligation is sure.
            if is_same_life and 0 < grace <= terms.span:
                return replace(terms, grace=grace)
    return None


class Queue:
    """A tracker. Its obligations are numbers, which the compiled code adds and removes itself."""

    __slots__ = ("_details", "_hits", "_key", "_obligations", "_take", "_terms", "later", "oldest")

    def __init__(
        self, obligations: Obligations, terms: Terms, take: Callable[..., None], *key: Life
    ) -> None:
        """`take` is the function that `write_take` gives the lines of."""
        self._obligations, self._terms = obligations, terms
        self._take, self._key = take, key
        self.oldest: int | None = None
        self.later: deque[int] = deque()
        self._hits = 0
        self._details: deque[tuple[int, Lives]] = deque()
        """For each obligation that came through `add`, the hits before it and its components."""

    @property
    def is_idle(self) -> bool:
        return self.oldest is None

    def add(self, *lives: Life) -> None:
        entry = self._obligations.frame.now + self._terms.offset
        details = self._current_details()
        if self.oldest is None:
            self.oldest = entry
        elif self._has_twin(entry):
            return
        else:
            self.later.append(entry)
        details.append((self._hits, lives))

    def take(self) -> None:
        self._take(self, *self._key)

    def hit(self) -> None:
        self._hits += 1
        details, met = self._current_details(), self._hits - self._terms.needed
        while details and details[0][0] <= met:
            details.popleft()
            self._pop()

    def miss(self, now: int) -> None:
        """Fail the obligations that too few steps are left for."""
        wait = self._terms.patience - self._terms.offset
        while self.oldest is not None and now >= self.oldest + wait + self._hits_of_oldest():
            self._fail_oldest()

    def skip(self, error: TraceError) -> None:
        """The present step cannot be read, so it meets no obligation."""
        self._obligations.report_unreadable(next(self.occurrences()), error)
        self.miss(self._obligations.frame.now)

    def close(self) -> None:
        while self.oldest is not None:
            self._fail_oldest()

    def occurrences(self, after: int = 0) -> Iterator[Occurrence]:
        """Of the obligations whose deadline is after this step, oldest first."""
        if self.oldest is None:
            return
        terms, entries = self._terms, chain([self.oldest], self.later)
        details = self._current_details() or repeat((0, ()))
        for entry, (hits_before, lives) in zip(entries, details, strict=False):
            step, progress = entry - terms.offset, None
            if isinstance(terms.node, Window):
                first = step + terms.delay if terms.delay else None
                progress = Progress(self._hits - hits_before, terms.needed, terms.length, first)
            if step + terms.span > after:
                yield Occurrence(terms.claim, lives, step, progress)

    def _current_details(self) -> deque[tuple[int, Lives]]:
        """Without those of the obligations that have left."""
        size = len(self.later) + (self.oldest is not None)
        while len(self._details) > size:
            self._details.popleft()
        return self._details

    def _has_twin(self, entry: int) -> bool:
        """The newest obligation asks for the same as this one."""
        newest = self.later[-1] if self.later else self.oldest
        is_endless = self._terms.length == math.inf
        return (newest == entry or is_endless) and self._details[-1][0] == self._hits

    def _hits_of_oldest(self) -> int:
        if not self._hits:  # They are counted only if an obligation needs several.
            return 0
        return self._hits - self._current_details()[0][0]

    def _pop(self) -> None:
        self.oldest = self.later.popleft() if self.later else None

    def _fail_oldest(self) -> None:
        occurrence, frame = next(self.occurrences()), self._obligations.frame
        self._pop()
        last = min([frame.now - frame.final, *(life.last for life in self._key if life.last)])
        if not self._terms.grace or last - occurrence.step >= self._terms.grace:
            self._obligations.report(occurrence)


class InvariantQueue(Queue):
    """Of `always[a, b]`. A met obligation stays until it is in the way, which saves time."""

    __slots__ = ("last_deadline",)

    def __init__(
        self, obligations: Obligations, terms: Terms, take: Callable[..., None], *key: Life
    ) -> None:
        super().__init__(obligations, terms, take, *key)
        self.later = deque(maxlen=min(int(terms.span) + 1, sys.maxsize))
        self.last_deadline = 0

    @property
    def is_idle(self) -> bool:
        return not self._has_any_begun(math.inf)

    def add(self, *lives: Life) -> None:
        super().add(*lives)
        self.last_deadline = self._obligations.frame.now + int(self._terms.span)

    def miss(self, now: int) -> None:
        while self._has_any_begun(now):
            self._fail_oldest()

    def skip(self, error: TraceError) -> None:
        if self._has_any_begun(self._obligations.frame.now):
            self._obligations.report_unreadable(next(self.occurrences()), error)

    def close(self) -> None:
        self.oldest = None
        self.later.clear()

    def _has_any_begun(self, step: float) -> bool:
        """Drop the met obligations, and tell whether another's window opens by this step."""
        too_early = self._obligations.frame.now - self._terms.length
        while self.oldest is not None and self.oldest <= too_early:
            self._pop()
        return self.oldest is not None and self.oldest <= step


def write_add(terms: Terms, queue: str, lives: Sequence[str]) -> list[str]:
    needs_details = lives or terms.needed > 1 or terms.length == math.inf
    if needs_details:
        return [f"{queue}.add({', '.join(lives)})"]
    entry = f"now + {terms.offset}" if terms.offset else "now"
    lines = [
        f"if {queue}.oldest is None: {queue}.oldest = {entry}",
        f"else: {queue}.later.append({entry})",
    ]
    if terms.is_invariant:
        lines.append(f"{queue}.last_deadline = now + {int(terms.span)}")
    return lines


def write_take(compiler: Expressions, terms: Terms, queue: str) -> list[str]:
    """What a step does to a queue."""
    node, miss = terms.node, f"{queue}.miss(now)"
    is_open = "oldest is not None"
    has_begun = f"{is_open} and oldest <= now" if terms.delay else is_open
    is_late = _write_lateness(terms)
    if isinstance(node, Until):
        goal, left = compiler.code(node.right, "truth"), compiler.code(node.left, "truth")
        lines = [
            f"oldest = {queue}.oldest",
            f"if {has_begun} and {goal}:",
            *indented(_write_hit(terms, queue, has_begun)),
            f"if {is_open}:",
            f"    if not {left}: {queue}.close()",
            f"    elif {is_late}: {miss}",
        ]
    elif terms.is_invariant:
        goal = compiler.code(node.body, "truth")
        lines = [f"if now <= {queue}.last_deadline and not {goal}: {miss}"]
    else:
        lines = [
            f"oldest = {queue}.oldest",
            f"if {has_begun}:",
            f"    if {compiler.code(node.body, 'truth')}:",
            *indented(indented(_write_hit(terms, queue, has_begun))),
            f"    elif {is_late}: {miss}",
        ]
    return compiler.module.attempt(lines, [f"{queue}.skip(error)"])


def _write_lateness(terms: Terms) -> str:
    """Whether a miss may fail the oldest obligation."""
    if terms.length == math.inf:
        return "False"
    wait = int(terms.patience) - terms.offset
    return f"now - oldest >= {wait}" if wait else "now >= oldest"


def _write_hit(terms: Terms, queue: str, has_begun: str) -> list[str]:
    if terms.needed > 1:
        return [f"{queue}.hit()"]
    if not terms.delay:
        return [f"oldest = {queue}.oldest = None", f"if {queue}.later: {queue}.later.clear()"]
    pop = f"oldest = {queue}.later.popleft() if {queue}.later else None"
    return [pop, f"while {has_begun}: {pop}", f"{queue}.oldest = oldest"]
