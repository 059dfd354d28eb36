import shlex

from pytest_fcl import Obligation
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/monitor.md"


def test_the_python_example_prints_what_the_page_shows(capsys):
    exec(blocks(PAGE, "python")[0], {})
    assert capsys.readouterr().out == blocks(PAGE, "text")[0]


def test_every_field_of_an_obligation_is_listed():
    page = (ROOT / PAGE).read_text(encoding="utf-8")
    assert [name for name in Obligation.__struct_fields__ if f"| `{name}` |" not in page] == []


def test_the_commands_run(run_pytest):
    commands = [shlex.split(block)[1:] for block in blocks(PAGE, "sh")]
    runs = [run_pytest(ROOT, *command, "-pno:cacheprovider") for command in commands]
    assert [run.status for run in runs] == [0, 1]
    assert "FAILED dragon.fcdsl::no-warriors::warriors-go" in runs[1].output
