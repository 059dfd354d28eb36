import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.spec.samples import ADSL, FCDSL, changed, write

SCRIPT = Path(sys.executable).with_name("pytest-fcl")


def test_help_imports_no_library():
    command = [sys.executable, "-Ximporttime", SCRIPT, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"lark", "numpy", "msgspec", "pytest", "jinja2"}


def test_a_faulty_spec_and_a_missing_one_differ(command, tmp_path):
    write(tmp_path, changed(FCDSL, "runs: 20", "runs: 0"))
    faulty, missing = command("prompt"), command("prompt", "depo")
    assert (faulty.status, faulty.out, missing.status) == (1, "", 2)
    assert faulty.err.startswith("depot.fcdsl:5:9: ")
    assert missing.err == "Cannot find `depo`. Did you mean `depot`?\n"


@pytest.mark.parametrize("arguments", [(), ("lnt",), ("lint", "a", "--spec=b")])
def test_bad_usage(command, arguments):
    with pytest.raises(SystemExit, match="2"):
        command(*arguments)


def test_an_ascii_locale_changes_nothing(command, tmp_path):
    write(tmp_path, changed(FCDSL, "Some van", "貨車"), changed(ADSL, "depot.md", "dépôt.md"))
    (tmp_path / "depot.md").rename(tmp_path / "dépôt.md")
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([SCRIPT, "prompt"], env=env, capture_output=True, check=True)
    assert done.stdout.decode() == command("prompt").out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_sentence():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([SCRIPT, "lint", "dragon.adsl"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"Output: No space left on device.\n")
