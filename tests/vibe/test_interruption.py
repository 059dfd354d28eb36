import os
import pty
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


def test_a_killed_loop_goes_on_without_asking_twice(vibe, server, project, no_child, monkeypatch):
    server.script = [reply(pumps.ALWAYS_RUNS), HANG, reply(pumps.VALID)]
    with subprocess.Popen(
        [PYTEST_VIBE, f"--base-url={server.url}", "--no-confirm", "--no-search"]
    ) as process:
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


@pytest.mark.parametrize(
    ("place", "typed", "shown"),
    [("&2", b"sesame\n", b"got sesame"), ("/dev/tty", b"\x03", b"Keyboard")],
)
def test_a_command_can_ask_for_a_password(place, typed, shown):
    command = f"stty -echo </dev/tty; echo Word? >{place}; read word </dev/tty; echo got $word"
    program = f"""
import os, sys
os.login_tty(0)
from pytest_fcl.vibe.providers import Model, Request, local_command
try:
    print(local_command.CommandProvider({command!r}, Model()).ask(Request(1, [], print)).text)
except KeyboardInterrupt as interrupt:
    print(repr(interrupt))
print("The terminal is back:", os.tcgetpgrp(0) == os.getpgrp())
"""
    ours, theirs = pty.openpty()
    screen = b""
    with subprocess.Popen([sys.executable, "-c", program], stdin=theirs) as process:
        for awaited, answer in ((b"Word?", typed), (b"back: True", b"")):
            while awaited not in screen and select.select([ours], [], [], 30)[0]:
                screen += os.read(ours, 1000)
            os.write(ours, answer)
        process.kill()
    os.close(ours)
    os.close(theirs)

    assert b"Word?" in screen
    assert shown in screen
    assert b"back: True" in screen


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
