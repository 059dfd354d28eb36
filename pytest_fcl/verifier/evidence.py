"""Sequential tests: what a sample shows at 95% confidence, however often it is looked at.

Each test bets, run by run, that the true value is above a bound. If it is not, the bet is at best
fair, and by Ville's inequality the stake ever grows twentyfold with a chance of at most 5%.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from pytest_fcl.report.model import Rate
from pytest_fcl.verifier.tally import Measure

RISK = 0.05

_BETS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
"""The best size of a bet is unknown, so each of these is tried, and their mean capital counts."""


def share_is_above(held: int, runs: int, bound: float) -> bool:
    def log_capital(bet: float) -> float:
        return held * math.log1p(bet * (1 / bound - 1)) + (runs - held) * math.log1p(-bet)

    return _is_convincing(log_capital)


def share_is_below(held: int, runs: int, bound: float) -> bool:
    return share_is_above(runs - held, runs, 1 - bound)


def share_interval(held: int, runs: int) -> Rate:
    """From the highest bound that the share is shown to be above, to the lowest it is below."""
    return Rate(
        observed=held / runs,
        low=_lowest_share(held, runs),
        high=1 - _lowest_share(runs - held, runs),
    )


def mean_is_beyond(measure: Measure, bound: float, *, above: bool) -> bool:
    """Whether the true mean is above the bound, or else below it.

    A mean can be bounded only if the values are. So the test allows for values that no run has
    shown, on the wrong side of the bound by the sample's whole range, or by as much as the mean is
    on the right side, or by 1 for a count. A metric that has never varied may be all or nothing,
    such as a score of 100, so it may also fall to 0.
    """
    limit = Fraction(bound)
    lead = (measure.total - measure.runs * limit) * (1 if above else -1)
    if lead <= 0:
        return False
    spread = Fraction(measure.most[0]) - Fraction(measure.least[0])
    worst_loss = max(spread, lead / measure.runs, Fraction(measure.is_whole))
    if above and not spread:
        worst_loss = max(worst_loss, limit)
    squares = measure.total_of_squares - 2 * limit * measure.total + measure.runs * limit**2
    gains, squared_gains = float(lead / worst_loss), float(squares / worst_loss**2)

    def log_capital(bet: float) -> float:
        # A lower bound that needs only the two sums (Fan, Grama and Liu, 2015).
        return bet * gains + (math.log1p(-bet) + bet) * squared_gains

    return _is_convincing(log_capital)


def highest_failure_rate(clean_runs: int) -> float:
    """Above this rate, so many runs without a violation would be less likely than the risk."""
    return -math.expm1(math.log(RISK) / clean_runs)


def _is_convincing(log_capital: Callable[[float], float]) -> bool:
    needed = len(_BETS) / RISK
    capped = (min(log_capital(bet), math.log(needed) + 1) for bet in _BETS)
    return sum(map(math.exp, capped)) >= needed


def _lowest_share(held: int, runs: int) -> float:
    shown, not_shown = 0.0, held / runs
    while not_shown - shown > 1e-9:
        middle = (shown + not_shown) / 2
        if share_is_above(held, runs, middle):
            shown = middle
        else:
            not_shown = middle
    return shown
