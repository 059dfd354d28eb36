"""`pytest-vibe experiment`, from the options to the exit code."""

import importlib.util
import os
from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from typing import Any

from msgspec import Struct
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from pytest_fcl.errors import FclError, SpecError
from pytest_fcl.figures import count
from pytest_fcl.files import read_text, write_atomically
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.exits import Exit, restartable, resumable
from pytest_fcl.vibe.experiment.design import Plan, Trial, beside, list_trials
from pytest_fcl.vibe.experiment.evaluation import Evaluation, Outcome
from pytest_fcl.vibe.experiment.loops import OUTCOME, Runner
from pytest_fcl.vibe.experiment.tables import results_csv, summary
from pytest_fcl.vibe.json_files import read_json, write_json
from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.observers import say, say_withheld
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.run_log import FORMAT, HEADER, RunLog, create_folder, latest_folders, locked
from pytest_fcl.vibe.settings import Model
from pytest_fcl.yaml_file import read_yaml

_MARKER = "experiment.json"
_LOOPS = "loops"


class _Marker(Struct, frozen=True):
    """What all loops of an experiment must have in common, beyond their own rules."""

    format: int
    file: str
    iterations: int
    evaluation_runs: int


def run(options: Mapping[str, Any]) -> Exit:
    file = Path(options["experiment"])
    plan = _read_plan(file)
    plan.parallel = options.get("parallel", plan.parallel)
    trials = list_trials(plan, file, options)
    keys = Keys(trial.model for trial in trials if trial.repeat == 1)
    with keys.hidden_in_errors(), restartable():
        project = Project(find_spec(plan.spec, base=file.parent), keys)
        reference = Path(beside(file, plan.reference)) if plan.reference else None
        if reference:
            read_text(reference)
        prompts = {rules: project.prompt(rules) for rules in {trial.rules for trial in trials}}
        runs_folder = Path(options.get("runs_folder", defaults.RUNS_FOLDER))
        marker = _Marker(FORMAT, file.name, plan.iterations, plan.evaluation_runs)
        folder: Path | None = None
        done: dict[str, Outcome] = {}
        if "resume" in options:
            folder = _find(options["resume"], runs_folder, marker)
            project.watch.keep_in(folder)
            done = _finished(project, trials, folder)
        left = [trial for trial in trials if trial.folder_name not in done]
        say(
            f"{count(len(left), 'loop')} to run, of {len(trials):,}: at most "
            f"{count(len(left) * plan.iterations, 'request')}, not counting retries."
        )
        if importlib.util.find_spec("matplotlib") is None:
            raise FclError(
                "An experiment's pictures need matplotlib: pip install 'pytest-fcl[experiments]'"
            )
        if "dry_run" in options:
            return Exit.VALID

        runner = Runner(project, plan, trials, prompts)
        folder = folder or create_folder(runs_folder)
        with locked(folder), resumable(f"add --resume={quote(str(folder))} to the same command"):
            write_json(folder / _MARKER, marker)
            project.watch.keep_in(folder)
            say(keys.redact(f"Replies from: {'; '.join(runner.origins)}") + f"\nLog: {folder}")
            say_withheld(keys)
            runner.examiner.try_simulator()
            yardstick = runner.evaluate(reference) if reference else None
            _run_with_progress(runner, left, folder, done)
            outcomes = [done[trial.folder_name] for trial in trials if trial.folder_name in done]
            if outcomes:
                _write_results(folder, outcomes, yardstick, plan.iterations, len(trials))
            if runner.faults:
                raise runner.faults[0]
    return Exit.VALID


def _read_plan(file: Path) -> Plan:
    try:
        return read_yaml(file, Plan)
    except SpecError as error:
        text = error.mistakes[0].span.source.text
        keys = Keys([Model(llm_command=text)])  # a command may hold a key anywhere, as this may
        if not keys.found_in(text):
            raise
        raise FclError(keys.redact(str(error).partition("\n")[0])) from None  # without the excerpt


def _find(name: str, runs_folder: Path, marker: _Marker) -> Path:
    folders = [Path(name)] if name else latest_folders(runs_folder, _MARKER)
    for folder in folders:
        saved = read_json(folder / _MARKER, _Marker)
        if name or saved.file == marker.file:
            for setting in ("format", "iterations", "evaluation_runs"):
                was = getattr(saved, setting)
                if was != getattr(marker, setting):
                    raise FclError(f"{folder} began with {setting} = {was}; leave out --resume.")
            return folder
    raise FclError(f"{runs_folder} has no experiment from {marker.file}; leave out --resume.")


def _finished(project: Project, trials: list[Trial], folder: Path) -> dict[str, Outcome]:
    done = {}
    for trial in trials:
        log = RunLog(folder / _LOOPS / trial.folder_name)
        if (log.folder / HEADER).exists():
            project.require_unchanged(log, trial.rules)
            has_replies = log.read_reply(1) is not None
            if has_replies and log.read_header().model_digest != project.model_digest(trial.model):
                raise FclError(
                    f"In {folder}, `{trial.label}` was another model, or had other settings. "
                    "Give the new one a label of its own, or leave out --resume."
                )
            if (log.folder / OUTCOME).exists():
                done[trial.folder_name] = read_json(log.folder / OUTCOME, Outcome)
    return done


def _run_with_progress(
    runner: Runner, trials: list[Trial], folder: Path, done: dict[str, Outcome]
) -> None:
    columns = "Loops", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    # Redrawing would erase a command's question for a password.
    has_command = any(trial.model.llm_command for trial in trials)
    progress = Progress(*columns, disable=has_command)
    total = len(done) + len(trials)
    with progress:
        task = progress.add_task("", total=total, completed=len(done))
        for outcome in runner.run(trials, folder / _LOOPS):
            done[Path(outcome.folder).name] = outcome
            progress.advance(task)
            ending = "valid" if outcome.valid else "not valid"
            say(
                f"{len(done)}/{total} {', '.join(outcome.variant)}, repeat {outcome.repeat}: "
                f"{ending} after {count(outcome.result.iterations, 'iteration')}"
            )


def _write_results(
    folder: Path,
    outcomes: list[Outcome],
    reference: Evaluation | None,
    iterations: int,
    planned: int,
) -> None:
    text = summary(outcomes, reference, planned)
    write_atomically(folder / "results.csv", results_csv(outcomes))
    write_atomically(folder / "summary.md", text)
    say(f"\n{text}")
    os.environ["MPLBACKEND"] = "agg"  # Jupyter names one that importing matplotlib may not find
    from pytest_fcl.vibe.experiment import pictures  # slow to import

    write_atomically(folder / "iterations.png", pictures.iterations_picture(outcomes, iterations))
    write_atomically(folder / "violations.png", pictures.violations_picture(outcomes, iterations))
    say(f"Wrote results.csv, summary.md, iterations.png and violations.png in {folder}.")
