"""Several workers give the report of one."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.plugin import lamps

SOURCE = lamps.am(
    '"spare" if environment.room.luck < 0.1 else "lit"', "assert environment.room.luck < 0.95"
)
SPEC = (
    'initial state "Night"\n  runs: 120\n  steps: 2..6\n'
    'initial state "Dusk"\n  runs: 30\n  lamps: 1..3\n'
    + lamps.GETS_LIT
    + lamps.NO_SPARE
    + 'constraint "Mostly." in 99% of runs\n  |Lit| > 0\n'
)
# Each run leaves a line with its process and its first draw, which stands for the seed.
LOGGING = lamps.SIMULATOR.replace(
    "    lit = 0\n",
    """    lit = 0
    if "pytest" in __import__("sys").modules:  # and so this is no replay in a fresh process
        with open("runs.log", "a") as log:
            print(__import__("os").getpid(), steps, lamps, room["luck"], file=log)
""",
)
SERVER = [sys.executable, "-um", "execnet.script.socketserver", "127.0.0.1:0"]


def logged_runs(folder):
    return [line.split(" ", 1) for line in (folder / "runs.log").read_text().splitlines()]


@pytest.fixture(scope="module")
def serial(verify):
    return verify(SOURCE, *lamps.HTML, **lamps.project(SPEC, LOGGING))


def test_local_workers_share_the_runs_and_give_the_same_report(verify, serial):
    run = verify(SOURCE, *lamps.HTML, lamps.XDIST, "-n2", **lamps.project(SPEC, LOGGING))
    assert serial.slugs("failed") == {"runs-cleanly", "gets-lit", "no-spare", "mostly"}
    assert serial.item("gets-lit").violations[0].timeline
    assert lamps.report_json(run) == lamps.report_json(serial)
    assert run.status == serial.status == 1
    assert len({process for process, _ in logged_runs(run.folder)}) == 2
    # Only a run that is shown, or the first, is made again: to see that it repeats.
    for one in (serial, run):
        assert 150 <= len(logged_runs(one.folder)) < 220


def test_socket_workers_with_their_own_copies_split_the_states(run_pytest, serial, tmp_path):
    command = lamps.write(tmp_path / "controller", SOURCE, SPEC, LOGGING)
    inherited = {name: text for name, text in os.environ.items() if "PYTEST" not in name}
    with ExitStack() as stack:
        for name in ("first", "second"):
            # The AM that counts is the controller's.
            lamps.write(tmp_path / name, "an older AM", SPEC, LOGGING)
            (temporary := tmp_path / f"{name}-temp").mkdir()
            env = {**inherited, "TMPDIR": str(temporary), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            server = subprocess.Popen(SERVER, cwd=tmp_path / name, env=env, stdout=subprocess.PIPE)
            stack.enter_context(server)
            stack.callback(server.kill)
            port = int(re.search(rb"(\d+)\)", server.stdout.readline())[1])
            command.append(f"--tx=socket=127.0.0.1:{port}//chdir={tmp_path / name}")
        arguments = [*command, *lamps.HTML, lamps.XDIST, "--dist=loadscope"]
        run = run_pytest(tmp_path / "controller", *arguments)
    assert lamps.report_json(run) == lamps.report_json(serial)
    assert not (tmp_path / "controller" / "runs.log").exists()
    fewer, more = sorted(len(logged_runs(tmp_path / name)) for name in ("first", "second"))
    assert 30 <= fewer < 120 <= more < 150


def test_a_worker_that_dies_is_never_a_pass(verify):
    dying = lamps.SIMULATOR.replace(
        "    lit = 0\n",
        """    lit, os = 0, __import__("os")
    if room["luck"] > 0.9 and not os.path.exists("died"):
        os.mkdir("died")
        os._exit(0)
""",
    )
    run = verify(lamps.am(), lamps.XDIST, "-n2", **lamps.project(simulator=dying))
    assert (run.status, run.report.valid, run.slugs("failed")) == (3, False, set())
    assert "An xdist worker died." in [error.message for error in run.report.errors]
    assert {item.runs for item in run.report.items if item.outcome == "passed"} == {6}


def test_workers_share_a_search(verify):
    rare = lamps.am('"spare" if environment.room.luck < 1e-5 else "lit"')
    serial = verify(rare, "--fcl-search=200", **lamps.project())
    shared = verify(rare, "--fcl-search=200", lamps.XDIST, "-n2", **lamps.project())
    assert serial.slugs("failed") == {"gets-lit", "no-spare"}
    assert lamps.report_json(shared) == lamps.report_json(serial)
