"""Runs one loop at a terminal: delivers its AM, and tells how it ended."""

from contextlib import suppress
from pathlib import Path

from pytest_fcl.errors import FclError
from pytest_fcl.figures import count
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.delivery import Delivery, require_writable
from pytest_fcl.vibe.exits import Exit, ProviderError
from pytest_fcl.vibe.feedback_loop import FeedbackLoop, Result
from pytest_fcl.vibe.improvement import tell_difference
from pytest_fcl.vibe.observers import Terminal, say
from pytest_fcl.vibe.page import write_page
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.interface import Provider
from pytest_fcl.vibe.run_log import Header, RunLog


class Session:
    def __init__(self, project: Project, log: RunLog, provider: Provider, wanted: Header) -> None:
        self._project = project
        self._log = log
        self._terminal = Terminal(is_shared=wanted.model.llm_command is not None)
        self._delivery = Delivery(Path(wanted.out), log.folder)
        self._needs_trial = wanted.model.replay is None
        self._loop = FeedbackLoop(
            project, log, provider, self._terminal, self._try_simulator, self._deliver
        )

    def run(self) -> Exit:
        out = self._delivery.out
        try:
            result = self._loop.run()
        except (ProviderError, KeyboardInterrupt) as error:
            if self._delivery.delivered and self._loop.best:
                say(f"{out} holds the best valid AM so far.")
            why = "The provider failed." if isinstance(error, ProviderError) else "Interrupted."
            with suppress(FclError):
                self._conclude(why)
            raise
        if result.ending == "valid":
            ending = f"Valid {_effort(result)}. Wrote {out}.{self._tell_goal(result)}"
            say(ending)
            self._conclude(ending)
            return Exit.VALID
        fate = "was not written"
        if any(self._delivery.holds(one.source) for one in self._loop.attempts if one.source):
            fate = "holds one that is not valid"
        ending = f"No valid AM {_effort(result)}; {out} {fate}."
        say(ending)
        self._conclude(ending)
        say(f"To go on, use --resume with a higher --{result.ending}.")
        return Exit.NOT_VALID

    def _try_simulator(self) -> None:
        if self._needs_trial:
            with self._terminal.waiting("Trying the simulator"):
                self._loop.examiner.try_simulator()
            require_writable(self._delivery.out, self._project.inputs)
            self._needs_trial = False

    def _deliver(self, best: Attempt | None) -> None:
        if best is None:
            self._delivery.withdraw()
            return
        assert best.source is not None
        require_writable(self._delivery.out, self._project.inputs)
        self._delivery.deliver(best.source)

    def _conclude(self, ending: str) -> None:
        loop = self._loop
        if loop.best:
            self._tell_of_valid(loop.best)
        elif loop.with_code:
            self._tell_of_nearest(max(reversed(loop.with_code), key=lambda one: one.verdict.rank))
        if loop.attempts:
            write_page(self._project, loop, self._log, ending)
            say(f"The whole run is in {self._log.html}")

    def _tell_goal(self, result: Result) -> str:
        first, change = self._loop.kept[0], result.improvement
        value = self._loop.kept[-1].verdict.goal_value
        if value is None:
            return ""
        metric = self._project.spec.goals[0].metric
        if change is None:
            return f" Its mean {metric} is {value:.4g}; --improve N asks for a better AM."
        runs = f"In {count(change.pairs, 'more run')}"
        if result.best == first.iteration:
            return f" No later AM was better. {runs}, its mean {metric} was {change.base:.4g}."
        figures = tell_difference(metric, change)
        return f" {runs}, iteration {result.best} and the first valid AM gave {figures}."

    def _tell_of_valid(self, best: Attempt) -> None:
        for warning in best.verdict.warnings:
            say(warning)
        for one in best.verdict.unheeded_advice:
            say(f"Advice that it does not follow: {one.sentence}{one.rate}")
        states = self._project.spec.states
        in_spec = {f"{state.slug}:{name}" for state in states for name in state.cases}
        for case in self._loop.cases:
            state, _, name = case.rpartition(":")
            if not name.isdecimal() and case not in in_spec:
                say(f'To keep what the search found, add to the state {state}: case "{name}"')
        if self._delivery.replaced:
            say(f"The file that was there is kept as {self._delivery.replaced}.")

    def _tell_of_nearest(self, attempt: Attempt) -> None:
        say(f"The best attempt is {self._log.am(attempt.iteration)}. It still breaks:")
        if attempt.verdict.tests_nothing:
            say("  the rule that an AM puts some constraint to the test.")
        for one in attempt.verdict.broken:
            say(f"  {one.sentence}{one.rate}")


def _effort(result: Result) -> str:
    tokens = result.input_tokens + result.output_tokens
    spent = f" and {count(tokens, 'token')}" if tokens else ""
    return f"after {count(result.iterations, 'iteration')}{spent}"
