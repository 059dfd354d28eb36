import json

import pytest

from pytest_fcl import verify
from pytest_fcl.cli import main
from tests.verifier import rides


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(rides.write(tmp_path))


def compared(tmp_path, *arguments):
    assert main(["compare", *arguments, "--report=table.json"]) == 0
    return json.loads((tmp_path / "table.json").read_text())


def test_ams_are_set_side_by_side_on_the_same_seeds(tmp_path, capsys):
    (tmp_path / "broken.py").write_text("def (")
    table = compared(tmp_path, "lazy.py", "good.py", "broken.py")
    lazy, good, broken = table["ams"]
    assert [one["valid"] for one in table["ams"]] == [True, True, False]
    assert (good["name"], good["metrics"]) == ("good.py", verify("good.py", "rides.fcdsl").metrics)
    gains = [
        good["metrics"][day]["served"] - lazy["metrics"][day]["served"] for day in table["runs"]
    ]
    gain = good["differences"]["served"]
    assert gain["mean"] == pytest.approx(sum(gains) / 2)
    assert 0 < gain["low"] < gain["mean"] < gain["high"]
    assert (broken["constraints"]["loads"]["outcome"], broken["differences"]) == ("failed", {})
    output = capsys.readouterr().out
    assert ") better" in output
    assert "Valid: 2 of 3 AMs. Of those, good.py has the best `served`." in output


def test_files_of_one_name_go_by_their_paths_and_one_run_does_without_chance(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "lazy.py").rename(tmp_path / "old/good.py")
    for name, old, new in (
        ("simulator.py", "random.randint(1, 2)", "1"),
        ("rides.fcdsl", "runs: 12", ""),
    ):
        (tmp_path / name).write_text(rides.FILES[name].replace(old, new))
    _, other = compared(tmp_path, "good.py", "old/good.py")["ams"]
    assert other["name"] == "old/good.py"
    assert [other["differences"]["served"][key] for key in ("low", "mean", "high")] == [-4] * 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["good.py"], "at least two"),
        (["good.py", "god.py"], "Cannot read god.py"),
        (["good.py", "lazy.py", "--report", "slow.py"], "would replace slow.py"),
        (["good.py", "lazy.py", "--runs=0"], "--runs must be"),
    ],
)
def test_bad_usage_is_named(capsys, arguments, cause):
    assert main(["compare", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_a_run_before_an_error_does_not_stand_for_a_sample(tmp_path):
    (tmp_path / "rides.fcdsl").write_text(rides.FILES["rides.fcdsl"].replace("runs: 12", ""))
    fails_on_seed_1 = "    assert random.random() > 0.5\n    free_at, served ="
    simulator = rides.FILES["simulator.py"].replace("    free_at, served =", fails_on_seed_1)
    (tmp_path / "simulator.py").write_text(simulator)
    assert main(["compare", "good.py", "lazy.py", "--report=table.json"]) == 2
    _, lazy = json.loads((tmp_path / "table.json").read_text())["ams"]
    assert lazy["spreads"]["Day"]["served"]["runs"] == 1
    assert lazy["differences"]["served"]["low"] is None
