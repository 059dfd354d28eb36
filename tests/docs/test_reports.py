"""docs/reports.md."""

import inspect
import re
import shlex
import shutil

import msgspec

from pytest_fcl.plugin import command_line
from pytest_fcl.report.model import Counterexample, Item, Report
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/reports.md"
TEXT = (ROOT / PAGE).read_text(encoding="utf-8")


def test_the_commands_run_and_give_the_failure_shown(run_pytest, tmp_path):
    shutil.copytree(ROOT / "examples" / "dragon", tmp_path / "examples" / "dragon")
    commands = [shlex.split(line) for block in blocks(PAGE, "sh") for line in block.splitlines()]
    autoload = {"plugins": (), "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}}
    runs = [run_pytest(tmp_path, *command[1:], **autoload) for command in commands]
    assert [run.status for run in runs] == [1, 0]
    assert blocks(PAGE, "text")[0] in runs[0].output


def test_every_option_and_key_is_listed():
    flags = set(re.findall(r'"(--fcl-[a-z-]+)"', inspect.getsource(command_line)))
    keys = {
        one.name for kind in (Report, Item, Counterexample) for one in msgspec.structs.fields(kind)
    }
    assert flags
    assert {name for name in flags | keys if not re.search(f"`{name}[`=]", TEXT)} == set()


def test_the_test_that_calls_verify_passes(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(blocks(PAGE, "python")[0], names)
    names["test_the_am"]()
