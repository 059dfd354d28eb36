from pathlib import Path

import pytest

from pytest_fcl.errors import FclError
from pytest_fcl.logic.monitor.obligations import Obligation
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.vibe.prompt import render_prompt
from tests.spec import samples
from tests.vibe import pumps


def test_the_dragon_prompt_has_every_part():
    spec = load_spec(find_spec("dragon.fcdsl"))
    prompt, bare = render_prompt(spec), render_prompt(spec, requirements=False)

    assert prompt.startswith(spec.architecture.description.strip())
    for part in (
        "from dragon import DragonHuntAdaptation",
        "def assign_in_cave(self, components, environment, group_ids, step)",
        '- `"spawn warrior"`: ',
        "`environment.dragon`",
        "- `wheat`",
        spec.architecture.strategy,
    ):
        assert part in bare
    assert all(each.sentence in prompt and each.sentence not in bare for each in spec.constraints)
    assert "location" not in bare
    assert "obligations" not in prompt


def test_instances_lists_and_nested_attributes():
    prompt = render_prompt(load_spec(find_spec("farm.fcdsl")))

    assert '`"protecting <id>"`, one group for each Field, with that Field\'s `id`' in prompt
    assert "`environment.fields` (The fields) is a list" in prompt
    assert "- `location.x` (a number)" in prompt
    assert "centre.x" not in prompt


def test_several_types_conditions_shares_targets_and_obligations(project):
    adsl = pumps.ADSL.replace('Pump[] "All pumps"', 'Pump[], Fan[] "Machines" if pressure > 0')
    fan = "component Fan attribute pressure type number\nensemble Run"
    Path("pumps.adsl").write_text(adsl.replace("ensemble Run", fan) + "with obligations")
    fcdsl = pumps.FCDSL.replace("as high", "in 95% of runs")
    Path("pumps.fcdsl").write_text(fcdsl + 'target "Pump a lot." mean pumped >= 1.5')

    prompt = render_prompt(load_spec(Path("pumps.fcdsl")), timeout=2)

    assert "Machines (those for which `pressure > 0`)" in prompt
    assert 'type(component).__name__ == "Fan"' in prompt
    assert f"{pumps.HIGH} (It must hold in at least 95% of runs.)" in prompt
    assert "the mean of the metric `pumped` must be >= 1.5" in prompt
    assert all(f"- `{name}`: " in prompt for name in Obligation.__struct_fields__)
    assert "within 2 s" in prompt


def test_advice_and_the_goal_stand_apart_from_the_requirements(project):
    fcdsl = pumps.FCDSL.replace(f'constraint "{pumps.LOW}"', f'advice "{pumps.LOW}"')
    Path("pumps.fcdsl").write_text(f"{fcdsl}maximize pumped")
    spec = load_spec(Path("pumps.fcdsl"))

    required, _, rest = render_prompt(spec).partition("## Advice")

    assert (pumps.HIGH in required, pumps.LOW in required, pumps.LOW in rest) == (True, False, True)
    assert "higher mean of the metric `pumped`" in rest
    assert pumps.LOW not in render_prompt(spec, requirements=False)


def test_the_metrics_that_count_are_described(project):
    Path("pumps.adsl").write_text(f'{pumps.ADSL}metric pumped "Litres moved"\nmetric wear "Hours"')
    Path("pumps.fcdsl").write_text(f"{pumps.FCDSL}maximize pumped")

    prompt = render_prompt(load_spec(Path("pumps.fcdsl")))

    assert "- `pumped`: Litres moved" in prompt
    assert "wear" not in prompt


def render(template):
    Path("mine.jinja").write_bytes(template.encode())
    return render_prompt(load_spec(Path("pumps.fcdsl")), template=Path("mine.jinja"))


def test_a_template_replaces_the_whole_or_one_block(project):
    assert render("\ufeffÉcris:\r\n{{ requirements[0] }}") == f"Écris:\n{pumps.HIGH}\n"
    prompt = render('{% extends "default" %}{% block answer %}  \nBe brief.{% endblock %}')
    assert prompt.startswith("Pumps move water.")
    assert prompt.endswith("clock.\nBe brief.\n")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n{{ requirement }}", "mine.jinja:2: 'requirement' is undefined"),
        ("a\n\n{% for %}", "mine.jinja:3: "),
        ("{{ 1 / 0 }}", "mine.jinja:1: division by zero"),
        ('{% extends "Default" %}', "mine.jinja:1: There is no template `Default`"),
        ('{% extends "default" %}\n{% block anwser %}{% endblock %}', ":2: .* mean `answer`"),
        ("{# nothing #}", "empty prompt"),
    ],
)
def test_a_mistake_in_a_template_has_its_line(project, template, message):
    with pytest.raises(FclError, match=message):
        render(template)


def test_parameters_vectors_and_modules(tmp_path):
    helpers = (
        'LIMIT = 3\ndef clip(x: float):\n    "Keeps it small."\n    return 42\ndef _own(): ...'
    )
    (tmp_path / "helpers.py").write_text(helpers)
    adsl = samples.ROBOTS + "may import helpers"
    prompt = render_prompt(samples.load(tmp_path, samples.with_formula("true"), adsl))

    for part in (
        'assign_group(component, "drive", speed=..., gear=...)',
        '- `"drive"`\n  - parameter `speed` (a number from 0 to 2.5)\n  - parameter `gear` (one of',
        "- `position` (a tuple of numbers)\n- `eta` (a number, or None)\n",
        'LIMIT = 3\n\ndef clip(x: float):\n    """Keeps it small."""\n```',
        "NumPy, `helpers` and the base class",
    ):
        assert part in prompt
