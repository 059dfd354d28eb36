import pytest

from pytest_fcl import Trace, check
from tests.domains.breakers import EXAMPLES, changed


def test_the_valid_hunter_holds_on_many_seeds_and_wins_fast(verify):
    report = verify(EXAMPLES / "dragon/valid.py", "--fcl-runs=200", "--fcl-no-am-coverage").report
    assert report.valid
    assert [means["steps_to_win"] < 14 for means in report.metrics.values()] == [True, True]


def test_the_faulty_hunter_has_one_fault_that_only_some_seeds_show(verify):
    run = verify(EXAMPLES / "dragon/faulty.py")
    assert run.slugs("failed") == {"warriors-go"}
    item = run.item("warriors-go")
    assert 0 < item.failed_runs < item.runs
    blamed = run.report.am.source.splitlines()[item.violations[0].line - 1]
    assert blamed.strip() == "elif environment.dragon.hp > NEARLY_DEAD:"


def test_the_valid_farm_am_holds_from_every_state(verify):
    report = verify(EXAMPLES / "farm/valid.py", "--fcl-runs=3", spec="farm.fcdsl").report
    assert report.valid
    assert list(report.runs.values()) == [3, 3, 3]


@pytest.mark.parametrize("deadline", [15, 8])
def test_the_last_minute_am_follows_the_spec_alone(verify, deadline):
    files = {path.name: path.read_text() for path in EXAMPLES.glob("obligations/deadline.*")}
    files["deadline.fcdsl"] = files["deadline.fcdsl"].replace("15", str(deadline))
    am = EXAMPLES / "obligations/last_minute.py"
    run = verify(am, "--fcl-save-traces=traces", spec="deadline.fcdsl", files=files)
    assert run.report.valid
    trace = Trace.read(run.folder / "traces/farmers-and-warriors-42.jsonl")
    assert trace.lengths[0] >= deadline
    assert check(f"|Attack| > 0 iff STEP == {deadline}", trace).holds


@pytest.mark.parametrize(
    ("wanted", "failed"),
    [
        ("wanted = 10", {"cost"}),
        ("wanted = 3", {"backlog-clears", "short-waits"}),
    ],
)
def test_the_autoscaling_spec_refuses_too_many_servers_and_too_few(
    run_pytest, tmp_path, wanted, failed
):
    am = tmp_path / "am.py"
    am.write_text(changed("autoscaling/valid.py", ("wanted = max(2, *self.recent_needs)", wanted)))
    run = run_pytest(
        EXAMPLES.parent,
        f"--am={am}",
        "--fcl-spec=examples/autoscaling/autoscaling.fcdsl",
        "--fcl-runs=5",
        f"--fcl-report={tmp_path / 'report.json'}",
        "-pno:cacheprovider",
    )
    run.folder = tmp_path
    assert run.slugs("failed") == failed
    assert run.item("two-run").outcome == "passed"
