"""What the worker keeps from an AM, and that it never outlives us."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from pytest_fcl import FclError, limits
from pytest_fcl.adaptation.case import Case
from tests.adaptation.systems import ALL_FARM, dragon_am, loop_for, play

ROOT = Path(__file__).parents[2]
IMPORTS = "import os, socket, subprocess, sys, threading"
BUSY = "while time.process_time() < 0.1 * step: pass"


def swallowing(statement):
    village = f"try:\n    {statement}\nexcept BaseException:\n    pass\n{ALL_FARM}"
    return dragon_am(village, head=IMPORTS)


@pytest.fixture
def without_landlock(monkeypatch):
    monkeypatch.setitem(sys.modules, "landlock", None)


@pytest.mark.usefixtures("without_landlock")
@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("print(open({notes!r}).read())", "file-read"),
        ("print(os.listdir({folder!r}))", "file-read"),
        ("open({notes!r}, 'w')", "file-write"),
        ("os.remove({notes!r})", "file-write"),
        ("subprocess.run(['rm', {notes!r}])", "process"),
        ("os.fork()", "process"),
        ("open('/proc/self/environ').read()", "file-read"),
        ("import ctypes; ctypes.CDLL(None).getpid()", "system"),
        ("threading.Thread(target=os.remove, args=[{notes!r}]).start()", "thread"),
    ],
)
def test_the_audit_hook_refuses_even_what_the_am_catches(tmp_path, statement, code):
    notes = tmp_path / "notes.txt"
    notes.write_text("private")
    with loop_for(swallowing(statement.format(notes=str(notes), folder=str(tmp_path)))) as loop:
        run = loop.run(Case(1))
    assert "no Landlock on this system" in loop.confinement
    assert [(fault.code, fault.line) for fault in run.faults] == [(code, 6)]
    assert (run.output, notes.read_text()) == ("", "private")


def test_an_am_may_extend_its_path_and_silence_its_output():
    head = "import os, sys\nsys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))"
    optional_import = "try:\n    import helpers\nexcept ImportError:\n    pass\n"
    silence = "print(1, file=open(os.devnull, 'w'))\n"
    assert play(dragon_am(optional_import + silence + ALL_FARM, head=head)).faults == []


def test_the_worker_serves_a_program_with_a_default_timeout_for_sockets():
    socket.setdefaulttimeout(30)
    try:
        assert play(dragon_am(ALL_FARM)).faults == []
    finally:
        socket.setdefaulttimeout(None)


def test_a_timeout_of_the_program_around_is_not_the_ams_fault():
    def give_up(number, frame):
        raise TimeoutError("our own")

    usual = signal.signal(signal.SIGUSR1, give_up)
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    with loop_for(dragon_am("time.sleep(4)", head="import time")) as loop:
        timer.start()
        with pytest.raises(TimeoutError, match="our own"):
            loop.run(Case(1))
    signal.signal(signal.SIGUSR1, usual)


def test_there_is_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = play(swallowing(f"socket.create_connection({server.getsockname()})"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [(fault.code, fault.line) for fault in run.faults] == [("network", 6)]


def test_landlock_stops_what_the_audit_hook_does_not_see(tmp_path):
    """SQLite opens its files in C."""
    project, outside = f"file:{ROOT}/pyproject.toml?mode=ro", f"file:{tmp_path}/new.db"
    village = f"""
        for path in {project!r}, {outside!r}:
            try:
                sqlite3.connect(path, uri=True)
            except sqlite3.OperationalError as error:
                print(error)
        1 / 0
    """
    with loop_for(dragon_am(village, head="import sqlite3")) as loop:
        if "Landlock" not in loop.confinement:
            pytest.skip("This system has no Landlock.")
        assert loop.run(Case(1)).output == "unable to open database file\n" * 2
    assert list(tmp_path.iterdir()) == []


def test_the_worker_inherits_no_key_no_folder_and_no_project(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    village = "print(os.getcwd(), 'sk-made-up' in str(os.environ))\nimport conftest"
    run = play(dragon_am(village, head=IMPORTS))
    folder, has_key = run.output.split()
    assert (has_key, run.faults[0].code) == ("False", "unknown-module")
    assert folder == "/"


def test_a_library_may_look_at_its_own_process():
    """scikit-learn finds its thread pools in this way."""
    village = f"print(threadpoolctl.threadpool_info()[0]['num_threads'])\n{ALL_FARM}"
    run = play(dragon_am(village, head="import numpy, threadpoolctl"))
    assert (run.faults, run.output[:2]) == ([], "1\n")


def test_matplotlib_may_build_its_cache():
    village = f"assert not plt.get_fignums()\n{ALL_FARM}"
    assert play(dragon_am(village, head="import matplotlib.pyplot as plt")).faults == []


@pytest.fixture
def install(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    (folder / "kit").mkdir(parents=True)
    (folder / "kit/part.py").touch()
    monkeypatch.syspath_prepend(folder)
    return (folder / "kit/__init__.py").write_text


@pytest.mark.usefixtures("without_landlock")
def test_the_home_of_the_libraries_is_gone_before_the_am_runs(install):
    install("import pathlib\nCACHE = pathlib.Path.home() / 'cache'\nCACHE.write_text('')")
    run = play(
        dragon_am("print(kit.CACHE.parent.exists())\nkit.CACHE.parent.mkdir()", head="import kit")
    )
    assert (run.output, run.faults[0].code) == ("False\n", "file-write")


@pytest.mark.usefixtures("without_landlock")
@pytest.mark.parametrize("statement", ["open(notes, 'w')", "os.rename(ours, notes)"])
def test_a_library_that_writes_elsewhere_is_refused_and_named(install, tmp_path, statement):
    notes = tmp_path / "notes.txt"
    notes.write_text("private")
    paths = f"notes, ours = {str(notes)!r}, os.path.expanduser('~/ours')"
    install(f"import os, kit.part\n{paths}\nopen(ours, 'w').close()\n{statement}")
    (fault,) = play(dragon_am(head="import kit.part")).faults
    assert (fault.code, fault.line, notes.read_text()) == ("file-write", 2, "private")
    assert "That happened inside `kit`, so remove this call or import." in fault.message


def test_a_package_may_be_installed_as_links_but_a_project_stays_hidden(tmp_path, monkeypatch):
    installed, cache, project = (tmp_path / name for name in ("site-packages", "cache", "project"))
    for folder in (installed / "kit-1.dist-info", cache / "kit-1.dist-info", project):
        folder.mkdir(parents=True)
    for target in (cache / "kit.py", cache / "kit-1.dist-info/METADATA", project / "game.py"):
        target.touch()
        home = project if target.parent == project else cache
        (installed / target.relative_to(home)).symlink_to(target)
    monkeypatch.syspath_prepend(installed)
    (fault,) = play(dragon_am("import game", head="import kit")).faults
    assert (fault.code, fault.line) == ("file-read", 5)


def test_the_workers_time_counts_as_that_of_our_children():
    village = "while time.process_time() < 0.2: pass\n1 / 0"
    before = os.times()
    play(dragon_am(village, head="import time"))
    assert sum(os.times()[2:4]) - sum(before[2:4]) > 0.15


@pytest.mark.parametrize(
    ("statement", "refuses_slow", "codes"),
    [(BUSY, True, ["slow"]), (BUSY, False, []), ("time.sleep(0.1)", True, [])],
)
def test_a_run_is_charged_for_cpu_time_and_not_for_waiting(
    monkeypatch, statement, refuses_slow, codes
):
    monkeypatch.setattr(limits, "AM_CALL_SECONDS", 0)
    village = f"if step <= 7:\n    {statement}\n{ALL_FARM}"
    run = play(dragon_am(village, head="import time"), timeout=0.5, refuses_slow=refuses_slow)
    assert [fault.code for fault in run.faults] == codes


def test_a_worker_that_is_killed_is_not_the_ams_fault():
    with loop_for(dragon_am("print(os.getppid())\n1 / 0", head=IMPORTS)) as loop:
        worker = int(loop.run(Case(1)).output)
        os.kill(worker, signal.SIGKILL)
        with pytest.raises(FclError, match="outside the AM's own code"):
            loop.run(Case(2))


def test_without_fork_it_says_so_and_runs_in_process(monkeypatch):
    monkeypatch.delattr(os, "fork")
    with pytest.raises(FclError, match=r"no `fork`.*--fcl-in-process"):
        play(dragon_am())
    assert play(dragon_am(), in_process=True).faults == []


def test_importing_needs_nothing_of_one_system():
    script = """if True:
        import os, signal, sys
        sys.modules.update(resource=None, landlock=None, fcntl=None)
        del os.fork, os.killpg, signal.SIGALRM, signal.SIGKILL, signal.setitimer
        from pytest_fcl.adaptation import loop, manager, simulator_lookup
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def children(process):
    return Path(f"/proc/{process}/task/{process}/children").read_text().split()


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="It finds the processes in /proc.")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_is_left_behind_by_an_am_in_an_endless_loop(tmp_path, number):
    (tmp_path / "am.py").write_text(dragon_am(head="while True: pass"))
    script = """if True:
        import signal, pytest_fcl
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pytest_fcl.Manager("am.py", "dragon.fcdsl", timeout=60)
    """
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as parent:
        try:
            (worker,) = wait_for(lambda: children(parent.pid))
            (run,) = wait_for(lambda: children(worker))
            parent.send_signal(number)
            wait_for(lambda: not is_running(worker) and not is_running(run))
        finally:
            parent.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["am.py"]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGHUP", "SIGINT"])
def test_a_run_that_is_killed_is_not_the_ams_fault(name):
    with pytest.raises(FclError, match="killed from outside"):
        play(dragon_am(f"signal.raise_signal(signal.{name})", head="import signal"))
