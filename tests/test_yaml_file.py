from typing import Annotated, Any

import pytest
from msgspec import Meta, Struct

from pytest_fcl import SpecError, read_yaml


class Model(Struct):
    name: str
    rate: Annotated[float, Meta(gt=0)] = 1


class Plan(Struct):
    repeats: int = 1
    confirm: bool = True
    models: list[Model] | None = None
    by_name: dict[str, Model] = {}
    extra: dict[str, Any] = {}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "plan.yaml").write_bytes(text.encode())
        return read_yaml(tmp_path / "plan.yaml", Plan)

    return read


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "  \r\n\r\n")])
def test_values_mean_what_they_say(read, saved):
    text = "confirm: False\nmodels:\n- {name: no, rate: 1e-3}\n- name: '7'\nextra: {é: [1, ~, on]}"
    assert read(saved(text)) == Plan(
        confirm=False, models=[Model("no", 0.001), Model("7")], extra={"é": [1, None, "on"]}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeats: 1\nrepeats: 2", ":2:1: The key `repeats` is given twice."),
        ("extra: {a: {b: 1, b: 2}}", ":1:19: The key `b` is given twice."),
        ("repeets: 1", ":1:1: Unknown key `repeets`. Did you mean `repeats`?"),
        ("models:\n- name: a\n  rat: 2", ":3:3: Unknown key `rat`. Did you mean `rate`?"),
        ("by_name:\n  a: {name: a, rate: 0}", ":2:22: Expected `float` > 0.0."),
        ("models:\n- rate: 2", ":2:3: Object missing required field `name`."),
        ("repeats: '3'", ":1:10: Expected `int`, got `str`."),
        ("repeats: 010", ":1:10: Expected `int`, got `str`."),
        ("repeats: 1.5", ":1:10: Expected `int`, got `float`."),
        ("confirm: no", ":1:10: Expected `bool`, got `str`."),
        ("repeats:", ":1:9: Expected `int`, got `null`."),
        ("- 1", ":1:1: Expected `object`, got `array`."),
        ("[a]: 1", ":1:1: A key must be a name."),
        ("# nothing", ":1:1: The file is empty."),
        ("extra:\n\ta: 1", ":2:1: This is not valid YAML"),
        ("repeats: 1\n---\nrepeats: 2", ":2:1: This is not valid YAML"),
        ("repeats:\xa01", ":1:9: YAML needs a plain space here, not a no-break one."),
        ("repeats: \x00", ":1:10: YAML does not allow this character."),
        ("extra: {a: &x [1], b: *x}", ":1:23: Aliases and tags are not read."),
        ("repeats: !!str 1", ":1:10: Aliases and tags are not read."),
        pytest.param("[" * 5000, ":1:33: This is nested deeper than the limit", id="deep"),
    ],
)
def test_a_mistake_is_refused_at_its_place(read, text, message):
    with pytest.raises(SpecError) as refusal:
        read(text)
    assert f"plan.yaml{message}" in str(refusal.value)
