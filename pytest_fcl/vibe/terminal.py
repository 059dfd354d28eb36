"""The loop as a person sees it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_fcl import limits
from pytest_fcl.errors import printable
from pytest_fcl.figures import count
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.providers.protocol import Stop
from pytest_fcl.vibe.run_log import Receipt

_NAMED = 3
_ADVICE: dict[Stop, str] = {
    "cut-off": "The reply was cut off; if that repeats, raise --max-tokens or the server's limit.",
    "refused": "The model refused; if that repeats, reword the description or change --model.",
    "too-long": f"The reply was over {limits.REPLY_BYTES:,} bytes; cap it with --max-tokens.",
}


def say(text: str) -> None:
    print(printable(text), flush=True)


def advice_on(receipt: Receipt | None) -> str | None:
    return _ADVICE.get(receipt.stop) if receipt else None


class Terminal:
    def __init__(self, is_shared: bool = False) -> None:
        """A command shares the terminal, and a spinner would erase its question for a password."""
        self._is_shared = is_shared
        self._show_detail: Callable[[str], None] = lambda detail: None

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        if not sys.stdout.isatty():
            yield
        elif self._is_shared:
            say(f"{what} ...")
            yield
        else:
            from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

            columns = SpinnerColumn("line"), "{task.description}", TimeElapsedColumn()
            with Progress(*columns, transient=True, refresh_per_second=4) as spinner:
                task = spinner.add_task(what)
                self._show_detail = lambda detail: spinner.update(task, description=what + detail)
                yield

    def progress(self, characters: int) -> None:
        self._show_detail(f" ({count(characters, 'character')} so far)")

    def notify(self, text: str) -> None:
        say(f"  {text}")

    def attempted(self, attempt: Attempt, receipt: Receipt | None) -> None:
        title = f"Iteration {attempt.iteration}" if receipt else "The given AM"
        parts = [_outcome(attempt)]
        for verb, changes in (("fixed", attempt.fixed), ("newly broke", attempt.broke)):
            if changes:
                parts.append(f"{verb} {_some([change.slug for change in changes])}")
        if attempt.dead_end:
            parts.append(f"dead end ({attempt.dead_end}), so the next starts afresh")
        say(f"{title}: {'; '.join(parts)} [{_cost(attempt, receipt)}]")
        if advice := advice_on(receipt):
            self.notify(advice)


def _outcome(attempt: Attempt) -> str:
    verdict, fresh = attempt.verdict, attempt.confirmation
    if not attempt.has_code:
        return "no code in the reply"
    if verdict.valid:
        confirmed = f", {fresh.runs} from fresh seeds in each initial state" if fresh else ""
        return f"valid in {count(verdict.runs, 'run')}{confirmed}"
    where = " on fresh seeds" if fresh else ""
    slugs = [finding.slug for finding in verdict.findings]
    return f"{len(slugs)} broken{where} ({_some(slugs)})"


def _some(slugs: list[str]) -> str:
    more = f" and {len(slugs) - _NAMED} more" if len(slugs) > _NAMED else ""
    return ", ".join(slugs[:_NAMED]) + more


def _cost(attempt: Attempt, receipt: Receipt | None) -> str:
    seconds = f"{attempt.seconds + (receipt.seconds if receipt else 0):.1f} s"
    tokens = receipt.tokens if receipt else 0
    about = "about " if receipt and receipt.estimated else ""
    return f"{about}{tokens:,} tokens, {seconds}" if tokens else seconds
