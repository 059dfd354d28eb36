"""How a window's bounds become whole numbers. Both evaluators round by these rules.

They work on floats and on arrays alike. A NaN bound makes its window false.
"""

import math
from collections.abc import Callable
from typing import Any

TOLERANCE = 1e-9
"""So that `0.28 * 25` is 7."""


def _floor(value: float) -> float:
    return math.floor(value) if math.isfinite(value) else value


def times_needed(times: Any, floor: Callable[[Any], Any] = _floor) -> Any:
    """n rounds up. At zero or below, the window holds."""
    return -floor(TOLERANCE - times)


def steps_allowed(length: Any, floor: Callable[[Any], Any] = _floor) -> Any:
    """t rounds down. At zero or below, the window is empty."""
    return floor(length + TOLERANCE)
