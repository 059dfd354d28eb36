"""One loop at a terminal, from the options to the exit code."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import zip_longest
from os.path import relpath
from pathlib import Path
from shlex import quote
from typing import Any

from pytest_fcl.errors import FclError
from pytest_fcl.figures import count
from pytest_fcl.files import read_text, write_atomically
from pytest_fcl.spec.lookup import choose_spec, introduced
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.delivery import Delivery, require_writable
from pytest_fcl.vibe.exits import Exit, ProviderError, restartable, resumable
from pytest_fcl.vibe.feedback_loop import FeedbackLoop, Result
from pytest_fcl.vibe.improvement import tell_difference
from pytest_fcl.vibe.keys import Keys, hidden_option
from pytest_fcl.vibe.observers import Terminal, say, say_withheld
from pytest_fcl.vibe.page import write_page
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.provider import Provider
from pytest_fcl.vibe.providers.registry import find_provider
from pytest_fcl.vibe.run_log import (
    FORMAT,
    HEADER,
    BusyError,
    Header,
    RunLog,
    create_folder,
    latest_folders,
    locked,
)
from pytest_fcl.vibe.settings import Rules, override, override_model

_PLACES = ("out", "replay")
"""Paths that a resumed run may be given anew."""


def run(options: Mapping[str, Any]) -> Exit:
    runs_folder = Path(options.get("runs_folder", defaults.RUNS_FOLDER))
    with ExitStack() as stack:
        log: RunLog | None = None
        start = Path.cwd()
        stack.enter_context(restartable(lambda: log.last_am() if log else None))
        if "resume" in options:
            log = _reopen(options["resume"], runs_folder, stack)
        if Path.cwd() != start:
            given = [name for name in _PLACES if name in options]
            options = {**options, **{name: relpath(start / options[name]) for name in given}}
        wanted = _overridden(log.read_header() if log else Header(format=FORMAT), options)
        keys = Keys([wanted.model])
        stack.enter_context(keys.hidden_in_errors())
        project = Project(choose_spec(wanted.spec or None), keys)
        if log:
            project.require_unchanged(log, wanted.rules)
            project.watch.keep_in(log.folder)
        option = hidden_option(wanted.model)
        if option:
            raise FclError(f"Give {option} again: it may hold a key, so the log does not have it.")
        if wanted.budget.improve and not project.spec.goals:
            raise FclError(f"--improve needs a goal. Add `minimize METRIC` to {project.name}.")
        require_writable(Path(wanted.out), project.inputs)
        provider = find_provider(wanted.model)
        log = log or _begin(project, wanted.rules, runs_folder, stack)
        header = project.sign(wanted, log, provider)
        log.write_header(header)

        again = f"pytest-vibe --resume={quote(str(log.folder))}"
        option = hidden_option(header.model)
        if option:
            again += f" {option} ..."
        stack.enter_context(resumable(f"run: {again}"))
        say(f"Spec: {introduced(project.spec.path)}")
        say(f"Replies from: {header.origin}\nLog: {log.folder}")
        say_withheld(keys)
        return Session(project, log, provider, wanted).run()


def _overridden(saved: Header, options: Mapping[str, Any]) -> Header:
    model = override_model(saved.model, options)
    recorded = RunLog(Path(model.replay)).read_header().spec if model.replay else ""
    return Header(
        format=FORMAT,
        note=options.get("note", saved.note),
        spec=options.get("spec", saved.spec or recorded),
        out=options.get("out", saved.out),
        model=model,
        rules=override(saved.rules, options),
        budget=override(saved.budget, options),
    )


def _begin(project: Project, rules: Rules, runs_folder: Path, stack: ExitStack) -> RunLog:
    prompt = project.prompt(rules)
    am = None if rules.am is None else read_text(Path(rules.am))
    project.keys.refuse_in(am or "", str(rules.am))
    log = RunLog(create_folder(runs_folder))
    stack.enter_context(locked(log.folder))
    project.watch.keep_in(log.folder)
    write_atomically(log.prompt, prompt)
    if am is not None:
        write_atomically(log.am(0), am)
    return log


def _reopen(name: str, runs_folder: Path, stack: ExitStack) -> RunLog:
    """Lock the run, and work in the folder that it worked in."""
    folders = [Path(name)] if name else latest_folders(runs_folder, HEADER)
    if not folders:
        raise FclError(f"There is no run to resume in {runs_folder}; start one without --resume.")
    for folder, older in zip_longest(folders, folders[1:]):
        header = RunLog(folder).read_header()
        try:
            stack.enter_context(locked(folder))
            break
        except BusyError:  # take the run before it instead, unless that one has ended
            if older is None or RunLog(older).result.exists():
                raise
    folder = folder.resolve()
    working_folder = (folder / header.working_folder).resolve()
    if working_folder != Path.cwd() and working_folder.is_dir():
        say(f"Working in {working_folder}, as the run did before.")
        os.chdir(working_folder)
    return RunLog(Path(relpath(folder)))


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
