"""The feedback loop: ask, verify, tell the model what is broken, and ask again."""

import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pytest_fcl import limits
from pytest_fcl.files import read_text
from pytest_fcl.report.comparison import Difference
from pytest_fcl.verifier.paired import paired_difference
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.vibe.attempt import Attempt, Comparison, find_dead_end
from pytest_fcl.vibe.conversation import Conversation
from pytest_fcl.vibe.examiner import Examiner, Purpose
from pytest_fcl.vibe.exits import InputError
from pytest_fcl.vibe.extraction import extract_am
from pytest_fcl.vibe.feedback import write_feedback
from pytest_fcl.vibe.improvement import ask_for_better, rejection
from pytest_fcl.vibe.json_files import write_json
from pytest_fcl.vibe.observers import Observer, tell_outcome
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.provider import Provider, Stop
from pytest_fcl.vibe.run_log import Receipt, RunLog
from pytest_fcl.vibe.verdict import Verdict, verdict_without_code
from pytest_fcl.vibe.verification.task import Measurement

Ending = Literal["valid", "iterations", "token-budget"]

_WHY_NO_CODE: dict[Stop, str] = {
    "complete": "The reply has no Python code block that defines the class `{name}`.",
    "cut-off": "The reply was cut off before the class `{name}` was complete. Write less.",
    "refused": "The reply was a refusal, with no code for the class `{name}`.",
    "too-long": f"The reply was over {limits.REPLY_BYTES:,} bytes long, and was not read.",
}


class Result(Struct, frozen=True, kw_only=True):
    ending: Ending
    iterations: int
    restarts: int
    input_tokens: int
    output_tokens: int
    seconds: float
    """Of the model and of verification."""
    violations: list[int]
    """How many constraints each attempt broke."""
    best: int | None = None
    """The iteration of the best valid AM."""
    improvement: Difference | None = None
    """The goal's change from the first valid AM to the best, on seeds not used to choose it."""


