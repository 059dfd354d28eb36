"""The public `check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from pytest_fcl.logic.batch.judge import Judgement, judge
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.logic.trace.trace import Trace


class Violations(Sequence[Violation]):
    """Earliest first. Each is explained when it is read, since a long trace may have millions."""

    def __init__(self, judgement: Judgement, constraint: str) -> None:
        self._judgement = judgement
        self._constraint = constraint

    @property
    def margin(self) -> float:
        margin = float(self._judgement.margins[0])
        return round(margin, 8) or margin  # without what only breaks ties between runs

    def __len__(self) -> int:
        return int(self._judgement.failures[0])

    @overload
    def __getitem__(self, index: int) -> Violation: ...
    @overload
    def __getitem__(self, index: slice) -> list[Violation]: ...
    def __getitem__(self, index: int | slice) -> Violation | list[Violation]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[one] for one in chosen]
        return self._judgement.violation(0, chosen, self._constraint, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and self[:] == list(other)

    def __repr__(self) -> str:
        more = f" and {len(self) - 5} more" if len(self) > 5 else ""
        return f"{self[:5]}{more}"


@dataclass(frozen=True)
class Result:
    holds: bool
    violations: Sequence[Violation]

    @property
    def margin(self) -> float | None:
        """How far the trace was from the other verdict. None from a `Monitor`."""
        return self.violations.margin if isinstance(self.violations, Violations) else None

    def __bool__(self) -> bool:
        return self.holds


def check(formula_text: str, trace: Trace) -> Result:
    """Judge a constraint on a trace. Definitions may come before the formula.

    Raises SpecError for a mistake in the text, and TraceError if the trace lacks what it reads.
    """
    if not isinstance(trace, Trace):
        raise TypeError("Expected a Trace. Make one with Trace.from_steps, from_columns or read.")
    formula = read_formula(formula_text, trace.schema)
    judgement = judge(formula, trace)
    return Result(judgement.holds, Violations(judgement, formula.text))
