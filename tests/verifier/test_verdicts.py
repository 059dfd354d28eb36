"""The arithmetic of shares."""

from collections import Counter

import pytest

from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.report.messages import figure, percent
from pytest_fcl.spec.load import load_spec
from pytest_fcl.verifier.plan import Plan
from pytest_fcl.verifier.tally import Example, Findings, Tally
from pytest_fcl.verifier.verdicts import StateVerdicts, wilson
from tests.plugin import lamps


@pytest.mark.parametrize(
    ("held", "runs", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (50, 50, 0.9287, 1)],
)
def test_the_wilson_interval(held, runs, low, high):
    rate = wilson(held, runs)
    assert (rate.low, rate.high) == pytest.approx((low, high), abs=5e-5)


@pytest.mark.parametrize(
    ("runs", "failed", "stops", "outcome"),
    [
        (100, 45, {}, "passed"),  # 0.55 * 100 is a little above 55 in floating point
        (100, 46, {}, "failed"),
        (100, 45, {"exception": 1}, "skipped"),
        (100, 46, {"exception": 1}, "failed"),
        (10, 9, {"timeout": 1}, "skipped"),
    ],
)
def test_a_share_fails_only_when_no_undecided_run_could_save_it(
    tmp_path, runs, failed, stops, outcome
):
    lamps.write(tmp_path, "", lamps.STATE + 'constraint "Lit" in 55% of runs\n  |Lit| > 0')
    spec = load_spec(tmp_path / "lamps.fcdsl")
    violation = Violation(constraint="Lit", steps=(1, 1), needed="|Lit| > 0", seen=("None was.",))
    findings = Findings(failed, examples={"constraint": Example(violation, 1, 0, {}, "", None)})
    tally = Tally(runs, stops=Counter(stops), findings={"lit": findings})
    plan = Plan("Night", "night", spec.states[0], range(100))
    item = StateVerdicts(plan, tally, tally, "am.py", ("pytest",), "").item(spec.constraints[0])
    assert item.outcome == outcome
    assert (item.rate is None) == bool(stops)


def test_rounding_hides_no_miss():
    assert [percent(part) for part in (1, 0.9999, 2 / 3, 0)] == ["100%", "99.99%", "66.7%", "0%"]
    assert [figure(value) for value in (13.42001, 0.0004, None)] == ["13.42", "0.0004", "none"]
