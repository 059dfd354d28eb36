import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_fcl.vibe.cli import main
from pytest_fcl.vibe.feedback_loop import FeedbackLoop
from pytest_fcl.vibe.json_files import read_json, write_json
from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.observers import Terminal
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.providers.registry import find_provider
from pytest_fcl.vibe.run_log import FORMAT, Header, RunLog
from pytest_fcl.vibe.settings import Budget, Model, Rules
from pytest_fcl.vibe.verification.process import VerifierProcess
from pytest_fcl.vibe.verification.task import ANSWER, READS, TASK, Task
from pytest_fcl.vibe.verification.work import carry_out
from tests.vibe import pumps
from tests.vibe.server import Server


@pytest.fixture(autouse=True)
def no_account(monkeypatch):
    """A developer's own key, server and proxy stay out of the tests."""
    for name in [name for name in os.environ if re.search("(?i)^openai_|_proxy$", name)]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, with the pumps' spec in it."""
    folder = tmp_path / "my plänt"
    folder.mkdir()
    for name, text in pumps.FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed loop leaves its scratch folder
    return folder


@dataclass
class Finished:
    status: int
    output: str

    @property
    def log(self):
        return max(Path("vibe-runs").iterdir(), key=lambda folder: folder.stat().st_mtime_ns)


@pytest.fixture
def vibe(project, server, capsys):
    """Run `pytest-vibe`, against the scripted server unless another source is named."""

    def run(*arguments):
        named = any(each.startswith(("--llm-command", "--replay", "--base")) for each in arguments)
        status = main([*arguments, *([] if named else [f"--base-url={server.url}"])])
        return Finished(status, "".join(capsys.readouterr()))

    return run


@pytest.fixture
def no_child(monkeypatch):
    """Run the real verifier in this process, which spares several starts of Python."""

    def run(self, folder, show):
        (folder / READS).touch()
        task = read_json(folder / TASK, Task)
        task.cores = 1
        with Path(os.devnull).open("wb") as progress:
            write_json(folder / ANSWER, carry_out(task, folder / READS, progress.fileno()))

    monkeypatch.setattr(VerifierProcess, "_run", run)
    monkeypatch.setattr("pytest_fcl.adaptation.steadiness.Steadiness.check", lambda *_: None)


@pytest.fixture
def loop(project, server, no_child):
    """Run only the loop, which spares the simulator's trial and the HTML page."""

    def run(*script, iterations=None, search=0, **rules):
        server.script = list(script)
        model = Model(base_url=server.url)
        budget = Budget(iterations=iterations or len(script), search=search)
        pumps = Project(Path("pumps.fcdsl"), Keys([model]))
        log = RunLog(Path("run"))
        log.write_header(Header(format=FORMAT, rules=Rules(**rules), budget=budget))
        log.prompt.write_text("The prompt")
        return FeedbackLoop(pumps, log, find_provider(model), Terminal()).run()

    return run
