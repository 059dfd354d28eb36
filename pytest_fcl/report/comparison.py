"""Several AMs on the same seeds, as data."""

from msgspec import Struct


class Difference(Struct, kw_only=True):
    """How a metric changes from one AM to another, on the same seeds."""

    base: float
    """The first AM's mean."""
    mean: float
    low: float | None = None
    high: float | None = None
    """The ends of its confidence interval. None if an initial state has only one pair."""
    pairs: int
    """The seeds on which both have a value."""

    def is_better(self, maximize: bool) -> bool:
        """Beyond the noise."""
        if self.low is None or self.high is None:
            return False
        return self.low > 0 if maximize else self.high < 0

    def is_worse(self, maximize: bool) -> bool:
        return self.is_better(not maximize)
