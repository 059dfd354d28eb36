"""`released/` holds an unfinished run and experiment on the pumps, as version 0.1.0 left them."""

import csv
import shutil
from pathlib import Path

import pytest

from pytest_fcl.vibe.cli import main
from tests.vibe import pumps


@pytest.fixture(autouse=True)
def released(project, no_child):
    shutil.copytree(Path(__file__).with_name("released"), project, dirs_exist_ok=True)


def test_the_run_resumes(vibe, server):
    server.script = [pumps.reply(pumps.VALID)]
    sent = Path("vibe-runs/run/01/feedback.md").read_text()

    run = vibe("--resume", "--search=20")

    assert run.status == 0
    assert "Iteration 1: 1 broken on fresh seeds (high) [about" in run.output
    assert [messages[-1] for messages in server.conversations] == [sent]
    assert "day:1" in (run.log / "02/attempt.json").read_text()
    assert Path("generated.py").read_text() == pumps.VALID


def test_the_experiment_resumes():
    Path("reply.md").write_text(pumps.reply(pumps.VALID))

    with Path("plan.yaml").open("a") as plan:
        plan.write("search: 20\n")
    status = main(["experiment", "plan.yaml", "--resume", "--runs-folder=experiments"])

    assert status == 0
    with Path("experiments/run/results.csv").open() as file:
        assert [row["valid"] for row in csv.DictReader(file)] == ["0", "1"]
