"""The public `Monitor`."""

import copy
import os
from pathlib import Path
from typing import Any, Self

from pytest_fcl.errors import FclError, TraceError
from pytest_fcl.logic.check import Result
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.resolve import parse_formula, read_formula
from pytest_fcl.logic.language.schema import Schema, read_schema_line
from pytest_fcl.logic.monitor.obligations import Obligation
from pytest_fcl.logic.monitor.watch import Watch
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.logic.trace.validation import NO_STEPS
from pytest_fcl.spec.load import draft_spec, load_spec
from pytest_fcl.spec.lookup import find_spec, shown
from pytest_fcl.spec.model import Spec


class Monitor:
    """Judges a run as it goes, one step at a time.

    A formula may use the names of the first step, or of a `{"schema": ...}` before it.
    """

    def __init__(self, formula_text: str) -> None:
        """Raises SpecError for a mistake of syntax. Names are checked at the first step."""
        parse_formula(formula_text)
        self._source: str | Path | Spec = formula_text
        """A formula, a file whose names come from the steps, or a spec that has its own."""
        self._watch: Watch | None = None

    @classmethod
    def from_spec(cls, spec: str | os.PathLike[str]) -> Self:
        """All the constraints of a `.fcdsl` file. Its architecture, if any, gives the names."""
        path = find_spec(os.fspath(spec))
        has_architecture = draft_spec(path, Schema())[0].architecture is not None
        monitor = cls.__new__(cls)
        monitor._source = load_spec(path, Schema()) if has_architecture else path.absolute()
        monitor._watch = None
        return monitor

    def step(self, step: dict[str, Any]) -> list[Violation]:
        """Take a step in the trace format, and return the violations that it made certain.

        A step that is malformed raises TraceError, and changes nothing.
        """
        if self._watch:
            return self._watch.step(step)
        declared = read_schema_line(step)
        watch = self._start(declared, step)
        violations = [] if declared else watch.step(step)
        self._adopt(watch)
        return violations

    def _start(self, declared: Schema | None, first_step: dict[str, Any]) -> Watch:
        source = self._source
        if isinstance(source, Spec):
            return _watch_spec(source, strict=True)
        schema = declared or Trace.from_steps([first_step]).schema
        if isinstance(source, Path):
            return _watch_spec(load_spec(source, schema), strict=bool(declared))
        formula = read_formula(source, schema)
        return Watch([(formula.text, formula)], schema, strict=bool(declared))

    def _adopt(self, watch: Watch | None) -> None:
        self._watch = watch
        if watch and type(self).step is Monitor.step:
            # Calls then go straight to the compiled function.
            self.step = watch.step  # type: ignore[method-assign, assignment]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "step"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        self._adopt(self._watch)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @property
    def obligations(self) -> list[Obligation]:
        """What the steps so far leave open, oldest first."""
        return self._watch.obligations if self._watch else []

    def finish(self) -> Result:
        """End the run. The verdict is on all of it; the violations are those not yet returned."""
        if not self._watch:
            raise TraceError(NO_STEPS)
        if isinstance(self._source, Spec):
            self._watch.require_listed()
        violations = self._watch.finish()
        return Result(self._watch.holds, violations)


def _watch_spec(spec: Spec, strict: bool) -> Watch:
    if not spec.constraints:
        raise FclError(f"{shown(spec.path)} has no constraint to watch.")
    constraints = [(one.sentence, one.formula) for one in spec.constraints]
    return Watch(constraints, spec.schema, strict=strict)
