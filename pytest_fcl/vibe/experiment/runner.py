"""Running an experiment's loops, several at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.pool import ThreadPool
from pathlib import Path

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.examiner import Examiner
from pytest_fcl.vibe.exits import VerifierError
from pytest_fcl.vibe.experiment.file import Plan, Trial
from pytest_fcl.vibe.experiment.outcome import Evaluation, Outcome, evaluate
from pytest_fcl.vibe.loop import FeedbackLoop
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.lookup import find_provider
from pytest_fcl.vibe.run_log import FORMAT, Header, Receipt, RunLog, locked, read_json, write_json
from pytest_fcl.vibe.settings import Rules
from pytest_fcl.vibe.terminal import advice_on

_OUTCOME = "outcome.json"


class _Aside:
    """Watches a loop that shares the screen with others, so it speaks only of trouble."""

    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self._name = name
        self._say = say

    def waiting(self, what: str) -> AbstractContextManager[None]:
        return nullcontext()

    def progress(self, characters: int) -> None:
        pass

    def notify(self, text: str) -> None:
        self._say(f"{self._name}: {text}")

    def attempted(self, attempt: Attempt, receipt: Receipt | None) -> None:
        if advice := advice_on(receipt):
            self.notify(advice)


class Runner:
    def __init__(
        self, project: Project, plan: Plan, trials: list[Trial], prompts: dict[Rules, str]
    ) -> None:
        """Whatever is wrong with a provider is raised here, before any loop."""
        self._project = project
        self._plan = plan
        models = {trial.label: trial.model for trial in trials}
        self._providers = {label: find_provider(model) for label, model in models.items()}
        self._prompts = prompts
        self.examiner = Examiner(project.spec, trials[0].rules, project.pytest)
        self.faults: list[FclError] = []
        self._stopped = threading.Event()

    @property
    def origins(self) -> list[str]:
        return [provider.origin for provider in self._providers.values()]

    def evaluate(self, am: Path, log: RunLog | None = None) -> Evaluation:
        """All AMs meet the same seeds, which lie above all that a loop can use."""
        seeds = self.examiner.fresh_seeds(self._plan.iterations + 1, self._plan.evaluation_runs)
        saved, html = (log.folder / "evaluation.json", log.html) if log else (None, None)
        report = self.examiner.run(am, seeds.options, saved, html)
        return evaluate(report, seeds.runs * len(self._project.spec.states))

    def run(
        self, trials: list[Trial], folder: Path, say: Callable[[str], None]
    ) -> Iterator[Outcome]:
        """Outcomes as they come. The faults of the other loops are left in `faults`."""

        def attempt(trial: Trial) -> Outcome | None:
            try:
                return None if self._stopped.is_set() else self._run_one(trial, folder, say)
            except FclError as fault:
                self.faults.append(fault)
                if not isinstance(fault, VerifierError):  # which may concern one AM alone
                    self._stopped.set()
                return None

        # Its threads are daemons, so Ctrl-C need not wait for a model to answer.
        with ThreadPool(min(self._plan.parallel, len(trials) or 1)) as pool:
            yield from filter(None, pool.imap_unordered(attempt, trials))

    def _run_one(self, trial: Trial, folder: Path, say: Callable[[str], None]) -> Outcome:
        log, provider = RunLog(folder / trial.folder_name), self._providers[trial.label]
        with writing(log.folder):
            log.folder.mkdir(parents=True, exist_ok=True)
        with locked(log.folder):
            if not log.prompt.exists():
                write_atomically(log.prompt, self._prompts[trial.rules])
            wanted = Header(
                format=FORMAT, model=trial.model, rules=trial.rules, budget=self._plan.budget
            )
            log.write_header(self._project.sign(wanted, log, provider))
            loop = FeedbackLoop(self._project, log, provider, _Aside(log.folder.name, say))
            result = loop.run()
            last = loop.last_with_code
            outcome = Outcome(
                model=trial.label,
                feedback=trial.rules.feedback,
                prompt=trial.prompt,
                repeat=trial.repeat,
                folder=f"{folder.name}/{trial.folder_name}",
                result=result,
                evaluation=self.evaluate(log.am(last.iteration), log) if last else None,
            )
            write_json(log.folder / _OUTCOME, outcome)
            return outcome


def saved_outcome(log: RunLog) -> Outcome | None:
    path = log.folder / _OUTCOME
    return read_json(path, Outcome) if path.exists() else None
