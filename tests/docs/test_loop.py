"""The examples of docs/loop.md. None of them may reach a model, so commands are only parsed."""

import re
import shlex

import pytest

from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.vibe.cli import parse
from pytest_fcl.vibe.experiment.design import Plan, list_trials
from pytest_fcl.vibe.prompt import DEFAULT_TEMPLATE, render_prompt
from pytest_fcl.vibe.providers import Model, Request
from pytest_fcl.vibe.providers.registry import find_provider
from pytest_fcl.yaml_file import read_yaml
from tests.docs.blocks import ROOT, blocks

PAGE = "docs/loop.md"
TEXT = (ROOT / PAGE).read_text(encoding="utf-8")


def saved(language, path):
    path.write_text(blocks(PAGE, language)[0], encoding="utf-8")
    return path


def test_the_commands_are_accepted():
    commands = [shlex.split(block) for block in blocks(PAGE, "sh")]
    options = [parse(words[1:]) for words in commands if words[0] == "pytest-vibe"]

    assert options[0] == {"iterations": 10}
    assert (ROOT / options[-1]["experiment"]).is_file()


@pytest.mark.parametrize("command", [[], ["experiment"]])
def test_every_option_is_on_the_page(command, capsys):
    with pytest.raises(SystemExit):
        parse([*command, "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))

    assert options - set(re.findall(r"--[a-z-]+", TEXT)) == {"--help"}


def test_the_template(tmp_path):
    spec = load_spec(find_spec("dragon.fcdsl"))
    prompt = render_prompt(spec, template=saved("jinja", tmp_path / "mine.jinja"))

    assert prompt.endswith("SmartAdaptation alone, in one Python code block.\n")
    names = re.findall(r"{% block (\w+)", DEFAULT_TEMPLATE.read_text(encoding="utf-8"))
    assert all(f"`{name}`" in TEXT for name in names)


def test_the_least_recording(tmp_path):
    saved("json", tmp_path / "run.json")

    assert "where these replies come from" in find_provider(Model(replay=str(tmp_path))).origin


def test_the_provider(tmp_path, monkeypatch):
    saved("python", tmp_path / "echo_provider.py")
    (tmp_path / "echo-1.dist-info").mkdir()
    (tmp_path / "echo-1.dist-info/METADATA").write_text("Name: echo\nVersion: 1")
    (tmp_path / "echo-1.dist-info/entry_points.txt").write_text("[pytest_vibe]\ne = echo_provider")
    monkeypatch.syspath_prepend(tmp_path)
    provider = find_provider(Model(name="echo", llm_command="false"))

    assert provider.ask(Request(1, [{"role": "user", "content": "Hi"}], print)).text == "Hi"


def test_the_experiment(tmp_path):
    file = saved("yaml", tmp_path / "plan.yaml")
    trials = list_trials(read_yaml(file, Plan), file, {})

    assert len(trials) == 80
    assert {trial.label for trial in trials} == {"gpt-5-mini", "qwen3, cold"}
