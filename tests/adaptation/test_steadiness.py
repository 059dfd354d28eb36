"""Simulators that repeat within one process, and yet not in the next."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from random import Random
from select import select

import pytest

from pytest_fcl import verify
from pytest_fcl.adaptation import steadiness
from pytest_fcl.adaptation.fresh_process import FreshProcess
from tests.adaptation.systems import PORT_ADSL, PORT_FCDSL, port_am, port_spec, port_state

SIMULATOR = """
import helpers
{head}
def simulate(random, size):
    state = {state}
    state["tide"]["height"] = {height}
    yield state
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def verify_port(folder, height, head="", helpers="", runs=3, more=""):
    folder.mkdir(exist_ok=True)
    fcdsl = PORT_FCDSL.replace("random_seed: 1", "size: 1..1000")
    fcdsl += 'constraint "It is low." tide.height < 2000\n' + more
    port_spec(folder, f'simulator "harbour.py"\n{PORT_ADSL}', fcdsl)
    source = SIMULATOR.format(head=head, state=port_state(), height=height)
    for name, text in {"harbour.py": source, "helpers.py": helpers, "am.py": port_am()}.items():
        (folder / name).write_text(text, encoding="utf-8")
    return verify(folder / "am.py", folder / "port.fcdsl", runs=runs)


@pytest.mark.parametrize(
    ("height", "helpers"),
    [
        ("helpers.first()", 'def first(): return int(next(iter({"1", "2"})))'),
        ("helpers.LOSS", "import os\nLOSS = os.getpid() % 1000"),
        ("vars(helpers).setdefault('first', size)", ""),
    ],
    ids=["set", "import", "kept"],
)
def test_a_simulator_that_varies_between_processes_is_named(tmp_path, height, helpers):
    (error,) = verify_port(tmp_path, height, helpers=helpers).errors
    assert error.kind == "simulator"
    assert "in a fresh process" in error.message


def test_a_pass_on_one_run_does_not_hide_what_is_kept_between_runs(tmp_path):
    height = "vars(helpers).setdefault('first', size)"
    assert verify_port(tmp_path, height, runs=1).valid
    (error,) = verify_port(tmp_path, height).errors
    assert "in a fresh process" in error.message


def test_what_is_kept_from_another_initial_state_is_named(tmp_path):
    height = "vars(helpers).setdefault('first', size // 2000 * 2000)"
    (error,) = verify_port(tmp_path, height, more='initial state "Flood"\n  size: 5000').errors
    assert error.message.startswith("Flood")
    assert "in a fresh process" in error.message


def test_what_only_a_late_run_keeps_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_fcl.verifier.workers._LARGEST_BLOCK", 2)
    height = "helpers.KEPT.setdefault(0, size) if size > 950 else len(helpers.KEPT)"
    (error,) = verify_port(tmp_path, height, helpers="KEPT = {}", runs=60).errors
    assert "in a fresh process" in error.message


def test_the_order_of_a_set_in_one_rare_run_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_fcl.verifier.workers._LARGEST_BLOCK", 20)
    helpers = """
import collections, string
def first(size):
    bins = collections.defaultdict(set)
    bins[0].update(string.ascii_letters if size == {rare} else "a")
    return sum(place * ord(name) for place, name in enumerate(bins[0])) % 1999
"""
    rare = Random("size:50").randint(1, 1000)
    report = verify_port(tmp_path, "helpers.first(size)", "", helpers.format(rare=rare), runs=70)
    assert "another run for seed 50 " in report.errors[0].message


def test_what_a_file_keeps_from_one_late_run_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_fcl.verifier.workers._LARGEST_BLOCK", 20)
    helpers = f"""
import pathlib
def height(size):
    flag = pathlib.Path(__file__).with_name("flooded")
    if size == {Random("size:50").randint(1, 1000)}:
        flag.touch()
    return int(flag.exists())
"""
    (error,) = verify_port(tmp_path, "helpers.height(size)", helpers=helpers, runs=70).errors
    assert "after other runs" in error.message


