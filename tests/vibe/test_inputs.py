"""A model that can edit files does not pass by doing so."""

import json
import os
import time
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

import pytest

from pytest_fcl.errors import FclError
from pytest_fcl.verifier.executors import GrowingWorkers
from pytest_fcl.verifier.job import make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.verify import verify_job, verify_on
from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.verification.inputs import InputWatch
from pytest_fcl.vibe.verification.reads import note_reads, noted_reads
from tests.vibe import pumps
from tests.vibe.pumps import reply

READS_MORE = """
import pathlib
import physics
pathlib.Path("cache.txt").write_text(str(__import__("time").time()))
pathlib.Path("cache.txt").read_text()
"""


def test_an_edit_to_a_file_that_is_read_late_leaves_no_verdict(vibe, project):
    # The trial's AM never lets a pump rest, so nothing reads the file before the edit.
    late = "        if assignments[0].ensemble == 'Rest':\n            open('rest.json').close()\n"
    simulator = pumps.SIMULATOR.replace("    return Outcome", f"{late}    return Outcome")
    Path("simulator.py").write_text(READS_MORE + simulator)
    for name in ("physics.py", "rest.json"):
        Path(name).touch()
    Path("reply.md").write_text(reply(pumps.VALID))
    edit = "echo 1 > rest.json; touch -t 200001010000 rest.json; echo 1 > notes.txt"

    run = vibe(f"--llm-command={edit}; cat reply.md", "--no-confirm", "--no-search")
    resumed = vibe("--resume", "--llm-command=cat reply.md")

    for each in (run, resumed):
        assert each.status == 2
        assert "rest.json changed while the loop ran" in each.output
        assert f"start a new run with --am {run.log}/01/generated.py" in each.output
        assert "--resume" not in each.output
    assert not Path("generated.py").exists()
    watched = (run.log / "inputs.json").read_text()
    assert '"physics.py"' in watched
    assert '"cache.txt": "output"' in watched


@pytest.mark.parametrize("is_resumed", [False, True])
def test_an_edit_to_what_only_another_program_reads_leaves_no_verdict(vibe, project, is_resumed):
    # It matters only once a pump rests, which the trial's AM never lets it do.
    simulator = pumps.SIMULATOR.replace(
        "    return Outcome",
        "        if assignments[0].ensemble == 'Rest':\n"
        "            pumped += int(__import__('subprocess').getoutput('cat ../leak*'))\n"
        "    return Outcome",
    )
    Path("simulator.py").write_text(simulator)
    Path("../leak").write_text("0")
    Path("reply.md").write_text(reply(pumps.VALID))
    if is_resumed:
        assert vibe("--llm-command=echo 1 > ../leak; false", "--no-search").status == 3
        run = vibe("--resume", "--llm-command=cat reply.md")
    else:
        run = vibe("--llm-command=echo 1 > ../leak; cat reply.md", "--search=20")

    assert run.status == 2
    assert "The simulator no longer gives the run that it gave for" in run.output
    assert not Path("generated.py").exists()


def test_a_pass_makes_each_fresh_run_once_and_replays_once(loop, monkeypatch):
    made, replayed = [], []
    block, departs = Sweep.block, Sweep.departs

    def note_block(sweep, request):
        made.extend((case.state, case.seed) for case in request.cases if not request.is_search)
        return block(sweep, request)

    def note_replay(sweep, script):
        replayed.append(script)
        return departs(sweep, script)

    monkeypatch.setattr(Sweep, "block", note_block)
    monkeypatch.setattr(Sweep, "departs", note_replay)

    result = loop(reply(pumps.ALWAYS_RUNS), reply(pumps.VALID), search=20, confirm_runs=10)

    assert result.ending == "valid"
    fresh = [(state, seed) for state, seed in made if seed > 100]
    assert len(fresh) == len(set(fresh)) == 20
    assert len(replayed) == len(set(map(str, replayed))) > 0
    report = json.loads(Path("run/02/confirmation.json").read_text())
    assert report["runs"] == {"Day": 10, "Night": 10}
    assert report["searches"]["Day"]["runs"] == 20


@pytest.mark.parametrize("is_upgrade", [False, True])
def test_an_installed_package_may_be_upgraded_before_a_resume_but_not_edited(project, is_upgrade):
    module, record = Path("site-packages/physics.py"), Path("site-packages/p.dist-info/RECORD")
    record.parent.mkdir(parents=True)
    record.touch()
    InputWatch([], [], Keys([])).keep_in(project)
    module.touch()
    os.utime(module, ns=(0, time.time_ns()))
    time.sleep(0.02)  # for the coarse clock of the files
    if is_upgrade:
        record.touch()

    resumed = InputWatch([], [], Keys([]))
    resumed.keep_in(project)
    resumed.add({module.absolute()}, time.time_ns())

    with nullcontext() if is_upgrade else pytest.raises(FclError, match=r"physics\.py changed"):
        resumed.require_unchanged()


def test_a_named_file_that_a_later_verification_writes_is_an_output(project):
    Path("runs.log").write_text("of an earlier day")
    Path("simulator.py").write_text('log_to("runs.log")')
    watch = InputWatch([], [Path("simulator.py")], Keys([]))
    watch.add({project / "simulator.py"}, time.time_ns())

    Path("runs.log").write_text("of this verification")
    watch.add({project / "simulator.py"}, Path("runs.log").stat().st_ctime_ns)

    watch.require_unchanged()
    assert Path("runs.log") in watch.paths


def test_more_cores_give_the_same_report_and_note_what_they_read(project, no_child):
    Path("am.py").write_text(pumps.FITS_OWN_SEEDS)
    job = make_job("am.py", "pumps.fcdsl", RunOptions(runs=20))
    notes = project.parent / "notes" / "reads"
    notes.parent.mkdir()

    with closing(GrowingWorkers(job, 2, partial(note_reads, notes), seconds_alone=0)) as workers:
        report = verify_on(job, workers)

    assert report == verify_job(job)
    assert project / "simulator.py" in noted_reads(notes)


@pytest.mark.parametrize(
    "name", ["pumps.fcdsl", "simulator.py", "data/demand.parquet", "maps/7.bin", "city.net"]
)
def test_an_edit_is_found_and_can_be_undone(project, name):
    for data in map(Path, ["data/demand.parquet", "maps/7.bin", "city.net"]):
        data.parent.mkdir(exist_ok=True)
        data.write_text("1")
    Path("simulator.py").write_text(
        'read_natively(DATA / "demand.parquet", f"maps/{n}.bin"); system("traffic -n city.net")'
    )
    watch = InputWatch([Path("pumps.fcdsl")], [Path("simulator.py")], Keys([]))
    watch.add({project / "simulator.py"}, time.time_ns())
    before = Path(name).read_text()

    Path(name).write_text(f"{before} ")
    with pytest.raises(FclError, match=f"{name} changed"):
        watch.require_unchanged()
    Path(name).write_text(before)
    watch.require_unchanged()
