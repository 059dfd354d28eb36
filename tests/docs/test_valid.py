"""docs/valid.md."""

import shlex

from tests.docs.blocks import ROOT, blocks

PAGE = "docs/valid.md"


def test_the_verdict_is_real(run_pytest):
    _, *arguments = shlex.split(blocks(PAGE, "sh")[0])
    run = run_pytest(ROOT, *arguments, "-pno:cacheprovider")
    assert run.status == 0
    assert blocks(PAGE, "text")[0] in run.output
