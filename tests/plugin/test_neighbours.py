"""Living with the user's own tests and with other plugins."""

import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from tests.plugin import lamps

NEIGHBOURS = Path(sys.prefix) / "neighbours"
"""Installed apart by `make test`, so that our other pytest runs do not load them."""

AUTOLOAD = {"plugins": (), "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}}
WITH_NEIGHBOURS = {"plugins": (), "env": {**AUTOLOAD["env"], "PYTHONPATH": str(NEIGHBOURS)}}
COMMAND = ("--am=generated.py", "--fcl-spec=lamps.fcdsl", "--fcl-report=report.json")
OWN_TEST = """
import gc, os, subprocess, sys

def test_own():
    # Python 3.12 starts with some frozen objects.
    count = "import gc; print(gc.get_freeze_count())"
    bare = subprocess.check_output([sys.executable, "-c", count])
    assert "OPENBLAS_NUM_THREADS" not in os.environ and gc.get_freeze_count() == int(bare)
    os.chdir("..")
"""

needs_neighbours = pytest.mark.skipif(not NEIGHBOURS.is_dir(), reason="`make test` installs them")


def test_an_unrelated_run_loads_nothing_and_may_have_its_own_spec_option(run_pytest, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--spec')"
    )
    (tmp_path / "test_own.py").write_text(
        "import sys\n"
        "def test_own(request):\n"
        "    assert request.config.getoption('--spec') == 'api.yaml'\n"
        "    assert not {'numpy', 'lark', 'msgspec', 'openai'} & set(sys.modules)\n"
    )
    run = run_pytest(tmp_path, "--spec=api.yaml", "--fcl-report=report.json")
    assert run.status == 0
    assert "fcl" not in run.output.replace(str(tmp_path), "")
    assert not (tmp_path / "report.json").exists()


def test_a_plain_verification_imports_only_what_it_needs(run_pytest, tmp_path):
    command = lamps.write(tmp_path, lamps.am('"dark"'))[:2]
    (tmp_path / "conftest.py").write_text(
        "import sys\n"
        "def pytest_unconfigure():\n"
        "    heavy = {'jinja2', 'rich', 'filelock', 'coverage', 'yaml', 'openai', 'xdist'}\n"
        "    print('imported:', heavy & set(sys.modules))\n"
    )
    assert "imported: set()" in run_pytest(tmp_path, *command).output


def test_own_tests_run_beside_the_spec_without_xdist_and_html(verify):
    arguments = "test_own.py", "-pno:xdist", "-pno:html", "-Werror", "--strict-markers"
    run = verify(lamps.am(), *arguments, **lamps.project(test_own=OWN_TEST), **AUTOLOAD)
    assert (run.status, run.report.valid) == (0, True)
    assert " 7 passed in " in run.output


def test_the_configured_spec_and_a_spec_elsewhere(run_pytest, tmp_path):
    lamps.write(tmp_path / "elsewhere", lamps.am())
    (home := tmp_path / "home").mkdir()
    (home / "conftest.py").write_text("def pytest_report_header(): return 'our conftest'")
    spec = str(tmp_path / "elsewhere" / "lamps.fcdsl")
    run = run_pytest(home, "--am=../elsewhere/generated.py", "--spec", spec, "-v")
    assert "our conftest" in run.output
    assert "lamps.fcdsl::night::loads" in run.output

    (home / "pytest.ini").write_text("[pytest]\nfcl_spec = ../elsewhere/lamps.fcdsl")
    assert run_pytest(home, "--am=../elsewhere/generated.py").status == 0


@needs_neighbours
def test_cov_randomly_timeout_and_spec(run_pytest, tmp_path):
    lamps.write(tmp_path, lamps.am('"dark"'))
    (tmp_path / "test_own.py").write_text("def test_own(): pass")
    others = "--cov=.", "--timeout=100", "--spec", "-Werror"
    run = run_pytest(tmp_path, "test_own.py", *COMMAND, *others, **WITH_NEIGHBOURS)
    assert " 1 failed, 6 passed in " in run.output
    assert "Using --randomly-seed" in run.output
    assert "simulator.py" in run.output
    assert "--fcl-spec=lamps.fcdsl" in run.item("gets-lit").reproduce
    assert run.report.am.coverage.missing_lines == []


@needs_neighbours
def test_with_pytest_spec_the_usual_command_says_what_to_type(run_pytest, tmp_path):
    run = run_pytest(tmp_path, "--am=my am.py", "--spec=dragon.fcdsl", **WITH_NEIGHBOURS)
    assert run.status == 4
    assert "Type this:\n  pytest '--am=my am.py' --fcl-spec=dragon.fcdsl\n" in run.output


@needs_neighbours
def test_pytest_timeout_breaks_in_once_and_nothing_passes(verify):
    source = lamps.am(before="time.sleep(4)")
    env = {"PYTHONPATH": str(NEIGHBOURS)}
    run = verify(source, "-ppytest_timeout", "--timeout=0.5", **lamps.project(), env=env)
    assert (run.status, run.slugs("error"), len(run.slugs("skipped"))) == (3, {"loads"}, 5)
    assert "Timeout" in run.item("loads").message


def test_text_stays_text(run_pytest, tmp_path):
    markup = "<script>\x1b[2J&é"
    source = lamps.am('"dark"', f"print({markup!r})")
    lamps.write(tmp_path, source, lamps.SPEC.replace("Every lamp", "<script> lamp"))
    (tmp_path / "generated.py").rename(tmp_path / "it's $(my) é.py")
    (tmp_path / "lamps.fcdsl").rename(tmp_path / "<img src=x>.fcdsl")
    (tmp_path / "lamps.adsl").rename(tmp_path / "<img src=x>.adsl")
    command = "--am=it's $(my) é.py", "--spec=<img src=x>.fcdsl", "--fcl-report=report.json"
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = run_pytest(tmp_path, *command, "--junitxml=junit.xml", *lamps.HTML)
    assert "\x1b" not in run.output
    assert "| <script>\\x1b[2J&é" in ET.parse(tmp_path / "junit.xml").find(".//failure").text
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script> lamp" not in page
    assert "&lt;img src=x&gt;.fcdsl::" not in page

    again = run_pytest(tmp_path, *lamps.printed_arguments(run.item("gets-lit")), env=ascii_locale)
    assert (again.status, again.item("gets-lit").runs) == (1, 1)
