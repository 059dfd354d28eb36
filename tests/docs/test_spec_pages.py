"""The pages on ADSL and FCDSL, which share one example."""

import re
import shlex
import sys

import pytest

from pytest_fcl.cli import main
from pytest_fcl.spec.naming import slug_of
from tests.docs.blocks import ROOT, blocks
from tests.spec.samples import changed, write

(ADSL,) = blocks("docs/adsl.md", "adsl")
(FCDSL,) = blocks("docs/fcdsl.md", "fcdsl")


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    write(tmp_path, FCDSL, ADSL)
    (tmp_path / "simulator.py").write_text("def simulate(rng, van_count, weather): yield {}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.parametrize("page", ["docs/adsl.md", "docs/fcdsl.md"])
def test_the_commands_succeed(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert (program, main(arguments)) == ("pytest-fcl", 0)


def test_the_output_is_real(tmp_path, capsys):
    findings, explanation = blocks("docs/fcdsl.md", "text")
    main(["lint", "--explain"])
    assert explanation in capsys.readouterr().out
    write(tmp_path, changed(changed(FCDSL, '"broken"', '"broke"'), "Serving[z]", "Serving"), ADSL)
    main(["lint"])
    assert capsys.readouterr().out == findings


def test_the_slugs_are_real():
    page = (ROOT / "docs/fcdsl.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([^`|]+\.) \| `(\S+)` \|$", page, re.MULTILINE)
    assert len(rows) == 2
    assert [(text, slug_of(text, "constraint")) for text, _ in rows] == rows
