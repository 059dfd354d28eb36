"""Logs and traces as runs: several files, excerpts, shares and targets."""

import json
import re
from pathlib import Path

import pytest

from pytest_fcl import TraceError
from pytest_fcl.verifier.recorded import recorded_job, verify_recorded
from pytest_fcl.verifier.summary import build_report

EXAMPLE = Path(__file__).parents[2] / "examples/service"
SERVICE = (EXAMPLE / "service.fcdsl").read_text()
LINES = (EXAMPLE / "service.csv").read_text().splitlines(keepends=True)


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def judge(spec, is_excerpt=False, **files):
        Path("rules.fcdsl").write_text(spec)
        Path("logs").mkdir(exist_ok=True)
        paths = [Path("logs", name.replace("_", ".")) for name in files]
        for path, lines in zip(paths, files.values(), strict=True):
            path.write_text("".join(lines))
        job = recorded_job(Path("rules.fcdsl"), [Path("logs")] if paths[1:] else paths, is_excerpt)
        result = verify_recorded(job, job.plans[0])
        return build_report(job, result.items, [result.summary], result.errors)

    return judge


def failed(report):
    return {item.slug: item for item in report.failures}


def changed(pattern, replacement):
    return [re.sub(pattern, replacement, line) for line in LINES]


@pytest.mark.parametrize(
    ("lines", "slugs"),
    [
        (changed(r".*response,r100,.*\n", ""), {"answered"}),
        (changed(r"(r1[01]\d),200", r"\1,503"), {"few-errors"}),
        (changed(r"web-3(,\w+,r1\d\d,)", r"web-4\1"), {"no-silence"}),
        (changed(r"web-\d(,request,r1\d\d,)", r"web-1\1"), {"no-overload"}),
        (changed(r"T10:0\d(.*response,r[5-9],)", r"T10:03\1"), {"in-time", "no-silence"}),
    ],
    ids=lambda part: min(part) if isinstance(part, set) else "",
)
def test_each_requirement_of_the_example_can_fail(judge, lines, slugs):
    assert failed(judge(SERVICE, log_csv=lines)).keys() == slugs


def test_the_end_of_a_file_fails_what_an_excerpt_leaves_open(judge):
    [example] = failed(judge(SERVICE, log_csv=LINES[:240]))["answered"].violations
    assert example.components == ["r100", "r119", "r121"]
    assert example.places == ["logs/log.csv:197", "logs/log.csv:240"]
    assert "10:00:53.590Z" in example.story
    assert "--fcl-excerpt" in example.story

    excerpt = judge(SERVICE, is_excerpt=True, log_csv=LINES[:240])
    assert excerpt.verdict.startswith("log.csv (an excerpt) is valid")
    assert excerpt.verdict.endswith("6 obligations open (answered 3, in-time 3).")


def test_an_excerpt_still_fails_what_nothing_could_undo(judge):
    spec = SERVICE.replace(" in 99% of cases", "")
    assert failed(judge(spec, is_excerpt=True, log_csv=LINES[:400])).keys() == {"in-time"}
    assert "--fcl-excerpt" not in failed(judge(spec, log_csv=LINES[:400]))["in-time"].message


def test_shares_and_targets_are_judged_on_what_the_files_hold(judge):
    spec = """
    constraint "Mostly." as mostly in 66% of runs wait == none or wait < 5
    constraint "Nearly always." as nearly in 67% of runs wait == none or wait < 5
    constraint "Always." as always wait == none or wait < 3
    target "Mean." as mean mean wait <= 3
    target "Most." as most max wait <= 3
    """
    report = judge(spec, a_csv="wait\n1\n1\n1\n", b_csv="x,Wait\n1,\n1,9\n", c_jsonl='{"wait": 3}')
    failures = failed(report)
    assert failures.keys() == {"nearly", "always", "most"}
    assert failures["always"].failed_files == ["logs/b.csv", "logs/c.jsonl"]
    assert "is 9, over 5 values (logs/b.csv:3 has 9)" in failures["most"].message
    assert report.items[3].observed == 3


def test_a_target_reads_the_metrics_of_saved_runs(judge):
    def saved(**metrics):
        return json.dumps({"schema": {"metrics": metrics}}) + "\n{}"

    spec = 'constraint "True." true\ntarget "Quick." as quick mean steps <= 10'
    assert "quick" in failed(judge(spec, a_jsonl=saved(steps=8), b_jsonl=saved(steps=14)))
    left_out = judge(spec, a_jsonl=saved(steps=8), b_jsonl=saved()).items[1]
    assert left_out.message == "Left out: 1 file did not record `steps`."


def test_a_cell_that_a_constraint_cannot_read_is_named_by_its_line(judge):
    report = judge('constraint "Low." wait < 5', log_csv="wait,x\n\n1,1\n,2\n")
    assert "logs/log.csv:4: In step 2, `wait` is none" in report.errors[0].message


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"components": {}, "ensembles": {}}, "No step lists `Villagers`"),
        ({"components": {"Villagers": []}}, "No step has `ensembles`"),
    ],
)
def test_a_trace_that_never_lists_what_is_read_is_of_another_system(judge, step, message):
    spec = 'architecture "dragon.adsl"\nconstraint "A." forall v in Villagers: v in Farm'
    with pytest.raises(TraceError, match=f"log.jsonl:1: {message}"):
        judge(spec, log_jsonl=json.dumps(step))
