"""Compares a metric of two AMs, run by run on the same seeds."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_fcl.report.comparison import Difference

if TYPE_CHECKING:
    from pytest_fcl.verifier.records import Record

Values = Mapping[str, Sequence[float | None]]
"""By initial state, a metric's value on each seed. None where a run has none."""

_MOST_DEGREES = 300
"""More would narrow an interval by less than 1%."""
_ROUNDING = 1e-12


def values_of(records: Mapping[str, Sequence["Record"]], metric: str) -> Values:
    return {state: [one.metrics.get(metric) for one in some] for state, some in records.items()}


def paired_difference(base: Values, other: Values, confidence: float = 0.95) -> Difference | None:
    """`other` minus `base`, over the seeds on which both have a value. None if there are none.

    Every initial state weighs the same. The interval is Student's.
    """
    difference = _difference(base, other, confidence)
    if difference:
        difference.lost = lost_share(base, other, confidence)
    return difference


def lost_share(base: Values, other: Values, confidence: float) -> float:
    """How much more often `other` has no value, as in a lost game. 0 if that may be noise."""
    presence = _difference(_presence(base), _presence(other), confidence)
    if presence and presence.is_worse(maximize=True):
        return -presence.mean
    return 0


def _presence(values: Values) -> Values:
    return {name: [float(value is not None) for value in some] for name, some in values.items()}


def _difference(base: Values, other: Values, confidence: float) -> Difference | None:
    means: list[float] = []
    changes: list[dict[int, float]] = []
    for state, values in base.items():
        pairs = {
            place: (before, after)
            for place, (before, after) in enumerate(zip(values, other.get(state, ()), strict=False))
            if before is not None and after is not None
        }
        if pairs:
            means.append(fmean(before for before, _ in pairs.values()))
            changes.append({place: _change(*pair) for place, pair in pairs.items()})
    if not changes:
        return None
    mean = fmean(fmean(some.values()) for some in changes)
    difference = Difference(base=fmean(means), mean=mean, pairs=sum(map(len, changes)))
    degrees = min(map(len, changes)) - 1
    if degrees:
        reach = student_quantile(confidence, degrees) * _standard_error(changes)
        difference.low, difference.high = mean - reach, mean + reach
    return difference


def _change(before: float, after: float) -> float:
    """A difference as small as a rounding error counts as none."""
    if math.isclose(before, after, rel_tol=_ROUNDING):
        return 0.0
    return after - before


def _standard_error(changes: list[dict[int, float]]) -> float:
    """Initial states may share their seeds, so runs at one place are not taken as independent."""
    errors: dict[int, float] = defaultdict(float)
    for some in changes:
        mean, weight = fmean(some.values()), math.sqrt(len(some) * (len(some) - 1))
        for place, change in some.items():
            errors[place] += (change - mean) / weight
    return math.hypot(*errors.values()) / len(changes)


def student_quantile(confidence: float, degrees: int) -> float:
    """The t for which Student's distribution has this much between -t and t."""
    degrees = min(degrees, _MOST_DEGREES)
    low, high = 0.0, math.pi / 2
    for _ in range(40):
        angle = (low + high) / 2
        if _central_mass(angle, degrees) < confidence:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees) * math.tan(high)


def _central_mass(angle: float, degrees: int) -> float:
    """For t = sqrt(degrees) tan(angle), the density goes as cos(angle) ** (degrees - 1)."""
    sine, cosine = math.sin(angle), math.cos(angle)
    # Integrating by parts lowers the power by two, down to 0 or 1.
    if degrees % 2:
        mass, term, power = angle * 2 / math.pi, sine * cosine * 2 / math.pi, 2
    else:
        mass, term, power = sine, sine * cosine**2 / 2, 3
    while power < degrees:
        mass += term
        term *= cosine**2 * power / (power + 1)
        power += 2
    return mass
