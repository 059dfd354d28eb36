"""Compiles the commonest claims: a look-ahead over a fixed number of steps, with plain operands.

Their obligations are met, and fail, in the order in which they arose. So they need no pending
values, and only the oldest is ever looked at.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Compare, Constant, Count, Node, Reach, Until, Window
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.compile.source import indented
from pytest_fcl.logic.monitor.frame import Life, Lives
from pytest_fcl.logic.monitor.obligations import Obligations, Occurrence, Progress

Entry = tuple[int, int, Lives]
"""The total of hits before an obligation, its step, and its components."""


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
    return (
        Terms(claim, node, needed, length, 0)
        if 0 < needed <= length and needed < math.inf
        else None
    )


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
    """A tracker. `take` is the function that `write_take` gives the lines of."""

    __slots__ = ("_key", "_obligations", "_take", "_terms", "entries", "hits", "safe")

    def __init__(
        self,
        obligations: Obligations,
        terms: Terms,
        take: Callable[..., None],
        *key: Life,
    ) -> None:
        self._obligations, self._terms = obligations, terms
        self._take, self._key = take, key
        self.entries: deque[Entry] = deque()
        self.hits = 0
        self.safe: float = 0
        """No miss up to this step fails an obligation."""

    @property
    def is_idle(self) -> bool:
        return not self.entries

    def add(self, *lives: Life) -> None:
        hits, now, entries = self.hits, self._obligations.frame.now, self.entries
        has_twin = entries and entries[-1][0] == hits
        if not (has_twin and (entries[-1][1] == now or self._terms.length == math.inf)):
            entries.append((hits, now, lives))

    def take(self) -> None:
        self._take(self, *self._key)

    def hit(self) -> None:
        self.hits += 1
        entries, met = self.entries, self.hits - self._terms.needed
        while entries and entries[0][0] <= met:
            entries.popleft()

    def miss(self, now: int) -> None:
        while self.entries:
            before, step, _ = self.entries[0]
            lacking = self._terms.needed - (self.hits - before)
            self.safe = step + self._terms.span - lacking
            if now <= self.safe:
                break
            self._fail_oldest()

    def fail(self, latest: float) -> None:
        """The obligations of the steps up to this one."""
        while self.entries and self.entries[0][1] <= latest:
            self._fail_oldest()

    def report_unreadable(self, error: TraceError) -> None:
        self._obligations.report_unreadable(self._occurrence(self.entries[0]), error)

    def close(self) -> None:
        if not self._terms.is_invariant:
            self.fail(math.inf)
        self.entries.clear()

    def occurrences(self) -> Iterator[Occurrence]:
        return map(self._occurrence, self.entries)

    def _occurrence(self, entry: Entry) -> Occurrence:
        (before, step, lives), terms = entry, self._terms
        if isinstance(terms.node, Until):
            return Occurrence(terms.claim, lives, step)
        first = step + terms.delay if terms.delay else None
        progress = Progress(self.hits - before, terms.needed, terms.length, first)
        return Occurrence(terms.claim, lives, step, progress)

    def _fail_oldest(self) -> None:
        occurrence, frame = self._occurrence(self.entries.popleft()), self._obligations.frame
        last = min([frame.now - frame.final, *(life.last for life in self._key if life.last)])
        if not self._terms.grace or last - occurrence.step >= self._terms.grace:
            self._obligations.report(occurrence)


def write_take(compiler: Expressions, terms: Terms, queue: str) -> list[str]:
    """What a step does to a queue whose `entries` are not empty.

    A step that cannot be read is reported, and meets no obligation.
    """
    node = terms.node
    goal = compiler.code(node.body if isinstance(node, Window) else node.right, "truth")
    report = f"{queue}.report_unreadable(error)"
    if isinstance(node, Window) and not (terms.delay or terms.is_invariant):
        hit = "entries.clear()" if terms.needed == 1 else f"{queue}.hit()"
        lines = [f"if {goal}: {hit}", f"elif now > {queue}.safe: {queue}.miss(now)"]
        return [
            "try:",
            *indented(lines),
            f"except TraceError as error: {report}; {queue}.miss(now)",
        ]

    def meet(age: float) -> str:
        if not age:
            return "entries.clear()"
        return f"while entries and now - entries[0][1] >= {int(age)}: entries.popleft()"

    # `age` is that of the oldest obligation. No two have the same, so one at most is due.
    counts = f"age >= {terms.delay} and " if terms.delay else ""
    span = int(terms.span)
    if terms.is_invariant:
        lines = [f"if {counts}not {goal}: {queue}.fail(now - {terms.delay})"]
        lines.append(f"elif age >= {span}: entries.popleft()")
        recovery, deadline = [report, meet(span)], []
    else:
        lines = [f"if {counts}{goal}:", f"    {meet(terms.delay)}"]
        recovery, deadline = [report], [f"if age >= {span}: {queue}.fail(now - {span})"]
    if isinstance(node, Until):
        lines.append(f"if entries and not {compiler.code(node.left, 'truth')}: {queue}.fail(now)")
    attempt = ["try:", *indented(lines), "except TraceError as error:", *indented(recovery)]
    return ["age = now - entries[0][1]", *attempt, *deadline]