class FeedbackLoop:
    """It takes from the log whatever is there, so a new run and a resumed one are alike."""

    def __init__(
        self,
        project: Project,
        log: RunLog,
        provider: Provider,
        observer: Observer,
        try_simulator: Callable[[], None] = lambda: None,
        deliver: Callable[[Attempt | None], None] = lambda best: None,
    ) -> None:
        header = log.read_header()
        self._rules, self._budget = header.rules, header.budget
        self._project = project
        self._log = log
        self._observer = observer
        self._try_simulator = try_simulator
        self._deliver = deliver
        self._conversation = Conversation(log, provider, project.keys, observer)
        self.examiner = Examiner(project, header.rules, header.budget.search, observer.show_detail)
        self.attempts: list[Attempt] = []
        self.receipts: dict[int, Receipt] = {}
        self.cases: dict[str, None] = {}
        """Those that caught an attempt, which all later ones must pass."""

    def run(self) -> Result:
        if self._rules.am is not None:
            self._attempt(0, read_text(self._log.am(0)), Receipt())
        while True:
            ending = self._iterate()
            best = self._deliver_best()
            improvement = None
            if best and (self._budget.improve or best is not self.attempts[-1]):
                improvement = self._evaluate(best)
            if self.best is best:  # otherwise it has failed in the evaluation's runs
                return self._result("valid" if best else ending, improvement)

    @property
    def kept(self) -> list[Attempt]:
        """The valid AMs, each better than the one before."""
        return [attempt for attempt in self.attempts if attempt.is_kept]

    @property
    def best(self) -> Attempt | None:
        return self.kept[-1] if self.kept else None

    @property
    def with_code(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.source is not None]

    def _iterate(self) -> Ending:
        while len(self.receipts) < self._last_iteration():
            iteration = len(self.receipts) + 1
            reply = self._log.read_reply(iteration)
            if reply is None:
                best = self._deliver_best()
                self._write_feedback()
                if self.best is not best:  # it failed in the runs made for its feedback
                    continue
                reply = self._ask(iteration)
            if reply is None:
                self._observer.notify("The token budget is spent.")
                return "token-budget"
            text, receipt = reply
            self.receipts[iteration] = receipt
            class_name = self._project.architecture.interface.class_name
            source = extract_am(text, class_name, cut_off=receipt.stop == "cut-off")
            self._attempt(iteration, source, receipt)
        return "iterations"

    def _deliver_best(self) -> Attempt | None:
        """A resumed run calls this only after the logged replies, so `--out` never gets worse."""
        self._deliver(self.best)
        return self.best

    def _last_iteration(self) -> int:
        if not self.kept:
            return self._budget.iterations
        # Replies that were paid for are judged, whatever a resumed run's budget is.
        logged = self._log.replies() if self._project.spec.goals else 0
        first_valid = min(self.kept[0].iteration, self._budget.iterations)
        return max(first_valid + self._budget.improve, logged)

    def _follows(self) -> list[int]:
        """The iterations whose replies and feedback the next request holds."""
        if not self.attempts or self.attempts[-1].dead_end:
            return []
        if self.best:
            return sorted({self.best.iteration, self.attempts[-1].iteration})
        last = max(one.iteration for one in self.attempts if not one.verdict.valid)
        receipt = self.receipts.get(last, Receipt())
        return [*receipt.follows, last]

    def _ask(self, iteration: int) -> tuple[str, Receipt] | None:
        follows = self._follows()
        spent = sum(receipt.tokens for receipt in self.receipts.values())
        needed = self._conversation.request(iteration, follows).estimated_tokens
        if spent + needed > self._budget.token_budget:
            return None
        if not self._project.watch.kept_runs:
            self._try_simulator()
        with self._observer.waiting(f"Iteration {iteration}: waiting for the model"):
            return self._conversation.ask(iteration, follows)

    def _attempt(self, iteration: int, source: str | None, receipt: Receipt) -> None:
        self.cases |= dict.fromkeys(self._log.read_cases(iteration))
        attempt = self._from_log(iteration, source)
        is_new = attempt is None
        if attempt is None:
            start = time.monotonic()
            attempt = self._examine(iteration, source, receipt.stop)
            attempt.seconds = round(time.monotonic() - start, 3)
        earlier = [one for one in self.attempts if one.iteration in receipt.follows]
        attempt.note_changes(earlier)
        if self._rules.restart and not (attempt.verdict.valid or self.best):
            attempt.dead_end = find_dead_end(attempt.verdict, earlier)
        self.attempts.append(attempt)
        self.cases |= dict.fromkeys(attempt.verdict.new_cases)
        if is_new:
            self._record(attempt)
        self._observer.attempted(attempt, receipt)

    def _from_log(self, iteration: int, source: str | None) -> Attempt | None:
        """None if it must be verified again: it passed, or was compared with another best AM."""
        attempt = self._log.read_attempt(iteration, source)
        if attempt is None or attempt.is_kept:
            return None
        if attempt.verdict.valid and attempt.comparison:
            is_usable = self.best and self.best.iteration == attempt.comparison.best
        else:
            is_usable = self._log.feedback(iteration).exists()
        return attempt if is_usable else None

    def _examine(self, iteration: int, source: str | None, stop: Stop) -> Attempt:
        if source is None:
            why = _WHY_NO_CODE[stop].format(name=self._project.architecture.interface.class_name)
            return Attempt(iteration=iteration, source=None, verdict=verdict_without_code(why))
        attempt = Attempt(iteration=iteration, source=source, verdict=Verdict([]))
        if self.best:
            # A candidate that is no better is spared the fresh seeds and the search.
            self._verify(attempt, [self.examiner.own_seeds(self.cases)])
            if not attempt.verdict.valid:
                return attempt
            self._compare(attempt)
            if attempt.comparison and not attempt.comparison.is_better:
                return attempt
        self._verify(attempt, self.examiner.full_standard(iteration, self.cases))
        return attempt

    def _compare(self, candidate: Attempt) -> None:
        goal = self._project.spec.goals[0]
        seeds = self.examiner.fresh_seeds(Purpose.COMPARISON, candidate.iteration)
        measured = self._measure(candidate, seeds)
        while measured and self.best:
            best = self.best
            base = self._measure(best, seeds)
            if base is None:  # it has failed here, so the best before it takes its place
                continue
            difference = paired_difference(base.values(goal.metric), measured.values(goal.metric))
            candidate.comparison = Comparison(
                best=best.iteration,
                metric=goal.metric,
                difference=difference,
                is_better=difference is not None and difference.is_better(goal.maximize),
            )
            return

    def _evaluate(self, best: Attempt) -> Difference | None:
        metric, first = self._project.spec.goals[0].metric, self.kept[0]
        seeds = self.examiner.fresh_seeds(Purpose.EVALUATION, len(self.receipts))
        base = measured = self._measure(best, seeds)
        if measured and first is not best:
            base = self._measure(first, seeds)
        if not (base and measured):
            return None
        return paired_difference(base.values(metric), measured.values(metric))

    def _verify(self, attempt: Attempt, stages: list[RunOptions]) -> None:
        am = self._log.write_am(attempt)
        with self._observer.waiting(f"Iteration {attempt.iteration}: verifying"):
            attempt.verdict = Verdict(self.examiner.verify(am, stages))

    def _measure(self, attempt: Attempt, seeds: RunOptions) -> Measurement | None:
        """None if these runs show that the AM is not valid after all."""
        am = self._log.write_am(attempt)
        seeds = replace(seeds, cases=tuple(self.cases))
        with self._observer.waiting(f"Iteration {attempt.iteration}: measuring"):
            answer = self.examiner.measure(am, seeds)
        attempt.measurement = answer.measurement
        if answer.measurement:
            return answer.measurement
        attempt.verdict = Verdict([attempt.verdict.reports[0], *answer.reports])
        self.cases |= dict.fromkeys(attempt.verdict.new_cases)
        if attempt in self.attempts:
            self._record(attempt)
            outcome = tell_outcome(attempt)
            self._observer.notify(f"Iteration {attempt.iteration} failed in later runs: {outcome}")
            self._deliver_best()
        return None

    def _record(self, attempt: Attempt) -> None:
        if not attempt.verdict.valid:
            is_candidate = self.best and self.best.iteration < attempt.iteration
            opening = rejection(attempt, self.attempts) if is_candidate else ""
            feedback = write_feedback(attempt, self._rules, opening)
            self._log.write_feedback(attempt.iteration, feedback)
        self._log.write_attempt(attempt, list(self.cases))

    def _write_feedback(self) -> None:
        """Write that on the valid AMs in the next request. A broken one has its own already."""
        for attempt in self.attempts:
            if not (attempt.verdict.valid and attempt.iteration in self._follows()):
                continue
            is_last = attempt is self.attempts[-1]
            if not is_last and self._log.feedback(attempt.iteration).exists():
                continue
            seeds = self.examiner.fresh_seeds(Purpose.COMPARISON, attempt.iteration)
            measurement = attempt.measurement or self._measure(attempt, seeds)
            if measurement is None:
                return
            goal = self._project.spec.goals[0]
            if attempt.is_kept and not measurement.worst_runs:
                raise InputError(f"No run reported the metric `{goal.metric}`, which is the goal.")
            feedback = ask_for_better(attempt, measurement, goal, self.attempts)
            self._log.write_feedback(attempt.iteration, feedback)

    def _result(self, ending: Ending, improvement: Difference | None) -> Result:
        receipts = self.receipts.values()
        seconds = sum(one.seconds for one in receipts) + sum(one.seconds for one in self.attempts)
        result = Result(
            ending=ending,
            iterations=len(receipts),
            restarts=sum(bool(attempt.dead_end) for attempt in self.attempts[:-1]),
            input_tokens=sum(one.input_tokens + one.wasted_tokens for one in receipts),
            output_tokens=sum(one.output_tokens for one in receipts),
            seconds=round(seconds, 3),
            violations=[len(attempt.verdict.broken) for attempt in self.attempts],
            best=self.best.iteration if self.best else None,
            improvement=improvement,
        )
        write_json(self._log.result, result)
        return result
