"""Running an experiment's loops, several at a time."""

import threading
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path

from pytest_fcl.errors import FclError
from pytest_fcl.figures import count
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.vibe.examiner import Examiner, Purpose
from pytest_fcl.vibe.exits import VerifierError
from pytest_fcl.vibe.experiment.design import Plan, Trial
from pytest_fcl.vibe.experiment.evaluation import Evaluation, Outcome, evaluate
from pytest_fcl.vibe.feedback_loop import FeedbackLoop
from pytest_fcl.vibe.json_files import write_json
from pytest_fcl.vibe.observers import Observer
from pytest_fcl.vibe.page import write_page
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.registry import find_provider
from pytest_fcl.vibe.run_log import FORMAT, Header, RunLog, locked
from pytest_fcl.vibe.settings import Rules

OUTCOME = "outcome.json"


class Runner:
    def __init__(
        self, project: Project, plan: Plan, trials: list[Trial], prompts: dict[Rules, str]
    ) -> None:
        """Whatever is wrong with a provider is raised here, before any loop."""
        self._project = project
        self._plan = plan
        models = {trial.label: trial.model for trial in trials}
        self._providers = {label: find_provider(model) for label, model in models.items()}
        self.origins = [provider.origin for provider in self._providers.values()]
        self._prompts = prompts
        self.examiner = Examiner(project, trials[0].rules)
        self.faults: list[FclError] = []
        self._stopped = threading.Event()

    def evaluate(self, am: Path, log: RunLog | None = None) -> Evaluation:
        """All AMs meet the same seeds, which no loop uses."""
        runs = self._plan.evaluation_runs
        seeds = self.examiner.fresh_seeds(Purpose.EVALUATION, self._plan.iterations, runs)
        (report,) = self.examiner.verify(am, [seeds])
        if log:
            write_json(log.folder / "evaluation.json", report)
        return evaluate(report, runs)

    def run(self, trials: list[Trial], folder: Path) -> Iterator[Outcome]:
        """Outcomes as they come. The faults of the other loops are left in `faults`."""

        def attempt(trial: Trial) -> Outcome | None:
            try:
                return None if self._stopped.is_set() else self._run_one(trial, folder)
            except FclError as fault:
                self.faults.append(fault)
                if not isinstance(fault, VerifierError):  # which may concern one AM alone
                    self._stopped.set()
                return None

        at_a_time = min(self._plan.parallel, len(trials) or 1)
        self._project.verifier.cores = max(self._project.verifier.cores // at_a_time, 1)
        # Its threads are daemons, so Ctrl-C need not wait for a model to answer.
        with ThreadPool(at_a_time) as pool:
            yield from filter(None, pool.imap_unordered(attempt, trials))

    def _run_one(self, trial: Trial, folder: Path) -> Outcome:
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
            loop = FeedbackLoop(self._project, log, provider, Observer(f"{log.folder.name}: "))
            result = loop.run()
            ending = "Valid" if loop.best else "No valid AM"
            ending += f" after {count(result.iterations, 'iteration')}."
            write_page(self._project, loop, log, ending)
            last = loop.with_code[-1] if loop.with_code else None
            outcome = Outcome(
                model=trial.label,
                feedback=trial.rules.feedback,
                prompt=trial.prompt,
                repeat=trial.repeat,
                folder=f"{folder.name}/{trial.folder_name}",
                result=result,
                evaluation=self.evaluate(log.write_am(last), log) if last else None,
            )
            write_json(log.folder / OUTCOME, outcome)
            return outcome
