"""The feedback loop: ask, verify, tell the model what is broken, and ask again."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.files import read_text, write_atomically
from pytest_fcl.spec.model import GENERIC_CONSTRAINTS
from pytest_fcl.vibe.attempt import Attempt, compare, find_dead_end
from pytest_fcl.vibe.conversation import Conversation
from pytest_fcl.vibe.examiner import Examiner, Joined
from pytest_fcl.vibe.extraction import extract_am
from pytest_fcl.vibe.feedback import write_feedback
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.protocol import Provider, Stop
from pytest_fcl.vibe.run_log import Receipt, RunLog, write_json
from pytest_fcl.vibe.verdict import LOADS, Example, Finding, Verdict

_WHY_NO_CODE: dict[Stop, str] = {
    "complete": "The reply has no Python code block that defines the class `{name}`.",
    "cut-off": "The reply was cut off before the class `{name}` was complete. Write less.",
    "refused": "The reply was a refusal, with no code for the class `{name}`.",
    "too-long": f"The reply was over {limits.REPLY_BYTES:,} bytes long, and was not read.",
}


class Observer(Protocol):
    def waiting(self, what: str) -> AbstractContextManager[object]: ...

    def progress(self, characters: int) -> None: ...

    def notify(self, text: str) -> None: ...

    def attempted(self, attempt: Attempt, receipt: Receipt | None) -> None: ...


class Result(Struct, frozen=True, kw_only=True):
    ending: Literal["valid", "iterations", "token-budget"]
    iterations: int
    restarts: int
    input_tokens: int
    output_tokens: int
    seconds: float
    """Of the model and of verification."""
    violations: list[int]
    """How many constraints each attempt broke."""


class FeedbackLoop:
    """It takes from the log whatever is there, so a new run and a resumed one are alike."""

    def __init__(
        self,
        project: Project,
        log: RunLog,
        provider: Provider,
        observer: Observer,
        before_paying: Callable[[], None] = lambda: None,
    ) -> None:
        header = log.read_header()
        self._rules, self._budget = header.rules, header.budget
        self._class_name = project.architecture.interface.class_name
        self._log = log
        self._observer = observer
        self._before_paying = before_paying
        self._conversation = Conversation(
            log, provider, project.keys, observer.notify, observer.progress
        )
        self._receipts: list[Receipt] = []
        self.examiner = Examiner(project.spec, header.rules, project.pytest)
        self.attempts: list[Attempt] = []

    def run(self) -> Result:
        follows: list[int] = []
        if self._rules.am is not None:
            self._attempt(0, read_text(self._log.am(0)), None, [])
            follows = [0]
        for iteration in range(1, self._budget.iterations + 1):
            if self._is_valid():
                break
            reply = self._log.read_reply(iteration) or self._ask(iteration, follows)
            if reply is None:
                return self._result("token-budget")
            text, receipt = reply
            self._receipts.append(receipt)
            source = extract_am(text, self._class_name, cut_off=receipt.stop == "cut-off")
            attempt = self._attempt(iteration, source, receipt, receipt.follows)
            follows = [] if attempt.dead_end else [*receipt.follows, iteration]
        return self._result("valid" if self._is_valid() else "iterations")

    @property
    def last_with_code(self) -> Attempt | None:
        return next((attempt for attempt in reversed(self.attempts) if attempt.has_code), None)

    @property
    def best(self) -> Attempt | None:
        with_code = [attempt for attempt in reversed(self.attempts) if attempt.has_code]
        return max(with_code, key=lambda attempt: attempt.verdict.rank, default=None)

    def _is_valid(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].verdict.valid

    def _ask(self, iteration: int, follows: list[int]) -> tuple[str, Receipt] | None:
        spent = sum(each.tokens for each in self._receipts)
        needed = self._conversation.request(iteration, follows).estimated_tokens
        if spent + needed > self._budget.token_budget:
            return None
        if not any(attempt.verdict.passed for attempt in self.attempts):
            self._before_paying()
        with self._observer.waiting(f"Iteration {iteration}: waiting for the model"):
            return self._conversation.ask(iteration, follows)

    def _attempt(
        self, iteration: int, source: str | None, receipt: Receipt | None, follows: list[int]
    ) -> Attempt:
        attempt = self._log.read_attempt(iteration)
        # A pass is never taken from the log: the simulator may have changed since.
        if attempt is None or attempt.verdict.valid:
            attempt = self._examine(iteration, source, receipt.stop if receipt else "complete")
            earlier = [each for each in self.attempts if each.iteration in follows]
            attempt.fixed, attempt.broke = compare(attempt, earlier)
            if not attempt.verdict.valid:
                if self._rules.restart:
                    attempt.dead_end = find_dead_end(attempt.verdict, earlier)
                feedback = write_feedback(attempt, source or "", self._rules.feedback)
                write_atomically(self._log.feedback(iteration), feedback + "\n")
            self._log.write_attempt(attempt)
        self.attempts.append(attempt)
        self._observer.attempted(attempt, receipt)
        return attempt

    def _examine(self, iteration: int, source: str | None, stop: Stop) -> Attempt:
        joined = self.attempts[-1].joined if self.attempts else Joined()
        if source is None:
            verdict = _no_code(stop, self._class_name)
            return Attempt(iteration=iteration, has_code=False, verdict=verdict, joined=joined)
        am, start = self._log.am(iteration), time.monotonic()
        write_atomically(am, source)
        with self._observer.waiting(f"Iteration {iteration}: verifying"):
            examination = self.examiner.examine(am, iteration, joined)
        seconds = round(time.monotonic() - start, 3)
        return Attempt(iteration=iteration, has_code=True, seconds=seconds, **examination._asdict())

    def _result(self, ending: Literal["valid", "iterations", "token-budget"]) -> Result:
        times = [each.seconds for each in self._receipts] + [each.seconds for each in self.attempts]
        result = Result(
            ending=ending,
            iterations=len(self._receipts),
            restarts=sum(bool(attempt.dead_end) for attempt in self.attempts[:-1]),
            input_tokens=sum(each.input_tokens + each.wasted_tokens for each in self._receipts),
            output_tokens=sum(receipt.output_tokens for receipt in self._receipts),
            seconds=round(sum(times), 3),
            violations=[len(attempt.verdict.findings) for attempt in self.attempts],
        )
        write_json(self._log.result, result)
        return result


def _no_code(stop: Stop, class_name: str) -> Verdict:
    example = Example(code="no-code", story=_WHY_NO_CODE[stop].format(name=class_name))
    sentence = GENERIC_CONSTRAINTS[LOADS]
    return Verdict(
        findings=[Finding(slug=LOADS, sentence=sentence, generic=True, examples=[example])]
    )
