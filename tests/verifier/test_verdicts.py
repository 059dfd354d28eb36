"""What is enough for a pass."""

from random import Random

import pytest

from pytest_fcl import limits
from pytest_fcl.figures import figure, percent
from pytest_fcl.verifier import evidence
from pytest_fcl.verifier.tally import Measure
from tests.plugin import lamps

MOSTLY = lamps.am('"lit" if environment.room.luck < 0.8 else "dark"')
NIGHT = 'initial state "Night"\n  steps: 1\n'
LOOKS = range(20, 601, 20)


def share(percentage, runs=""):
    return f'{NIGHT}{runs}constraint "Lit." as lit in {percentage}% of runs\n  |Lit| == 2\n'


def measure_of(values):
    measure = Measure()
    for seed, value in enumerate(values):
        measure.add(value, seed)
    return measure


def share_passes(rate, bound, seed, looks=LOOKS):
    random = Random(seed)
    outcomes = [random.random() < rate for _ in range(looks[-1])]
    return any(evidence.share_is_above(sum(outcomes[:n]), n, bound) for n in looks)


def test_looking_often_does_not_let_a_share_just_under_its_bound_pass():
    assert sum(share_passes(0.899, 0.9, seed) for seed in range(400)) <= 20
    assert sum(share_passes(0.97, 0.9, seed, (100, 150, 225)) for seed in range(100)) >= 90


def test_a_rare_count_that_has_not_shown_yet_does_not_pass_a_mean():
    assert not evidence.mean_is_beyond(measure_of([0] * 100), 0.01, above=False)
    assert evidence.mean_is_beyond(measure_of([0] * 1000), 0.01, above=False)
    assert not evidence.mean_is_beyond(measure_of([50.5, 51]), 1000, above=False)


def test_the_interval_ends_where_the_test_changes_its_mind():
    rate = evidence.share_interval(81, 263)
    assert evidence.share_is_above(81, 263, rate.low - 1e-6)
    assert not evidence.share_is_above(81, 263, rate.low + 1e-6)
    assert evidence.share_is_below(81, 263, rate.high + 1e-6)
    assert 0.2 < rate.low < rate.observed < rate.high < 0.42


def test_a_score_that_has_not_failed_yet_needs_as_many_runs_as_a_share():
    assert not evidence.mean_is_beyond(measure_of([100] * 100), 99, above=True)
    assert evidence.mean_is_beyond(measure_of([100] * 600), 99, above=True)


def test_means_are_exact_and_extremes_name_their_first_seed():
    assert measure_of([1e16, 1.0, -1e16, 1.0]).statistic("mean") == 0.5
    assert measure_of([1e300, -1e300]).deviation == pytest.approx(2**0.5 * 1e300)
    assert (measure_of([2, 5, 5, 1, 1]).least, measure_of([2, 5, 5, 1, 1]).most) == ((1, 3), (5, 1))


def test_a_sample_grows_until_its_share_is_shown(verify_lamps):
    report = verify_lamps(MOSTLY, share(60, "  runs: 1\n"))
    assert report.valid
    assert 1 < report.items[4].runs < 300
    assert report.items[4].rate.low >= 0.6


def test_a_share_that_is_too_close_is_undecided_at_the_cap(verify_lamps, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_RUNS", 160)
    report = verify_lamps(MOSTLY, share(78))
    item = report.items[4]
    assert (report.valid, item.outcome, item.runs) == (False, "skipped", 160)
    assert f"so it held in {percent(item.rate.observed)}" in str(report)
    assert "78% is needed. Undecided: that is too close to tell" in str(report)


def test_a_stopped_run_lets_no_share_pass(verify_lamps):
    crashing = lamps.am(before="assert environment.room.luck < 0.95")
    assert verify_lamps(crashing, share(50)).items[4].outcome == "skipped"


def test_a_pass_says_what_risk_is_left(verify_lamps):
    report = verify_lamps(lamps.am(), NIGHT + lamps.GETS_LIT)
    assert "No violation in 100 runs, so fewer than 1 in 33 fail" in report.verdict
    assert 100 < 1 / evidence.highest_failure_rate(300) < 101


def test_an_am_that_tests_no_constraint_is_not_valid(verify_lamps):
    spec = lamps.STATE + 'constraint "Spares are weak."\n  forall l in Spare: l.watts < 5\n'
    report = verify_lamps(lamps.am(), spec)
    assert (bool(report), report.failures) == (False, [])
    assert "it put no constraint to the test" in report.verdict
    assert report.items[4].coverage.vacuous in str(report)


def test_advice_is_reported_and_decides_nothing(verify_lamps):
    report = verify_lamps(lamps.am(), lamps.SPEC + 'advice "Save power."\n  |Lit| < 2\n')
    advice = report.items[-1]
    assert (report.valid, report.passed_runs["Night"]) == (True, 6)
    assert (advice.kind, advice.outcome, advice.failed_runs) == ("advice", "failed", 6)


def test_rounding_hides_no_miss():
    assert [percent(part) for part in (1, 0.9999, 2 / 3, 0)] == ["100%", "99.99%", "66.7%", "0%"]
    assert [figure(value) for value in (13.42001, 0.0004, None)] == ["13.42", "0.0004", "none"]
