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


def service(seconds, **values):
    """A step with one request, which is answered unless the values say otherwise."""
    request = {"id": "r1", "answered": values.pop("answered", True)}
    quiet = {"error": False, "restart": False, "alarm": False}
    return {"time": seconds, "components": {"Requests": [request]}, "values": quiet | values}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("formula", blocks(PAGE, "fcl timed"), ids=lambda text: text.split("\n")[0])
def test_a_timed_recipe_tells_a_good_run_from_a_bad_one(formula):
    good = [service(0, answered=False, restart=True), service(30), service(301, restart=True)]
    bad = [service(0, answered=False, restart=True), service(300, restart=True, error=True)]
    assert check(formula, Trace.from_steps(good)).holds
    assert not check(formula, Trace.from_steps(bad)).holds


def test_the_python_example_prints_what_the_page_shows(capsys):
    exec(blocks(PAGE, "python")[0], {})
    assert capsys.readouterr().out == blocks(PAGE, "text")[0]
