import sys
from types import SimpleNamespace

import pytest

from pytest_fcl.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `pytest-fcl` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments):
        status = main(arguments)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
