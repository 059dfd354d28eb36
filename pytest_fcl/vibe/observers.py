"""The loop as a person sees it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_fcl import limits
from pytest_fcl.errors import printable
from pytest_fcl.figures import count
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.improvement import tell_comparison
from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.providers.provider import Stop
from pytest_fcl.vibe.run_log import Receipt

_NAMED = 3
_QUIET_SECONDS = 30
_ADVICE: dict[Stop, str] = {
    "cut-off": "The reply was cut off; if that repeats, raise --max-tokens or the server's limit.",
    "refused": "The model refused; if that repeats, reword the description or change --model.",
    "too-long": f"The reply was over {limits.REPLY_BYTES:,} bytes; cap it with --max-tokens.",
}


def say(text: str) -> None:
    print(printable(text), flush=True)


def say_withheld(keys: Keys) -> None:
    names = keys.withheld()
    if names:
        say(f"Kept from the simulator, as they hold secrets: {', '.join(names)}")


class Observer:
    """Watches a loop that shares the screen with others, so it speaks only of trouble."""

    def __init__(self, prefix: str = "  ") -> None:
        self._prefix = prefix

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        yield

    def show_detail(self, detail: str) -> None:
        """Of what is being waited for."""

    def notify(self, text: str) -> None:
        say(self._prefix + text)

    def attempted(self, attempt: Attempt, receipt: Receipt) -> None:
        if receipt.stop in _ADVICE:
            self.notify(_ADVICE[receipt.stop])
        codes = [one.code for each in attempt.verdict.broken for _, one in each.violations]
        if "slow" in codes:
            self.notify("The AM was too slow to verify; to wait for such an AM, raise --timeout.")


class Terminal(Observer):
    def __init__(self, is_shared: bool = False) -> None:
        """A command shares the terminal, and a spinner would erase its question for a password."""
        super().__init__()
        self._is_shared = is_shared
        self._show_detail: Callable[[str], None] = lambda detail: None
        self._quiet_until = 0.0

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        self._show_detail = lambda detail: self._say_now_and_then(what + detail)
        if not sys.stdout.isatty():
            yield
        elif self._is_shared:
            say(f"{what} ...")
            yield
        else:
            from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

            text = TextColumn("{task.description}", markup=False)
            columns = SpinnerColumn("line"), text, TimeElapsedColumn()
            with Progress(*columns, transient=True, refresh_per_second=4) as spinner:
                task = spinner.add_task(what)
                self._show_detail = lambda detail: spinner.update(task, description=what + detail)
                yield

    def show_detail(self, detail: str) -> None:
        self._show_detail(f" ({printable(detail)})")

    def _say_now_and_then(self, text: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            say(text)

    def attempted(self, attempt: Attempt, receipt: Receipt) -> None:
        title = f"Iteration {attempt.iteration}" if attempt.iteration else "The given AM"
        parts = [tell_outcome(attempt)]
        for verb, changes in (("fixed", attempt.fixed), ("newly broke", attempt.broke)):
            if changes:
                parts.append(f"{verb} {_some([change.slug for change in changes])}")
        if attempt.dead_end:
            parts.append(f"dead end ({attempt.dead_end}), so the next starts afresh")
        say(f"{title}: {'; '.join(parts)} [{_cost(attempt, receipt)}]")
        super().attempted(attempt, receipt)


def tell_outcome(attempt: Attempt) -> str:
    verdict = attempt.verdict
    if attempt.source is None:
        return "no code in the reply"
    if verdict.tests_nothing:
        return "not valid, as it put no constraint to the test"
    if not verdict.valid:
        slugs = [one.slug for one in verdict.broken]
        return f"{len(slugs)} broken{_where(attempt)} ({_some(slugs)})"
    if not attempt.is_kept:
        return tell_comparison(attempt)
    outcome = f"valid in {count(verdict.runs, 'run')}"
    if attempt.reached_fresh_seeds:
        outcome += f" ({sum(verdict.reports[-1].runs.values()):,} from fresh seeds)"
    searched = verdict.reports[-1].search_runs
    if searched:
        outcome += f", with no failure in {searched:,} more that searched for one"
    return f"{outcome}, and {tell_comparison(attempt)}" if attempt.comparison else outcome


def _where(attempt: Attempt) -> str:
    violations = [one for each in attempt.verdict.broken for _, one in each.violations]
    if all(violation.searched_runs is not None for violation in violations):
        return " in the search"
    return " on fresh seeds" if attempt.reached_fresh_seeds else ""


def _some(slugs: list[str]) -> str:
    more = f" and {len(slugs) - _NAMED} more" if len(slugs) > _NAMED else ""
    return ", ".join(slugs[:_NAMED]) + more


def _cost(attempt: Attempt, receipt: Receipt) -> str:
    seconds = f"{attempt.seconds + receipt.seconds:.1f} s"
    if not receipt.tokens:
        return seconds
    about = "about " if receipt.estimated else ""
    return f"{about}{receipt.tokens:,} tokens, {seconds}"
