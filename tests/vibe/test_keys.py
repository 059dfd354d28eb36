import pytest

from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.settings import Model


@pytest.mark.parametrize(
    "model",
    [
        Model(base_url="http://me:hunter-22@127.0.0.1/v1"),
        Model(base_url="http://127.0.0.1/v1?api-key=hunter-22&x=1"),
        Model(llm_command="ask --api-key hunter-22 -m small"),
        Model(llm_command="MY_TOKEN='hunter-22' ask"),
        Model(llm_command='curl -H "Authorization: Bearer hunter-22"'),
        Model(settings={"api_key": "hunter-22"}),
    ],
)
def test_a_key_in_a_models_address_is_hidden(model):
    assert Keys([model]).redact("Bad: hunter-22.") == "Bad: [hidden]."


def test_variables_that_are_named_or_shaped_like_keys_stay_behind(monkeypatch):
    dropped = {
        "ANTHROPIC_API_KEY": "hunter-22",
        "A_COPY": "with hunter-22 inside",
        "MY_LLM": "sk-abcdefghijkl",
        "THING": "hf_" + "aB3x" * 8,
        "DATABASE": "postgres://me:pw@127.0.0.1/x",
    }
    kept = {"SUMO_HOME": "/opt/" + "ab3f" * 8, "KEYBOARD": "dvorak-22", "MAX_TOKENS": "9"}
    for name, value in (dropped | kept).items():
        monkeypatch.setenv(name, value)

    environment = Keys([]).environment()

    assert not environment.keys() & dropped.keys()
    assert environment.items() >= kept.items()


def test_a_placeholder_key_does_not_damage_code(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    code = "anything = task-force_size"

    assert Keys([]).redact(code) == code


def test_a_password_is_hidden_as_it_is_sent_too():
    keys = Keys([Model(base_url="http://me:hunter-22@127.0.0.1/v1")])
    assert keys.redact("Basic bWU6aHVudGVyLTIy") == "Basic [hidden]"


def test_a_real_key_stays_hidden_even_if_the_spec_holds_it(monkeypatch):
    monkeypatch.setenv("SORT_KEY", "wait_time")
    monkeypatch.setenv("MAP_TOKEN", "a1b2c3d4e5")
    keys = Keys([])
    keys.allow_words_of('attribute wait_time  map: "a1b2c3d4e5"')
    assert keys.redact("wait_time a1b2c3d4e5") == "wait_time [hidden]"
