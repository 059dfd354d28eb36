"""`--fcl-trace`."""

import json

import pytest

from tests.plugin import lamps

SPEC = """
constraint "Every job starts within two steps." as starts
  forall j in Jobs: within(1, 2) j in Running
constraint "The load stays low." as low
  load < 5
"""
STEP = {"components": {"Jobs": [{"id": 7}]}, "ensembles": {"Running": []}, "values": {"load": 1}}


@pytest.fixture
def judge(run_pytest, tmp_path):
    def run(*lines):
        (tmp_path / "jobs.fcdsl").write_text(SPEC)
        (tmp_path / "My log.jsonl").write_text("\n".join(lines))
        trace = "--fcl-trace=My log.jsonl"
        return run_pytest(tmp_path, "--spec=jobs.fcdsl", trace, "--fcl-report=report.json")

    return run


def test_a_log_needs_no_am_simulator_or_architecture(judge):
    run = judge(*[json.dumps(STEP)] * 3)
    assert (run.status, run.slugs("failed"), run.slugs("passed")) == (1, {"starts"}, {"low"})
    assert "FAILED jobs.fcdsl::my-log::starts" in run.output
    assert "Violated in My log.jsonl:" in run.item("starts").message
    assert run.item("starts").violations[0].steps == (1, 2)


def test_a_bad_line_is_named_by_its_number(judge):
    run = judge(json.dumps(STEP), "", "{oops")
    assert (run.status, run.report.errors[0].kind) == (4, "trace")
    assert "My log.jsonl:3:" in run.output


def test_a_missing_value_is_the_traces_fault(judge):
    run = judge(json.dumps(STEP), json.dumps({**STEP, "values": {}}))
    assert (run.status, run.slugs("error"), run.report.errors[0].kind) == (3, {"low"}, "trace")
    assert "step 2" in run.item("low").message.lower()


def test_a_saved_trace_gets_the_verdicts_and_stories_of_its_live_run(verify, run_pytest):
    live = verify(lamps.am('"dark"'), "--fcl-save-traces=traces", **lamps.project())
    told = live.item("gets-lit").violations[0].story
    names = sorted(path.name for path in (live.folder / "traces").iterdir())
    assert names == [f"night-{seed}.jsonl" for seed in range(1, 7)]

    (live.folder / "lamps.adsl").unlink()
    trace = "--fcl-trace=traces/night-1.jsonl"
    saved = run_pytest(live.folder, "--spec=lamps.fcdsl", trace, "--fcl-report=report.json")
    assert (saved.slugs("failed"), saved.slugs("passed")) == ({"gets-lit"}, {"no-spare"})
    *story, where = saved.item("gets-lit").violations[0].story.split("\n")
    without_code = told.partition("\nWhat decided")[0].replace(" (generated.py:8)", "")
    assert story == without_code.split("\n")
    assert where == "Step 1 is at traces/night-1.jsonl:2, and step 4 at traces/night-1.jsonl:5."


def test_a_key_that_is_given_twice_is_refused(judge):
    run = judge(json.dumps(STEP), json.dumps(STEP).replace('"load": 1', '"load": 9, "load": 1'))
    assert run.status == 4
    assert "My log.jsonl:2: The key `load` is given twice" in run.output


def test_xdist_workers_share_the_files_and_give_the_same_verdicts(run_pytest, tmp_path):
    spec = 'constraint "Low." as low\n load < 3\ntarget "Calm." as calm\n mean load < 1'
    (tmp_path / "load.fcdsl").write_text(spec)
    (tmp_path / "logs").mkdir()
    for load in range(6):
        (tmp_path / f"logs/{load}.csv").write_text(f"load\n0\n{load}\n")
    words = tmp_path, "--spec=load.fcdsl", "--fcl-trace=logs", "--fcl-report=report.json"
    alone, shared = run_pytest(*words), run_pytest(*words, lamps.XDIST, "-n2")
    assert shared.slugs("failed") == {"low", "calm"}
    assert shared.item("low").violations[0].file == "logs/3.csv"
    assert [shared.item(slug) for slug in ("low", "calm")] == [*map(alone.item, ("low", "calm"))]
