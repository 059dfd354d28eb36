"""`released/` holds a project, a trace and a report as version 0.1.0 wrote them.

The programs and commands here are those that its manual showed.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from pytest_fcl import AmError, Manager, Monitor, Trace, check
from pytest_fcl.cli import main
from pytest_fcl.report.html import render_page
from pytest_fcl.report.model import Report

RELEASED = Path(__file__).with_name("released")
STORED = json.loads((RELEASED / "report.json").read_bytes())


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    faulty = (RELEASED / "am.py").read_text().replace("rank < env", "rank <= env")
    (tmp_path / "faulty.py").write_text(faulty)
    monkeypatch.chdir(tmp_path)


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


def outcomes(items):
    return {item["slug"]: (item["outcome"], item["failed_runs"]) for item in items}


def steps_of(path):
    """Without the schema and the metrics, which have gained keys."""
    lines = map(json.loads, Path(path).read_text().splitlines())
    return [(line["components"], line.get("ensembles")) for line in lines if "components" in line]


def test_the_report_opens_whole():
    report = msgspec.convert(STORED, Report)
    assert holds_all_of(json.loads(msgspec.json.encode(report)), STORED)
    assert STORED["verdict"] in render_page(report)


def test_the_seed_gives_the_run_and_the_verdicts_that_it_gave(run_pytest, tmp_path):
    options = ["--spec=heating.fcdsl", "--fcl-report=report.json"]
    run_pytest(tmp_path, "--am=faulty.py", *options, "--fcl-case=winter:1", "--fcl-save-traces=new")
    assert outcomes(json.loads(Path("report.json").read_bytes())["items"]) == outcomes(
        STORED["items"]
    )
    assert steps_of("new/winter-1.jsonl") == steps_of("winter-1.jsonl")

    judged = run_pytest(tmp_path, *options, "--fcl-trace=winter-1.jsonl")
    assert judged.slugs("failed") == {one["slug"] for one in STORED["items"] if one["failed_runs"]}


@pytest.mark.parametrize(
    "command",
    [
        "lint heating.fcdsl --strict --explain",
        "lint --trace winter-1.jsonl",
        "prompt --spec=heating.fcdsl --no-requirements",
        "base",
    ],
)
def test_the_commands_work(command):
    assert main(command.split()) == 0


def test_check_and_the_monitor_read_the_trace():
    (stored,) = next(one["violations"] for one in STORED["items"] if one["violations"])
    result = check("|Heated| <= boiler.capacity", Trace.read("winter-1.jsonl"))
    assert (result.holds, list(result.violations[0].steps)) == (False, stored["steps"])

    monitor = Monitor.from_spec("heating.fcdsl")
    lines = Path("winter-1.jsonl").read_text().splitlines()
    first = next(found for line in lines for found in monitor.step(json.loads(line)))
    assert first.steps[0] == stored["steps"][0]
    assert not monitor.finish().holds


def test_a_manager_gives_assignments_that_unpack_into_three():
    rooms = [{"id": "hall", "temperature": 18.2}, {"id": "study", "temperature": 21.5}]
    with Manager("am.py", "heating.fcdsl", seed=0, timeout=5, in_process=False) as manager:
        made = manager.assign({"Rooms": rooms, "boiler": {"capacity": 1}})
    assert [(room["id"], name) for room, name, _ in made] == [
        ("hall", "Heated"),
        ("study", "Unheated"),
    ]
    with pytest.raises(AmError):
        Manager("simulator.py", "heating.fcdsl")
