from random import Random

import pytest

from pytest_fcl.verifier.paired import paired_difference, student_quantile


@pytest.mark.parametrize(
    ("confidence", "degrees", "t"),
    [(0.95, 1, 12.706), (0.95, 2, 4.303), (0.95, 9, 2.262), (0.99, 30, 2.750), (0.95, 100, 1.984)],
)
def test_quantiles_agree_with_the_tables(confidence, degrees, t):
    assert student_quantile(confidence, degrees) == pytest.approx(t, abs=1e-3)


def test_pairing_finds_a_small_gain_among_large_differences_between_seeds():
    difference = paired_difference({"a": [10, 500, None, 90]}, {"a": [9, 498.8, 7, 88.9]})
    assert (difference.base, difference.mean, difference.pairs) == pytest.approx((200, -1.1, 3))
    assert difference.high == pytest.approx(-1.1 + 4.303 * 0.1 / 3**0.5, abs=1e-3)
    assert difference.is_better(maximize=False)
    assert difference.is_worse(maximize=True)


def test_one_pair_shows_nothing_and_none_gives_no_difference():
    assert not paired_difference({"a": [1]}, {"a": [9]}).is_better(maximize=True)
    assert paired_difference({"a": [1, None]}, {"a": [None, 2]}) is None


def test_equal_ams_seldom_differ_even_if_states_share_their_seeds():
    random, alarms = Random(1), 0
    for _ in range(400):
        base, other = ([random.gauss() for _ in range(8)] for _ in range(2))
        difference = paired_difference(dict.fromkeys("abc", base), dict.fromkeys("abc", other))
        alarms += not difference.low < 0 < difference.high
    assert 10 <= alarms <= 30
