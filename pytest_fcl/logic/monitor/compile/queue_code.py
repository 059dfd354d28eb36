"""Tells which claims fit a queue, and writes the code that fills and empties it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Compare, Constant, Count, Node, Reach, Until, Window
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.compile.source import Module, indented
from pytest_fcl.logic.monitor.queues import Terms

HAS_TIME = "frame.time is not None"


def terms_of(claim: Claim) -> Terms | None:
    """None if its obligations cannot stand in a queue."""
    node = claim.node
    if not isinstance(node, Window | Until) or node.reach.past or claim.share:
        return None
    if not claim.wanted and not node.reach.components.issuperset(claim.scope):
        return None  # A queue would merge the obligations of different components.
    interval = node.reach.interval
    if isinstance(node, Until):
        is_timed = interval and interval.timed
        if not claim.wanted or node.left.waits or node.right.waits or is_timed:
            return None
        needed, length = 1.0, math.inf
    elif node.body.waits:
        return None
    else:
        needed = 1 if node.asks_for_all else fixed_times(node) or 0
        length = fixed_length(node) or 0
    if interval:
        if needed != 1 or interval.high == math.inf:
            return None
        return Terms(claim, node, 1, interval.high - interval.low + 1, interval.low)
    if not 0 < needed <= length or needed == math.inf or (needed > 1 and not claim.wanted):
        return None
    return Terms(claim, node, needed, length, 0)


def terms_with_grace(claim: Claim, proviso: Node) -> Terms | None:
    """For `MAX >= 3 implies within(1, 3) φ`: "if the run lasts that long"."""
    terms = terms_of(claim)
    if not terms or terms.needed != 1 or terms.is_invariant:
        return None
    if isinstance(terms.node, Until) or terms.node.reach.interval:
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


def write_add(module: Module, terms: Terms, queue: str, lives: Sequence[str]) -> list[str]:
    """If only its step has to be kept, an obligation is added without a call."""
    add = f"{queue}.add({', '.join(lives)})"
    if lives or terms.needed > 1 or terms.is_timed:
        return [add]
    entry = f"now + {terms.offset}" if terms.offset else "now"
    lines = [f"if {queue}.oldest is None: {queue}.oldest = {entry}"]
    if terms.length < math.inf:  # Without a deadline, the oldest stands for all.
        lines.append(f"else: {queue}.later.append({entry})")
    if terms.is_invariant:
        lines.append(f"{queue}.last_deadline = now + {module.number(terms.span)}")
    return [f"if {HAS_TIME}: {add}", "else:", *indented(lines)]


def write_take(compiler: Expressions, terms: Terms, queue: str) -> list[str]:
    """What a step does to a queue."""
    node, miss = terms.node, f"{queue}.miss(now)"
    goal = compiler.code(node.right if isinstance(node, Until) else node.body, "truth")
    if not terms.claim.wanted:
        goal = f"(not {goal})"
    is_open = "oldest is not None"
    has_begun = f"{is_open} and oldest <= now" if terms.delay else is_open
    if terms.is_timed:
        lines = _write_timed(terms, queue, goal)
    elif terms.is_invariant:
        lines = [f"if now <= {queue}.last_deadline and not {goal}: {miss}"]
    elif isinstance(node, Until):
        lines = [
            f"oldest = {queue}.oldest",
            f"if {has_begun} and {goal}:",
            *indented(_write_hit(terms, queue, has_begun)),
            f"if {is_open}:",
            f"    if not {compiler.code(node.left, 'truth')}: {queue}.close()",
            f"    elif {_write_lateness(terms)}: {miss}",
        ]
    else:
        lines = [
            f"oldest = {queue}.oldest",
            f"if {has_begun}:",
            f"    if {goal}:",
            *indented(indented(_write_hit(terms, queue, has_begun))),
            f"    elif {_write_lateness(terms)}: {miss}",
        ]
    return compiler.module.attempt(lines, [f"{queue}.skip(error)"])


def _write_timed(terms: Terms, queue: str, goal: str) -> list[str]:
    catch_up = f"if frame.time >= {queue}.alarm: {queue}.catch_up(now, frame.time)"
    if terms.is_invariant:
        return [catch_up, f"if {queue}.open and not {goal}: {queue}.miss()"]
    return [catch_up, f"if {queue}.open and {goal}: {queue}.open.clear()"]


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
