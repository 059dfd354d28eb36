"""`verify`, as a script, a thread, a user's test and a cluster call it."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import pytest

from pytest_fcl import SpecError, verify
from pytest_fcl.verifier import sweep
from tests.plugin import lamps

SPEC = (
    'initial state "Night"\n  runs: 60\n  steps: 2..9\n  lamps: 1..3\n'
    + lamps.GETS_LIT
    + lamps.NO_SPARE
    + 'target "Lit." mean lit >= 0.5\n'
)
SOURCE = lamps.am(
    'random.choices(["lit", "dark", "spare", "odd"], [9, 9, 1, 1])[0]',
    "assert random.random() < 0.97",
)
SCRIPT = """
import gc, os, random, signal, sys, numpy.random
from pytest_fcl import verify

def process():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    chance = random.getstate(), numpy.random.get_state()[1].tolist()
    return gc.isenabled(), gc.get_freeze_count(), handlers, chance, dict(os.environ), os.getcwd()

before = process()
report = verify("generated.py", "lamps", runs=3)
assert process() == before
assert "pytest" not in sys.modules
print(report)
"""
OWN_TEST = """
import pytest
from pytest_fcl import verify

@pytest.mark.parametrize("am", ["generated.py", "good.py"])
def test_am(am):
    report = verify(am, "lamps.fcdsl")
    assert report.valid, report
"""


def spawning_pool():
    return ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn"))


def test_a_script_needs_no_pytest_and_keeps_its_process(tmp_path):
    lamps.write(tmp_path, lamps.am('"dark"'))
    (tmp_path / "lamps.adsl").write_text(lamps.ADSL.replace("simulator.py", "by-hook"))
    hook = (
        "def pytest_fcl_simulator(name):\n    from simulator import simulate\n    return simulate"
    )
    (tmp_path / "conftest.py").write_text(hook)
    told = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    assert told.startswith("generated.py is not valid: 1 of 6 items failed, in 3 runs.\n\n")
    assert "night::gets-lit: Every lamp is lit at some time." in told
    assert "Reproduce: pytest --am=generated.py --spec=lamps --fcl-case=night:1" in told


def test_a_failed_assertion_shows_the_whole_failure(run_pytest, tmp_path):
    lamps.write(tmp_path, lamps.am('"dark"'))
    (tmp_path / "good.py").write_text(lamps.am())
    (tmp_path / "test_own.py").write_text(OWN_TEST)
    run = run_pytest(tmp_path, "test_own.py")
    assert "1 failed, 1 passed" in run.output
    assert (
        str(
            verify(tmp_path / "generated.py", tmp_path / "lamps.fcdsl").items[4].violations[0].story
        ).split("\n")[0]
        in run.output
    )
    assert "AssertionError: generated.py is not valid" in run.output


def test_a_mistake_before_any_run_is_raised(verify_lamps):
    with pytest.raises(SpecError, match="Lid"):
        verify_lamps(lamps.am(), lamps.SPEC.replace("in Lit", "in Lid"))


def test_threads_and_batches_change_nothing_in_the_report(verify_lamps, monkeypatch):
    serial = verify_lamps(SOURCE, SPEC)
    broken = {"runs-cleanly", "known-groups", "gets-lit", "no-spare"}
    assert {item.slug for item in serial.failures} == broken
    with ThreadPoolExecutor(2) as threads:
        assert threads.submit(verify_lamps, SOURCE, SPEC).result() == serial
        assert verify_lamps(SOURCE, SPEC, executor=threads) == serial
    monkeypatch.setattr(sweep, "_BATCH_ROWS", 50)
    assert verify_lamps(SOURCE, SPEC) == serial


def test_a_worker_that_imported_the_simulator_before_an_edit_gives_no_verdict(
    tmp_path, monkeypatch
):
    lamps.write(tmp_path, lamps.am())
    (tmp_path / "lamps.adsl").write_text(lamps.ADSL.replace("simulator.py", "lit_room:simulate"))
    module = (tmp_path / "simulator.py").rename(tmp_path / "lit_room.py")
    monkeypatch.syspath_prepend(tmp_path)
    files = tmp_path / "generated.py", tmp_path / "lamps.fcdsl"
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert verify(*files, executor=pool).valid
        module.write_text(module.read_text().replace("lit = 0", "lit = 100"))
        del sys.modules["lit_room"]
        report = verify(*files, executor=pool)
    assert not report.valid
    assert "another version of the simulator" in str(report)


def test_a_process_pool_gives_the_same_report_and_a_lost_worker_no_pass(verify_lamps):
    dying = lamps.SIMULATOR.replace("lit = 0", "lit = room['luck'] > 0.9 and os.kill(MAIN, 9)")
    dying = "import multiprocessing, os\nMAIN = os.getpid()\n" + dying
    with spawning_pool() as pool:
        assert verify_lamps(SOURCE, SPEC, executor=pool) == verify_lamps(SOURCE, SPEC)
        lost = verify_lamps(lamps.am(), simulator=dying, executor=pool)
    assert (lost.valid, lost.failures) == (False, [])
    assert "The executor lost some runs" in str(lost)


@mock.patch.dict(os.environ)  # Dask sets variables in the process that starts it.
def test_a_dask_cluster_gives_the_same_report(verify_lamps):
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    cluster = LocalCluster(n_workers=2, threads_per_worker=2, **settings)
    with cluster, Client(cluster) as client:
        spread = verify_lamps(SOURCE, SPEC, executor=client.get_executor())
    assert spread == verify_lamps(SOURCE, SPEC)


def test_the_example_is_on_the_shortest_failing_run_and_few_seeds_are_kept(verify_lamps):
    (item, *_) = verify_lamps(lamps.am('"dark"'), SPEC).failures
    assert item.violations[0].parameters["steps"] == 2
    assert (item.failed_runs, item.failed_seeds) == (60, list(range(10)))


def test_an_error_names_the_first_seed_that_cannot_be_judged(verify_lamps):
    # The first seed has a luck of 0.13, and the second one of 0.96.
    formula = "(room.luck > 0.9 implies room.mode > 1) and (room.luck < 0.2 implies room.mode > 2)"
    report = verify_lamps(lamps.am(), f'{lamps.STATE}constraint "x"\n  {formula}')
    assert "cannot be judged. Seed 1:" in report.errors[0].message
