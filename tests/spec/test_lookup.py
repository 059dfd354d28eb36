import pytest

from pytest_fcl.errors import FclError
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import choose_spec, find_spec, shown
from tests.spec.samples import write


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "specs").mkdir()
    monkeypatch.chdir(tmp_path)


def test_a_path_comes_before_specs_and_specs_before_the_bundled(tmp_path):
    assert shown(find_spec("dragon")) == "dragon.fcdsl"
    assert not find_spec("dragon.fcdsl").is_relative_to(tmp_path)
    for name in ("specs/dragon.fcdsl", "dragon.fcdsl"):
        (tmp_path / name).touch()
        assert find_spec("dragon.fcdsl") == tmp_path / name
        assert shown(tmp_path / name) == name


def test_a_bundled_spec_keeps_its_own_architecture(tmp_path):
    (tmp_path / "specs/dragon.adsl").write_text("not an architecture")
    assert "Villagers" in load_spec(find_spec("dragon")).schema.components


def test_an_architecture_is_found_in_specs(tmp_path):
    spec = write(tmp_path / "specs").rename(tmp_path / "other.fcdsl")
    assert load_spec(spec).architecture.path == tmp_path / "specs/depot.adsl"


@pytest.mark.parametrize(
    "name", ["", "specs", "a\0b", "x" * 5000, "elsewhere/dragon.fcdsl"], ids=len
)
def test_what_is_not_a_file_is_not_found(name):
    with pytest.raises(FclError, match="Cannot find"):
        find_spec(name)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(FclError, match=r"Did you mean `dragon`\?"):
        find_spec("dargon.fcdsl")


def test_the_only_spec_is_chosen_and_else_the_choices_are_listed(tmp_path):
    with pytest.raises(FclError, match=r"no spec in.*dragon\.fcdsl, farm\.fcdsl"):
        choose_spec(None)
    only = write(tmp_path / "specs")
    assert choose_spec(None) == only
    (tmp_path / "a.fcdsl").touch()
    with pytest.raises(FclError, match=r"several.*a\.fcdsl, specs/depot\.fcdsl"):
        choose_spec(None)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pytest.ini", "[pytest]\naddopts = -k 100%\nfcl_spec = depot.fcdsl"),
        ("pytest.toml", '[pytest]\nfcl_spec = "depot"'),
        ("pyproject.toml", '[tool.pytest.ini_options]\nfcl_spec = "depot.fcdsl"'),
        ("pyproject.toml", '[tool.pytest]\nfcl_spec = "depot.fcdsl"'),
        ("tox.ini", "[pytest]\nfcl_spec = depot.fcdsl"),
        ("setup.cfg", "[tool:pytest]\nfcl_spec = depot.fcdsl"),
    ],
)
def test_the_pytest_configuration_names_the_default(tmp_path, monkeypatch, file, text):
    spec = write(tmp_path)
    (tmp_path / file).write_text(text)
    (tmp_path / "specs/pyproject.toml").write_text("[project]")
    (tmp_path / "specs/other.fcdsl").touch()
    monkeypatch.chdir(tmp_path / "specs")
    assert choose_spec(None) == spec
    assert choose_spec("other").name == "other.fcdsl"


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("pytest.ini", "[pytest]\nfcl_spec = gone", "`fcl_spec` in pytest.ini: Cannot find `gone`"),
        ("pytest.ini", "fcl_spec = x", "Cannot read"),
        ("pyproject.toml", "[tool", "Cannot read"),
    ],
)
def test_a_faulty_configuration_is_named(tmp_path, file, text, message):
    (tmp_path / file).write_text(text)
    with pytest.raises(FclError, match=message):
        choose_spec(None)
