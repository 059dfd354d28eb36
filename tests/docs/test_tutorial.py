"""Follows the page from the installed wheel."""

import shutil

from tests.docs.blocks import ROOT, blocks

PAGE = "docs/tutorial.md"


def test_the_tutorial(installed, tmp_path):
    prompt, verify, repeat, mend, sweep, copy, tighten = blocks(PAGE, "sh")
    failure, vacuous = blocks(PAGE, "text")
    for folder in ("examples", "specs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    def run(commands, status):
        done = installed.run(commands, tmp_path)
        assert done.returncode == status, done.stdout
        return done.stdout

    assert "Every Warrior goes to the Cave." in run(prompt, 0)
    assert failure in run(verify, 1)
    assert "Violated in 1 of 1 run. Seed 124" in run(repeat, 1)
    assert "recording" in run(mend, 0)
    swept = run(sweep, 0)
    assert vacuous in swept
    assert "The search found none" in swept
    run(copy, 0)
    with (tmp_path / "strict.fcdsl").open("a", encoding="utf-8") as spec:
        spec.write(blocks(PAGE, "fcdsl")[0])
    assert "FAILED strict.fcdsl::no-warriors::no-losses" in run(tighten, 1)
