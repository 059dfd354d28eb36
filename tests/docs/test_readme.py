"""The README, and what holds for all the pages."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.blocks import ROOT, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_first_verification_gives_the_failure_shown(run_pytest):
    lines = blocks("README.md", "sh")[0].splitlines()
    command = next(shlex.split(line, comments=True) for line in lines if line.startswith("pytest "))
    run = run_pytest(ROOT, *command[1:], "-pno:cacheprovider")
    assert blocks("README.md", "text")[0] in run.output


def test_the_demo(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--fcl-runs=3")  # other tests make the examples' full runs
    for name in ("Makefile", "conftest.py"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    make = ["make", "demo", "--old-file=.venv/installed", f"BIN={Path(sys.executable).parent}"]
    make += ["DEMO_RUNS=--runs=5"]
    done = subprocess.run(make, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "valid.py is valid" in done.stdout
    assert "Found by the search" in done.stdout
    assert "These spoiled AMs pass all constraints" in done.stdout
    assert "faulty.py is not valid" in done.stdout
    assert "class SmartAdaptation" in (tmp_path / "vibe-runs/demo.py").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose)
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]


def test_the_modules_in_the_architecture_exist():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    names = re.findall(r"`((?!tests/)[\w/]+\.py)`", page)
    assert names
    assert [name for name in names if not (ROOT / "pytest_fcl" / name).is_file()] == []
