import json

import pytest

from pytest_fcl import Trace, check
from pytest_fcl.spec.load import load_spec
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/fcl.md"


@pytest.mark.parametrize("formula", blocks(PAGE, "fcl"), ids=lambda text: text.split("\n")[0])
def test_a_recipe_loads_without_a_warning(tmp_path, formula):
    head = f'architecture "{ROOT / "specs/dragon.adsl"}"\ninitial state "S"\nrandom_seed: 1\n'
    path = tmp_path / "recipe.fcdsl"
    path.write_text(f'{head}constraint "A recipe."\n{formula}', encoding="utf-8")
    spec = load_spec(path)
    assert len(spec.constraints) == 1
    assert not spec.warnings


def test_the_python_example_prints_what_the_page_shows(capsys):
    exec(blocks(PAGE, "python")[0], {})
    assert capsys.readouterr().out == blocks(PAGE, "text")[0]


def test_the_sample_trace_reads():
    trace = Trace.from_steps(map(json.loads, blocks(PAGE, "json")[0].splitlines()))
    assert check("d1 in Protecting[f1] and eventually d1.x == 6", trace).holds
