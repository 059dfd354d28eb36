"""One loop, from the options to the exit code."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import zip_longest
from os.path import relpath
from pathlib import Path
from shlex import quote
from typing import Any

from pytest_fcl.errors import FclError
from pytest_fcl.files import read_text, write_atomically
from pytest_fcl.spec.lookup import choose_spec, introduced
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.delivery import require_writable
from pytest_fcl.vibe.exits import Exit, restartable, resumable
from pytest_fcl.vibe.keys import Keys, hidden_option
from pytest_fcl.vibe.observers import say
from pytest_fcl.vibe.project import Project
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
from pytest_fcl.vibe.session import Session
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
            project.watch.require_unchanged()
        if option := hidden_option(wanted.model):
            raise FclError(f"Give {option} again: it may hold a key, so the log does not have it.")
        if wanted.budget.improve and not project.spec.goals:
            raise FclError(f"--improve needs a goal. Add `minimize METRIC` to {project.name}.")
        require_writable(Path(wanted.out), project.inputs)
        provider = find_provider(wanted.model)
        log = log or _begin(project, wanted.rules, runs_folder, stack)
        header = project.sign(wanted, log, provider)
        log.write_header(header)

        again = f"pytest-vibe --resume={quote(str(log.folder))}"
        if option := hidden_option(header.model):
            again += f" {option} ..."
        stack.enter_context(resumable(f"run: {again}"))
        say(f"Spec: {introduced(project.spec.path)}")
        say(f"Replies from: {header.origin}\nLog: {log.folder}")
        if withheld := keys.withheld():
            say(f"Kept from the simulator, as they hold secrets: {', '.join(withheld)}")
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
    if am and project.keys.found_in(am):
        raise FclError(f"{rules.am} holds a key, and would go to the model.")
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
