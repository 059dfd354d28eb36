"""The page on logs, and its example."""

import io
import json
import runpy
import shlex

from pytest_fcl import Trace, check
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/logs.md"
EXAMPLE = ROOT / "examples/service"


def test_the_page_quotes_the_example_that_the_script_writes():
    log = io.StringIO()
    runpy.run_path(EXAMPLE / "make_log.py")["write_log"](log, requests=300)
    assert log.getvalue() == (EXAMPLE / "service.csv").read_text()
    assert log.getvalue().startswith(blocks(PAGE, "csv")[0])
    for part in blocks(PAGE, "fcdsl")[0].split("\n\n"):
        assert part in (EXAMPLE / "service.fcdsl").read_text()


def test_the_command_finds_the_log_valid(run_pytest, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = run_pytest(tmp_path, *shlex.split(blocks(PAGE, "sh")[0])[1:])
    assert "service.csv is valid: 5 of 5 items passed" in done.output


def test_the_python_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(blocks(PAGE, "python")[0], {})


def test_the_sample_trace_reads():
    trace = Trace.from_steps(map(json.loads, blocks(PAGE, "json")[0].splitlines()))
    assert check("d1 in Protecting[f1] and eventually d1.x == 6", trace).holds
