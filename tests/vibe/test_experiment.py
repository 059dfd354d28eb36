import csv
import io
import sys
from pathlib import Path

import matplotlib
import pytest

from pytest_fcl.vibe.experiment.design import Plan, beside, list_trials
from pytest_fcl.vibe.experiment.evaluation import Evaluation, Outcome
from pytest_fcl.vibe.experiment.pictures import iterations_picture, violations_picture
from pytest_fcl.vibe.experiment.tables import results_csv, summary
from pytest_fcl.vibe.feedback_loop import Result
from pytest_fcl.yaml_file import read_yaml
from tests.vibe import pumps
from tests.vibe.pumps import reply
from tests.vibe.server import failure

EXAMPLES = Path(__file__).parents[2] / "examples" / "experiments"

PLAN = """
spec: pumps.fcdsl
models: [small]
prompts:
  - name: told
  - {name: untold, requirements: false}
iterations: 2
confirm_runs: 0
search: 0
evaluation_runs: 40
parallel: 1
reference: reference.py
"""


def test_an_experiment_goes_on_after_an_outage(vibe, server, project, no_child):
    (project / "plan.yaml").write_text(PLAN)
    (project / "reference.py").write_text(pumps.VALID)
    server.script = [reply(pumps.FITS_OWN_SEEDS), "No code", failure(402, "Pay"), "No code"]

    stopped = vibe("experiment", "plan.yaml")
    resumed = vibe("experiment", "plan.yaml", "--resume", "--parallel=2")

    assert (stopped.status, resumed.status) == (3, 0)
    assert stopped.output.startswith("2 loops to run, of 2: at most 4 requests")
    assert resumed.output.startswith("1 loop to run, of 2: at most 2 requests")
    assert [pumps.HIGH in messages[0] for messages in server.conversations] == [True] + [False] * 3
    assert {request["model"] for request in server.requests} == {"small"}
    told, untold = csv.DictReader(io.StringIO((resumed.log / "results.csv").read_text()))
    assert (told["valid"], told["iterations"], told["input_tokens"]) == ("1", "1", "1000")
    assert 0.7 < float(told["pass_rate"]) < 1
    assert float(told["mean_pumped"]) == 2
    assert (untold["valid"], untold["iterations"], untold["mean_pumped"]) == ("0", "2", "")
    reference = (resumed.log / "summary.md").read_text().splitlines()[-1]
    name, *_, pass_rate, pumped = (cell.strip() for cell in reference.strip("|").split("|"))
    assert (name, pass_rate) == ("reference AM", "1")
    assert 1.7 < float(pumped) < 2
    assert (resumed.log / told["folder"] / "report.html").exists()
    assert {path.name for path in resumed.log.glob("*.png")} == {"iterations.png", "violations.png"}


@pytest.mark.parametrize(("name", "requests"), [("dragon", "600"), ("farm", "1,200")])
def test_the_papers_experiments(vibe, server, name, requests):
    file = EXAMPLES / f"{name}.yaml"
    plan = read_yaml(file, Plan)
    rules = {trial.rules for trial in list_trials(plan, file, {})}

    assert len(rules) == 6
    assert {(each.runs, each.confirm_runs, each.restart) for each in rules} == {(1, 0, False)}
    assert plan.search == 0
    assert Path(beside(file, plan.reference)).is_file()
    assert f"at most {requests} requests" in vibe("experiment", str(file), "--dry-run").output
    assert server.requests == []


def test_results_do_not_bear_the_name_of_a_model_that_was_not_asked():
    file = EXAMPLES / "farm.yaml"
    trials = list_trials(read_yaml(file, Plan), file, {"llm_command": "cat"})

    assert {trial.label for trial in trials} == {"command"}
    assert len({trial.folder_name for trial in trials}) == 60


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("iterations", "iteration", "plan.yaml:7:1: Unknown key `iteration`. Did you mean"),
        ("[small]", "[small, {name: small}]", "The model `small` is given twice"),
        ("[small]", "[]", "plan.yaml:3:9: "),
        ("false", "no", "plan.yaml:6:34: "),
        ("", "", "Cannot read reference.py"),
    ],
)
def test_a_mistake_in_the_file_costs_nothing(vibe, server, project, old, new, message):
    (project / "plan.yaml").write_text(PLAN.replace(old, new))

    run = vibe("experiment", "plan.yaml")

    assert (run.status, server.requests) == (2, [])
    assert message in run.output


def outcome(model, iterations, gain):
    counts = dict.fromkeys(["restarts", "input_tokens", "output_tokens", "seconds"], 0)
    ending = "valid" if iterations < 9 else "iterations"
    return Outcome(
        model=model,
        feedback="full",
        prompt=r"$\nonsense$",
        repeat=1,
        folder="loop",
        result=Result(ending=ending, iterations=iterations, violations=[1, 0], **counts),
        evaluation=Evaluation(pass_rate=1, metrics={"gain": gain}),
    )


def test_medians_are_of_the_valid_ams():
    outcomes = [outcome("m", *each) for each in [(1, 5), (2, 7), (8, 100), (9, -50)]]

    row = summary(outcomes, None, 4).splitlines()[-1]

    assert [cell.strip() for cell in row.split("|")[4:-1]] == ["3 of 4", "2", "0", "1", "7"]


def test_names_stay_text_in_tables_and_pictures():
    outcomes = [outcome("=cmd|<b>\x1b", 1, -2)]

    (row,) = csv.DictReader(io.StringIO(results_csv(outcomes)))

    assert (row["model"], row["mean_gain"]) == ("'=cmd|<b>\\x1b", "-2.0")
    assert r"=cmd\|\<b\>" in summary(outcomes, None, 1)
    for draw in (iterations_picture, violations_picture):
        assert draw(outcomes, 3).startswith(b"\x89PNG")


def test_pictures_need_matplotlib_and_not_its_settings(vibe, server, monkeypatch):
    with matplotlib.rc_context({"text.usetex": True}):
        assert violations_picture([outcome("m", 1, 0)], 3).startswith(b"\x89PNG")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    Path("plan.yaml").write_text("spec: pumps.fcdsl\nmodels: [small]")

    run = vibe("experiment", "plan.yaml")

    assert (run.status, server.requests) == (2, [])
    assert "pip install 'pytest-fcl[experiments]'" in run.output


def test_a_label_keeps_its_model_when_an_experiment_is_resumed(vibe, server, no_child):
    Path("plan.yaml").write_text("spec: pumps.fcdsl\nmodels: [small]\niterations: 1")
    server.script = ["No code."]
    assert vibe("experiment", "plan.yaml").status == 0
    run = vibe("experiment", "plan.yaml", "--resume", "--temperature=2")
    assert run.status == 2
    assert "`small` was another model" in run.output


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("models: [a]\nprompts: [{name: p, template: gone.j2}]", "Cannot read gone.j2"),
        ("models: [a]\nfeedback: [Full]", "Did you mean `full`?"),
        ("models: [{base-url: 'http://me:hunter-22@127.0.0.1'}]", "Did you mean `base_url`?"),
    ],
)
def test_a_dry_run_finds_mistakes_and_shows_no_key(vibe, lines, words):
    Path("plan.yaml").write_text(f"spec: pumps.fcdsl\n{lines}")
    run = vibe("experiment", "plan.yaml", "--dry-run")
    assert run.status == 2
    assert words in run.output
    assert "hunter" not in run.output
