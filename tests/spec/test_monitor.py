import json
from pathlib import Path

import numpy as np
import pytest

from pytest_fcl import Monitor, SpecError, TraceError

FAULTY = Path(__file__).parents[2] / "examples/dragon/faulty.py"


def test_a_spec_fails_the_runs_that_its_verification_failed(verify):
    run = verify(FAULTY, "-k=no-warriors", "--fcl-runs=8", "--fcl-save-traces=traces")
    broken = set()
    for seed in range(123, 131):
        monitor = Monitor.from_spec("dragon.fcdsl")
        lines = (run.folder / f"traces/no-warriors-{seed}.jsonl").read_bytes().splitlines()
        violations = [one for line in lines[1:] for one in monitor.step(json.loads(line))]
        broken |= {(one.constraint, seed) for one in (*violations, *monitor.finish().violations)}
    failed = {(item.constraint, seed) for item in run.report.items for seed in item.failed_seeds}
    assert broken == failed != set()


def test_a_spec_needs_no_architecture(tmp_path):
    path = tmp_path / "log.fcdsl"
    path.write_text('constraint "Low."\nx < 5\nconstraint "Rises."\neventually x > 9', "utf-8")
    monitor = Monitor.from_spec(path)
    assert monitor.step({"values": {"x": np.int64(1)}}) == []
    assert [one.constraint for one in monitor.step({"values": {"x": 7}})] == ["Low."]
    assert [one.constraint for one in monitor.finish().violations] == ["Rises."]


def test_syntax_is_checked_at_once_and_names_at_the_first_step():
    with pytest.raises(SpecError):
        Monitor("always (")
    with pytest.raises(SpecError, match="Did you mean `alarm`"):
        Monitor("never alram").step({"values": {"alarm": False}})


def test_a_malformed_step_changes_nothing():
    monitor = Monitor("within(2, 2) p")
    monitor.step({"values": {"p": True}})
    with pytest.raises(TraceError, match=r"Step 2: .*valeus"):
        monitor.step({"valeus": {"p": False}})
    monitor.step({"values": {"p": True}})
    assert monitor.finish().holds


@pytest.mark.parametrize("values", [{}, {"p": "yes"}, {"p": 1}])
def test_a_value_that_cannot_be_read_never_ends_in_a_pass(values):
    monitor = Monitor("always p")
    monitor.step({"values": {"p": True}})
    with pytest.raises(TraceError, match=r"[Ss]tep 2"):
        monitor.step({"values": values})
    with pytest.raises(TraceError, match="stopped in step 2"):
        monitor.finish()


def test_a_run_has_steps_and_none_after_its_end():
    monitor = Monitor("always p")
    with pytest.raises(TraceError, match="no steps"):
        monitor.finish()
    monitor.step({"values": {"p": True}})
    assert monitor.finish().holds
    with pytest.raises(TraceError, match="follows finish"):
        monitor.step({"values": {"p": True}})


def test_the_caller_may_reuse_its_dicts():
    monitor = Monitor("forall d in Drones: d.x >= prev(d.x)")
    step, found = {"components": {"Drones": [{"id": "a", "x": 0}]}}, []
    for x in (1, 2, 1):
        step["components"]["Drones"][0]["x"] = x
        found.append(len(monitor.step(step)))
    assert found == [0, 0, 1]
