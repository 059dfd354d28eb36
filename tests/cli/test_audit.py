import json
from contextlib import closing

import msgspec
import pytest

from pytest_fcl import verify
from pytest_fcl.cli import main
from pytest_fcl.report.audit import Audit
from pytest_fcl.report.comparison import Comparison
from pytest_fcl.report.output_files import OutputFiles
from pytest_fcl.verifier.audit.spoilers import spoilers_of
from pytest_fcl.verifier.audit.trial import Trial, run_trial
from pytest_fcl.verifier.job import make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.sweep import Sweep
from tests.verifier import rides

LATE = "Requests that are meant for `Match` go to `Decline`, in the last quarter of a run."


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(rides.write(tmp_path))
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_hole_is_found_and_its_remedy_closes_it(project, capsys):
    assert verify("lazy.py", "rides.fcdsl").valid
    assert main(["audit", "--am=good.py", "--report=audit.json", "--strict"]) == 3
    assert LATE in capsys.readouterr().out
    audit = json.loads((project / "audit.json").read_text())
    survivors = {one["description"]: one for one in audit["survivors"]}
    late = survivors[LATE]
    assert (late["ensemble"], late["harmful"]) == ("Match", True)
    assert late["effect"].startswith("`served` falls by 24%")

    changes = [one["differences"]["served"]["mean"] for one in survivors.values()]
    assert changes == sorted(changes)
    faster = [one for text, one in survivors.items() if "`speed` doubled" in text]
    assert faster
    assert not any(one["harmful"] for one in faster)
    assert (audit["idle_constraints"], audit["idle_states"]) == (["cars"], ["Another day"])

    spec = project / "rides.fcdsl"
    remedies = {one["remedy"] for one in survivors.values()}
    spec.write_text("\n".join([spec.read_text(), *remedies]))
    assert verify("good.py", spec, seed=1000, runs=50).valid
    assert not verify("lazy.py", spec).valid
    assert main(["audit", "--am=good.py", "--strict"]) == 0


@pytest.mark.parametrize(("offset", "is_caught"), [(-0.01, False), (0.01, True)])
def test_near_a_bound_a_spoiled_am_gets_only_the_good_ones_runs(project, offset, is_caught):
    edit(project / "rides.fcdsl", 'initial state "Another day"\n  random_seed: 100\n  runs: 12', "")
    lazy_mean = verify("lazy.py", "rides.fcdsl").metrics["Day"]["served"]
    target = f'target "Many." as many mean served >= {lazy_mean + offset}'
    edit(project / "rides.fcdsl", "maximize served", target)
    job = make_job(project / "good.py", project / "rides.fcdsl", RunOptions())
    spoilers = spoilers_of(job.spec.architecture, {"Match": 1})
    late = next(one for one in spoilers if one.description == LATE)
    with closing(Sweep(job)) as sweep:
        trial = run_trial(sweep, Trial(job, late, {"day": 12}, {"day": 16}))
    assert (trial.runs, trial.undecided, bool(trial.caught)) == (12, {"many"}, is_caught)


def test_a_run_that_loses_the_goals_metric_is_harm(project):
    edit(project / "simulator.py", '"served": served', '"served": 1 if served > 17 else None')
    edit(project / "rides.fcdsl", 'initial state "Another day"\n  random_seed: 100\n  runs: 12', "")
    edit(project / "rides.fcdsl", "0.5 * MAX", "0.75 * MAX")
    assert main(["audit", "--am=good.py", "--report=audit.json", "--strict"]) == 3
    worst = json.loads((project / "audit.json").read_text())["survivors"][0]
    assert worst["effect"].startswith("`served` has no value in")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("|Cars| > 0", "|Cars| > 5", "An audit needs a valid AM. good.py is not valid"),
        ("maximize served", "", "--strict needs a goal"),
    ],
)
def test_an_audit_that_cannot_be_made_leaves_no_old_result(project, capsys, old, new, cause):
    edit(project / "rides.fcdsl", old, new)
    (project / "audit.json").write_text('{"survivors": [], "verdict": "All is well."}')
    assert main(["audit", "--am=good.py", "--report=audit.json", "--strict"]) == 2
    assert cause in capsys.readouterr().err
    audit = json.loads((project / "audit.json").read_text())
    assert audit["verdict"].startswith("No verdict")
    assert cause in audit["errors"][0]["message"]


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (Audit, ["audit", "--am=good.py", "--rnus=3"]),
        (Audit, ["audit"]),
        (Audit, ["audit", "--am"]),
        (Audit, ["adit", "--am=good.py"]),
        (Comparison, ["compare"]),
    ],
)
def test_a_refused_command_leaves_no_old_result(project, kind, arguments):
    files = OutputFiles("audit", project / "old.json", project / "old.html")
    files.write_json(kind(verdict="All is well."))
    files.write_page(kind(verdict="All is well."))
    with pytest.raises(SystemExit, match="2"):
        main([*arguments, "--report", "old.json", "--html=old.html"])
    assert msgspec.json.decode(files.json.read_bytes(), type=kind).verdict.startswith("No verdict")
    assert "All is well" not in files.page.read_text()


def test_help_keeps_a_result_and_a_refusal_keeps_other_files(project):
    files = OutputFiles("audit", project / "old.json")
    files.write_json(Audit(verdict="All is well."))
    (project / "notes.json").write_text("{}")
    for arguments in (["--report=old.json", "--help"], ["--report=notes.json"]):
        with pytest.raises(SystemExit):
            main(["audit", *arguments])
    assert "All is well" in files.json.read_text()
    assert (project / "notes.json").read_text() == "{}"
