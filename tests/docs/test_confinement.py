"""The confinement page shows what the product does."""

import re
import shlex

from pytest_fcl import limits
from pytest_fcl.adaptation import failures
from tests.adaptation.systems import play
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/confinement.md"
TEXT = (ROOT / PAGE).read_text(encoding="utf-8")


def test_the_example_gets_the_message_shown():
    (source,), (message,) = blocks(PAGE, "python"), blocks(PAGE, "text")
    assert play(source).faults[0].message == message.rstrip()


def test_the_debugging_command_runs_the_am_unconfined(run_pytest, tmp_path):
    (command,) = blocks(PAGE, "sh")
    source = (ROOT / "examples/dragon/valid.py").read_text(encoding="utf-8")
    (tmp_path / "generated.py").write_text(f"{source}\nopen('mark', 'w').close()\n")
    done = run_pytest(tmp_path, *shlex.split(command)[1:])
    assert (done.status, (tmp_path / "mark").exists()) == (0, True)
    assert "unconfined" in done.output.lower()


def test_every_limit_is_stated_with_its_value():
    rows = re.findall(r"\| (?:about )?([\d,]+)[ a-z]* \| `(\w+)` \|", TEXT)
    stated = {name: int(value.replace(",", "")) for value, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_every_code_of_a_failure_is_listed():
    codes = {*failures._OF_THE_FILE, *failures._OF_A_CALL}
    assert codes <= set(re.findall(r"`([a-z-]+)`", TEXT))
