import subprocess
import sys
from pathlib import Path

import pytest

from tests.spec.samples import ADSL, FCDSL, changed, write

SIMULATOR = "def simulate(rng, vans, speed, weather, strike):\n    yield {}\n"


@pytest.fixture(autouse=True)
def simulator(tmp_path):
    (tmp_path / "sim.py").write_text(SIMULATOR)


def places(output):
    return [line.partition(": ")[0] for line in output.split("\n") if line.startswith("depot.")]


@pytest.mark.parametrize("name", ["dragon", "farm", "dragon.adsl"])
def test_the_bundled_specs_are_clean(command, name):
    done = command("lint", "--strict", name)
    assert done.status == 0
    assert done.out.endswith("dsl: no mistakes, no warnings.\n")


def test_mistakes_and_warnings_come_together_in_order(command, tmp_path):
    fcdsl = changed(changed(FCDSL, "vans:", "van:"), "|Busy| > 0", "|Vanz| > 0")
    write(tmp_path, fcdsl, changed(ADSL, "Idle, Carrying", "Carrying"))
    done = command("lint")
    assert done.status == 1
    assert places(done.out) == [
        "depot.adsl:27:10",
        "depot.fcdsl:6:3",
        "depot.fcdsl:11:1",
        "depot.fcdsl:14:15",
        "depot.fcdsl",
    ]
    assert "The simulator has no parameter `van`. Did you mean `vans`?" in done.out
    assert done.out.endswith("depot.fcdsl: 2 mistakes, 2 warnings.\n")


def test_a_faulty_parameter_is_not_also_reported_as_missing(command, tmp_path):
    write(tmp_path, changed(FCDSL, "2..6", "6..2"))
    assert command("lint").out.endswith("1 mistake, no warnings.\n")


def test_warnings_fail_only_when_strict(command, tmp_path):
    write(tmp_path, changed(FCDSL, '"driving"', '"drivng"'))
    assert (command("lint").status, command("lint", "--strict").status) == (0, 3)


def test_a_simulator_that_does_not_load_is_a_mistake(command, tmp_path):
    write(tmp_path)
    (tmp_path / "sim.py").write_text("raise KeyError('map')")
    done = command("lint")
    assert (done.status, places(done.out)[0]) == (1, "depot.adsl:2:11")
    assert "KeyError" in done.out


def test_no_simulator_is_only_a_warning(command, tmp_path):
    write(tmp_path, adsl=changed(ADSL, 'simulator "sim.py"', ""))
    done = command("lint")
    assert done.status == 0
    assert "warning: The architecture has no `simulator" in done.out


def test_a_simulator_is_found_through_a_conftest(tmp_path):
    write(tmp_path, changed(FCDSL, "vans:", "van:"), changed(ADSL, "sim.py", "depot"))
    hook = "def pytest_fcl_simulator(name):\n    return simulate\n"
    (tmp_path / "conftest.py").write_text(SIMULATOR + hook)
    script = Path(sys.executable).with_name("pytest-fcl")
    done = subprocess.run([script, "lint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("depot.fcdsl:6:3: The simulator has no parameter `van`.")


def test_explain(command, tmp_path):
    write(tmp_path)
    assert command("lint", "--explain").out.startswith(
        "Some van drives. (drives, depot.fcdsl:13)\n"
        "  It must hold in at least 95% of runs.\n"
        "  eventually |Busy| > 0\n"
        "    Checked once, at step 1.\n"
    )


def test_a_trace_gives_the_names(command, tmp_path):
    (tmp_path / "run.jsonl").write_text('{"values": {"speed": 3}}\n')
    write(tmp_path, 'constraint "Slow." sped < 5', adsl=None)
    assert "Did you mean `speed`?" in command("lint", "--trace", "run.jsonl").out
    write(tmp_path, 'constraint "Slow." speed < 5', adsl=None)
    assert command("lint", "--trace", "run.jsonl").status == 0
    assert "give a recorded trace" in command("lint").out


def test_a_trace_must_fit_the_architecture(command, tmp_path):
    (tmp_path / "run.jsonl").write_text('{"ensembles": {"Idel": []}}\n')
    write(tmp_path)
    done = command("lint", "--trace", "run.jsonl")
    assert done.status == 2
    assert "run.jsonl:1" in done.err