def test_a_set_in_a_module_from_elsewhere_is_seen(tmp_path, monkeypatch):
    (tmp_path / "far_tides.py").write_text('def first(): return int(next(iter({"1", "2"})))')
    monkeypatch.syspath_prepend(tmp_path)
    (error,) = verify_port(tmp_path / "port", "far_tides.first()", "import far_tides").errors
    assert "in a fresh process" in error.message


def test_what_was_drawn_on_an_import_before_ours_is_named(tmp_path, monkeypatch):
    (tmp_path / "early_tides.py").write_text("import random\nLOSS = random.random()")
    monkeypatch.syspath_prepend(tmp_path)
    import_module("early_tides")
    (error,) = verify_port(tmp_path / "port", "early_tides.LOSS", "import early_tides").errors
    assert "draw nothing while the module is imported" in error.message


def test_a_replay_wipes_out_no_log_and_leaves_no_process(tmp_path):
    helpers = """
import os, pathlib, subprocess
HERE = pathlib.Path(__file__).parent
if os.getpid() != {session}:
    (HERE / "pid").write_text(str(subprocess.Popen(["sleep", "60"]).pid))
(HERE / "log").write_text(str(os.getpid()))
"""
    assert verify_port(tmp_path, "1", helpers=helpers.format(session=os.getpid())).valid
    assert (tmp_path / "log").read_text() == str(os.getpid())
    with suppress(ProcessLookupError):
        sleeper = os.pidfd_open(int((tmp_path / "pid").read_text()))
        assert select([sleeper], [], [], 10)[0], "it still runs"
        os.close(sleeper)


def test_a_simulator_that_writes_a_log_is_still_replayed_elsewhere(tmp_path):
    helpers = """
import pathlib, tempfile
def first():
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile():
        pathlib.Path(scratch, "notes").write_text("")
    pathlib.Path(__file__).with_name("last-run").write_text("")
    return int(next(iter({"1", "2"})))
"""
    (error,) = verify_port(tmp_path, "helpers.first()", helpers=helpers).errors
    assert "in a fresh process" in error.message


def test_settings_that_only_this_process_has_are_no_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(steadiness, "_MORE_HASH_SEEDS", [2])
    monkeypatch.setattr(sys, "tide", 5, raising=False)
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    report = verify_port(tmp_path, "getattr(sys, 'tide', 0)", "import sys\nSEEN = set()")
    assert report.valid
    assert "only one order of its sets" in report.warnings[-1]


def test_more_processes_are_tried_once_for_each_version(tmp_path, monkeypatch):
    hash_seeds = []

    def start(spec, hash_seed, import_seed=0):
        hash_seeds.append(hash_seed)
        return FreshProcess(spec, hash_seed, import_seed)

    monkeypatch.setattr(steadiness, "FreshProcess", start)
    monkeypatch.setattr(steadiness, "_MORE_HASH_SEEDS", [2])
    for helpers in ("", "SEEN = set()", "SEEN = set()", "SEEN = set()  # edited"):
        assert verify_port(tmp_path, "1", helpers=helpers).valid
    assert hash_seeds == [1, 2, 1, 1, 2]


def test_what_a_simulator_draws_on_import_is_the_same_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(steadiness, "_MORE_HASH_SEEDS", [2])
    head = "import random\nLOSS = random.random()"
    reports = [verify_port(tmp_path, "2000 + LOSS", head) for _ in range(2)]
    assert str(reports[0]) == str(reports[1])
    assert reports[0].errors == []


def test_each_project_has_its_own_modules_and_the_process_keeps_none(tmp_path):
    path = list(sys.path)
    assert verify_port(tmp_path / "low", "helpers.HEIGHT", helpers="HEIGHT = 1").valid
    assert not verify_port(tmp_path / "high", "helpers.HEIGHT", helpers="HEIGHT = 5000").valid
    assert (sys.path, {"helpers", "fcl_simulator_harbour"} & set(sys.modules)) == (path, set())
