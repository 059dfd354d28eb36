import copy
import json
import math
import pickle
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from pytest_fcl import FclError, Monitor, SpecError, TraceError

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


def test_a_spec_of_a_log_is_refused_with_the_way_to_judge_it():
    with pytest.raises(FclError, match=r"takes no rows.*--fcl-trace"):
        Monitor.from_spec(FAULTY.parents[1] / "service/service.fcdsl")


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


def test_signals_alone_are_checked_as_a_step_is():
    monitor = Monitor("x >= 0")
    assert monitor.step_values({"x": 1}) == monitor.step_values({"x": 2}) == []
    with pytest.raises(TraceError, match=r"Step 3: .*values"):
        monitor.step_values([1])
    [violation] = monitor.step_values(defaultdict(int))
    assert (violation.unreadable, violation.steps) == (True, (3, 3))
    monitor.finish()
    with pytest.raises(TraceError, match="follows finish"):
        monitor.step_values({"x": 1})


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"time": 4, "values": {}}, "goes back"),
        ({"time": "soon", "values": {}}, "must be a number of seconds"),
        ({"tme": 9, "values": {}}, "tme"),
        ({"values": {}}, "time"),
    ],
)
def test_a_bad_time_changes_nothing(bad, message):
    monitor = Monitor("TIME == STEP - 1")
    for time in (4, 5):
        monitor.step({"time": time, "values": {}})
    with pytest.raises(TraceError, match=f"Step 3: .*{message}"):
        monitor.step(bad)
    assert monitor.step({"time": 6, "values": {}}) == []


@pytest.mark.filterwarnings("error")
def test_text_is_never_taken_for_code():
    text = "values[g0] error ' {work} frame.time is not None é"
    monitor = Monitor(f'`{text}` == "{text}" and "{text}" != none')
    found = [monitor.step_values({text: value}) for value in (text, text, "other")]
    assert [[one.unreadable for one in step] for step in found] == [[], [], [False]]


@pytest.mark.parametrize(
    "bad", [{}, defaultdict(int), *({"x": x} for x in (None, "9", True, math.nan, np.ma.masked))]
)
@pytest.mark.parametrize(
    "formula",
    [
        "x > 0",
        "x > 20 implies false",
        "STEP == 1 implies within(1, 1) x > 0 or MAX == 0",
        "STEP == 1 implies within(1, 3) x > 5",
        "STEP == 1 implies eventually[1, 2] x > 5",
        "STEP == 1 implies always[1, 2] x > 0",
        "STEP == 3 implies historically x > 0",
        "STEP == 3 implies not previously x > 0",
        "STEP == 3 implies within(2, -2) x > 0",
        "STEP == 3 implies prev(x) > 0",
        "eventually x > 5",
    ],
)
def test_a_value_that_cannot_be_read_fails_its_constraint_once(formula, bad):
    monitor = Monitor(formula)
    found = [
        one for values in ({"x": 1}, bad, {"x": 9}) for one in monitor.step({"values": values})
    ]
    result = monitor.finish()
    [violation] = [*found, *result.violations]
    assert violation.unreadable
    assert re.search(r"could not be read.*[Ss]tep \d.*x", str(violation))
    assert not result.holds


def test_the_other_components_and_later_steps_are_still_judged():
    monitor = Monitor("forall r in Rooms: r.heat > 10")

    def judge(*heats):
        rooms = [{"id": id, "heat": heat} for id, heat in zip("ab", heats, strict=True)]
        found = monitor.step({"components": {"Rooms": rooms}})
        return [(one.component, one.unreadable) for one in found]

    assert judge(20, 20) == []
    assert judge(None, 5) == [("a", True), ("b", False)]
    assert judge(5, 20) == [("a", False)]


def test_nan_is_none():
    monitor = Monitor("x != none")
    found = [monitor.step({"values": {"x": x}}) for x in (1.5, math.nan, np.float32("nan"))]
    assert [[one.unreadable for one in step] for step in found] == [[], [False], [False]]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"components": {"Zones": [{"id": 1}, {"id": "1"}]}}, "are the same id"),
        ({"components": {"Zones": [{"id": "1"}]}}, "are the same id"),
        ({"components": {"zones": [{"id": 1}]}}, "Did you mean `Zones`"),
        ({"time": 3}, "others have none"),
    ],
)
def test_a_step_that_would_be_misread_is_refused(second, message):
    monitor = Monitor("|Zones| <= 1")
    monitor.step({"components": {"Zones": [{"id": 1}]}})
    with pytest.raises(TraceError, match=message):
        monitor.step(second)


def test_a_run_that_never_lists_a_set_is_not_of_the_system():
    monitor = Monitor.from_spec("farm.fcdsl")
    monitor.step({"components": {"Drones": []}, "ensembles": {}})
    with pytest.raises(TraceError, match="No step lists `Fields`"):
        monitor.finish()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_independent(duplicate):
    monitor = Monitor("within(2, 2) p")
    monitor.step({"values": {"p": True}})
    twin = duplicate(monitor)
    assert twin.step({"values": {"p": False}})
    assert not monitor.step({"values": {"p": True}})
    assert (monitor.finish().holds, twin.finish().holds) == (True, False)


def test_a_pickled_monitor_goes_on_in_another_process():
    # Each step adds a link to a chain that is deeper than Python's stack.
    monitor = Monitor("(eventually STEP > 9999) until (p and within(0.5 * MAX, MAX) not p)")
    for step in range(1200):
        monitor.step({"values": {"p": step % 2 == 0, "unpicklable": lambda: None}})
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).finish().holds)"
    run = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(monitor), capture_output=True
    )
    assert (run.stdout.strip(), monitor.finish().holds) == (b"True", True)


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
