import json
from pathlib import Path

import pytest

from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.settings import Model
from pytest_fcl.vibe.verification.inputs import InputWatch
from tests.vibe import pumps


@pytest.mark.parametrize(
    "model",
    [
        Model(base_url="http://me:hunter-22@127.0.0.1/v1"),
        Model(base_url="http://127.0.0.1/v1?api-key=hunter-22&x=1"),
        Model(base_url="http://127.0.0.1/v1?code=hunter-22"),
        Model(llm_command="ask --api-key hunter-22 -m small"),
        Model(llm_command="MY_TOKEN='hunter-22' ask"),
        Model(llm_command='curl -H "Authorization: Bearer hunter-22"'),
        Model(settings={"api_key": "hunter-22"}),
    ],
)
def test_a_key_in_a_models_address_is_hidden(model):
    assert Keys([model]).redact("Bad: hunter-22.") == "Bad: [hidden]."


def test_only_plainly_named_secrets_are_withheld_and_hidden(monkeypatch):
    dropped = {
        "ANTHROPIC_API_KEY": "hunter-22",
        "AWS_SECRET_ACCESS_KEY": "hunter-23",
        "HF_TOKEN": "hunter-24",
        "PGPASSWORD": "hunter-25",
        "AWS_BEARER_TOKEN_BEDROCK": "hunter-28-of-bedrock",
        "GEMINI_KEY": "hunter-29",
        "MY_LLM": "hunter-26",
        "A_COPY": "with hunter-22 inside",
        "DATABASE": "postgres://me:hunter-27@127.0.0.1/x",
    }
    kept = {
        "GIT_SHA": "ab3f" * 10,
        "MONKEY": "banana-split-2",
        "SORT_KEY": "threat_level2",
        "MAX_TOKENS": "100000000",
        "USE_TOKEN": "true",
        "ACCESS_TOKEN_MINUTES": "1440",
        "TOKEN_BUCKET": "bucket_size_2",
    }
    for name, value in (dropped | kept).items():
        monkeypatch.setenv(name, value)

    keys = Keys([Model(api_key_env="MY_LLM", llm_command=f"ask --commit {kept['GIT_SHA']}")])

    assert not keys.environment().keys() & dropped.keys()
    assert keys.environment().items() >= kept.items()
    assert "hunter" not in keys.redact(str(dropped))
    assert keys.redact(str(kept)) == str(kept)


def test_a_placeholder_key_does_not_damage_code(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    monkeypatch.setenv("DB_PASSWORD", "00000000")
    code = "anything = 100000000 - force_size"

    assert Keys([]).redact(code) == code


def test_a_setting_that_is_named_as_a_key_is_not_logged_however_short():
    logged = Keys([]).redact_settings({"api_key": "abc", "max_tokens": 9000})
    assert logged == {"api_key": "[hidden]", "max_tokens": 9000}


def test_a_password_is_hidden_as_it_is_sent_too():
    keys = Keys([Model(base_url="http://me:hunter-22@127.0.0.1/v1")])
    assert keys.redact("Basic bWU6aHVudGVyLTIy") == "Basic [hidden]"


@pytest.mark.parametrize("secret", ["nörth\\pump-7", 4111222233334444])
def test_an_id_or_a_parameter_may_equal_a_secret(vibe, server, no_child, monkeypatch, secret):
    monkeypatch.setenv("DB_PASSWORD", str(secret))
    simulator = pumps.SIMULATOR.replace("(random)", "(random, site)").replace('"p1"', "site")
    Path("simulator.py").write_text(simulator)
    site = json.dumps(secret, ensure_ascii=False)
    Path("pumps.fcdsl").write_text(pumps.FCDSL.replace("runs: 2", f"runs: 2\n  site: {site}"))
    server.script = [pumps.reply(pumps.ALWAYS_RUNS), pumps.reply(pumps.VALID)]

    assert vibe("--iterations=1", "--no-confirm", "--no-search").status == 1
    run = vibe("--resume", "--iterations=2")

    assert run.status == 0
    assert len(json.loads((run.log / "inputs.json").read_text())["kept_runs"]) >= 4
    logged = "".join(path.read_text() for path in run.log.rglob("*.*"))
    assert str(secret)[-6:] not in logged


@pytest.mark.parametrize(
    ("login", "is_secret"),
    [("green-homes", False), ("green-homes-of-the-north", False), ("ghp_" + "a1" * 18, True)],
)
def test_a_login_in_a_variable_is_a_secret_only_if_it_is_like_a_token(
    monkeypatch, login, is_secret
):
    monkeypatch.setenv("REPOSITORY", f"https://{login}@127.0.0.1/x")
    assert Keys([]).found_in(f"Made by {login}.") == is_secret


def test_a_run_that_holds_a_secret_is_kept_but_not_logged(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter-22")
    watch = InputWatch([], [], Keys([]))
    watch.keep_in(project)

    watch.keep_runs(["plain", "with hunter-22"])

    assert watch.kept_runs == ["plain", "with hunter-22"]
    assert json.loads(Path("inputs.json").read_text())["kept_runs"] == ["plain"]


@pytest.mark.parametrize(("file", "word"), [("pumps.md", "water"), ("pumps.fcdsl", "Day")])
def test_a_secret_in_the_prompt_or_in_a_states_name_is_refused(vibe, monkeypatch, file, word):
    monkeypatch.setenv("DB_PASSWORD", "hunter-22")
    Path(file).write_text(pumps.FILES[file].replace(word, "hunter-22"))

    run = vibe()

    assert run.status == 2
    assert "holds a key, and would go to the model" in run.output
    assert "It is in the variable DB_PASSWORD." in run.output
    assert "hunter" not in run.output
    assert not Path("vibe-runs").exists()
