"""Follows the page from the installed wheel, as a new user would."""

import re
import shlex
import shutil
import sys
from textwrap import indent

import pytest

from pytest_fcl import verify
from pytest_fcl.cli import main
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/own-domain.md"
START, LINT, FAIL, MEND, ENVIRONMENTS, FLEET = blocks(PAGE, "sh")
AM, HOOK, MESA, WRAPPER = blocks(PAGE, "python")
(FAILURE,) = blocks(PAGE, "text")


@pytest.fixture(scope="module")
def started(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    return installed.run(START, folder), folder / "heating"


@pytest.fixture
def project(started, tmp_path):
    return shutil.copytree(started[1], tmp_path / "heating")


@pytest.fixture
def succeed(installed, project):
    def run(commands):
        done = installed.run(commands, project)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def test_the_new_project_passes_and_not_vacuously(started, succeed):
    done, _ = started
    assert done.returncode == 0, done.stdout
    assert "7 of 7 items passed" in done.stdout
    assert "3 of 3 constraints put to the test" in done.stdout
    printed = succeed(LINT)
    assert "no mistakes, no warnings" in printed
    assert "One boiler heats the rooms" in printed


def test_the_am_shown_is_the_new_projects(project):
    assert (project / "am.py").read_text().endswith(AM)


def test_a_broken_am_fails_and_is_mended(installed, project, succeed):
    valid = (project / "am.py").read_text()
    page = (ROOT / PAGE).read_text(encoding="utf-8")
    old, new = re.search(r"In `am.py`, change `(.*?)` to `(.*?)`", page).groups()
    (project / "am.py").write_text(valid.replace(old, new))
    failed = installed.run(FAIL, project)
    assert failed.returncode == 1
    assert FAILURE in failed.stdout
    assert "fcl-timeline" in (project / "report.html").read_text(encoding="utf-8")

    heard, reply = project / "heard.txt", f"```python\n{valid}```"
    model = f"import sys\nopen({str(heard)!r}, 'w').write(sys.stdin.read())\nprint({reply!r})"
    installed.add_program("my-model", model)
    succeed(MEND)
    assert "`boiler.capacity` was 2" in heard.read_text()
    assert (project / "generated.py").read_text().strip() == valid.strip()

    succeed("pytest-fcl base")
    succeed("python -c 'import generated; generated.SmartAdaptation()'")


def test_the_hook_supplies_a_simulator(project, succeed):
    adsl = project / "heating.adsl"
    adsl.write_text(adsl.read_text().replace('simulator "simulator.py"', 'simulator "house"'))
    (project / "conftest.py").write_text(HOOK)
    assert "7 of 7 items passed" in succeed("pytest --am=am.py --fcl-runs=1")


@pytest.mark.parametrize("line", ENVIRONMENTS.splitlines())
def test_the_project_for_an_environment_passes(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    _, command, name, *options = shlex.split(line)
    assert main([command, name, *options]) == 0
    report = verify(f"{name}/am.py", f"{name}/{name}.fcdsl", runs=2)
    assert report.valid, report
    assert report.metrics["Episode"]["reward"] < 0


def test_a_mesa_model_is_a_simulator(project):
    (project / "simulator.py").write_text(MESA)
    report = verify(project / "am.py", project / "heating.fcdsl", runs=3)
    assert report.valid, report


def test_the_wrapper_is_quoted_from_the_example_which_passes(run_pytest):
    assert indent(WRAPPER, "    ") in (ROOT / "examples/fleet/simulator.py").read_text()
    done = run_pytest(ROOT, *FLEET.split()[1:], "-pno:cacheprovider")
    assert done.status == 0, done.output
    assert "14 of 14 items passed" in done.output
    assert "8 of 8 constraints put to the test" in done.output
