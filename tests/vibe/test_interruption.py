import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.vibe import pumps
from tests.vibe.pumps import reply
from tests.vibe.server import HANG

PYTEST_VIBE = Path(sys.executable).with_name("pytest-vibe")


def test_a_killed_loop_goes_on_without_asking_twice(vibe, server, project, monkeypatch):
    server.script = [reply(pumps.ALWAYS_RUNS), HANG, reply(pumps.VALID)]
    with subprocess.Popen([PYTEST_VIBE, f"--base-url={server.url}", "--no-confirm"]) as process:
        asked = server.hanging.wait(60)
        process.kill()
    assert asked
    assert not (project / "generated.py").exists()

    monkeypatch.chdir(project.parent)
    run = vibe("--resume", f"--runs-folder={project}/vibe-runs")

    assert run.status == 0
    assert (project / "generated.py").read_text() == pumps.VALID
    assert len(server.requests) == 3
    assert server.requests[2] == server.requests[1]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_loop(project, how, status):
    # The simulator and its child hold a pipe open. It ends only when both are gone.
    os.mkfifo("alive")
    (project / "simulator.py").write_text(
        "import subprocess\n"
        "def simulate(random):\n"
        "    subprocess.run('echo; sleep 100', shell=True, stdout=open('alive', 'w'))\n"
        "    yield\n"
    )
    alive = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    command = [PYTEST_VIBE, "--llm-command=false"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        select.select([alive], [], [], 60)
        process.send_signal(how)
        complaint = process.communicate()[1]

    assert os.read(alive, 9) == b"\n"
    assert select.select([alive], [], [], 20)[0]
    assert os.read(alive, 9) == b""
    os.close(alive)
    assert process.returncode == status
    assert ("To go on, run: pytest-vibe --resume=" in complaint) == (how == signal.SIGINT)
