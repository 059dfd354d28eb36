import shlex

import pytest

from pytest_fcl import Obligation
from pytest_fcl.cli import main
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/monitor.md"


GREEDY = """from adaptation import Adaptation

class SmartAdaptation(Adaptation):
    def assign_rooms(self, components, environment, group_ids, step):
        for room in components:
            environment.assign_group(room, "heat")
"""


@pytest.fixture
def heating(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["init", "heating"])
    capsys.readouterr()
    monkeypatch.chdir("heating")
    (tmp_path / "heating/greedy.py").write_text(GREEDY)
    return tmp_path / "heating"


@pytest.mark.parametrize("index", [0, 1])
def test_the_python_examples_print_what_the_page_shows(index, heating, capsys):
    exec(blocks(PAGE, "python")[index], {})
    assert capsys.readouterr().out == blocks(PAGE, "text")[index]


def test_every_field_of_an_obligation_is_listed():
    page = (ROOT / PAGE).read_text(encoding="utf-8")
    assert [name for name in Obligation.__struct_fields__ if f"| `{name}` |" not in page] == []


def test_the_commands_run(run_pytest, heating):
    guarded, *commands = [shlex.split(block)[1:] for block in blocks(PAGE, "sh")]
    run = run_pytest(heating, *guarded, "--fcl-runs=2")
    assert run.status == 0
    assert "Fell back on am.py in" in run.output
    runs = [run_pytest(ROOT, *command, "-pno:cacheprovider") for command in commands]
    assert [run.status for run in runs] == [0, 1]
    assert "FAILED dragon.fcdsl::no-warriors::warriors-go" in runs[1].output
