"""The public `Monitor`."""

import os
from collections.abc import Callable
from typing import Any, Self

from pytest_fcl.errors import FclError, TraceError
from pytest_fcl.logic.check import Result
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.resolve import parse_formula, read_formula
from pytest_fcl.logic.language.schema import Schema, read_schema_line
from pytest_fcl.logic.monitor.frame import NO_STEPS
from pytest_fcl.logic.monitor.obligations import Obligation
from pytest_fcl.logic.monitor.watch import Watch
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.load import draft_spec, load_spec
from pytest_fcl.spec.lookup import find_spec, shown


class Monitor:
    """Judges a run as it goes, one step at a time.

    A formula may use the names of the first step, or of a `{"schema": ...}` before it.
    """

    def __init__(self, formula_text: str) -> None:
        """Raises SpecError for a mistake of syntax. Names are checked at the first step."""
        parse_formula(formula_text)

        def watch(schema: Schema, is_declared: bool) -> Watch:
            formula = read_formula(formula_text, schema)
            return Watch(
                [(formula.text, formula)], schema, strict=is_declared, validates=is_declared
            )

        self._prepare(watch)

    @classmethod
    def from_spec(cls, spec: str | os.PathLike[str]) -> Self:
        """All the constraints of a `.fcdsl` file. Its architecture, if any, gives the names."""
        path = find_spec(os.fspath(spec))
        has_architecture = draft_spec(path, Schema())[0].architecture is not None
        described = load_spec(path, Schema()) if has_architecture else None

        def watch(schema: Schema, is_declared: bool) -> Watch:
            loaded = described or load_spec(path, schema)
            if not loaded.constraints:
                raise FclError(f"{shown(path)} has no constraint to watch.")
            constraints = [(one.sentence, one.formula) for one in loaded.constraints]
            strict = is_declared or bool(described)
            return Watch(constraints, loaded.schema, strict=strict, validates=strict)

        monitor = cls.__new__(cls)
        monitor._prepare(watch)
        return monitor

    def _prepare(self, make_watch: Callable[[Schema, bool], Watch]) -> None:
        self._make_watch = make_watch
        self._watch: Watch | None = None

    def step(self, step: dict[str, Any]) -> list[Violation]:
        """Take a step in the trace format, and return the violations that it made certain.

        Raises TraceError if the step is malformed, or lacks a value that a constraint reads.
        """
        if self._watch:
            return self._watch.step(step)
        declared = read_schema_line(step)
        self._watch = self._make_watch(declared or Trace.from_steps([step]).schema, bool(declared))
        if type(self).step is Monitor.step:  # then calls can go straight to the compiled function
            self.step = self._watch.step  # type: ignore[method-assign, assignment]
        return [] if declared else self._watch.step(step)

    @property
    def obligations(self) -> list[Obligation]:
        """What the steps so far still demand, oldest first."""
        return self._watch.obligations if self._watch else []

    def finish(self) -> Result:
        """End the run. The verdict is on all of it; the violations are those not yet returned."""
        if not self._watch:
            raise TraceError(NO_STEPS)
        violations = self._watch.finish()
        return Result(self._watch.holds, violations)
