"""The public `Monitor`."""

import copy
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pytest_fcl.adaptation.observer import Observer
from pytest_fcl.adaptation.protocol import Assignment, State
from pytest_fcl.errors import FclError, TraceError, did_you_mean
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
from pytest_fcl.spec.specification import Architecture, Spec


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
        draft, _ = draft_spec(path, Schema())
        if draft.log:
            advice = "Judge the table with `--fcl-trace`, or drop `log` and give whole steps."
            raise FclError(f"{shown(path)} has a `log`, but a Monitor takes no rows. {advice}")
        monitor = cls.__new__(cls)
        monitor._source, monitor._watch = path.absolute(), None
        if draft.architecture:
            monitor._source = load_spec(path, Schema())
        return monitor

    def step(self, step: State, assignments: Iterable[Assignment] | None = None) -> list[Violation]:
        """Take a step, and return the violations that it made certain.

        It is in the trace format, or else a state as `Manager` takes it, with its `assignments`.
        A step that is malformed raises an error, and changes nothing.
        """
        if assignments is not None:
            step = self._translate(step, assignments)
        elif not self._watch and self._is_state(step):
            raise TraceError("Give a state with its assignments: `step(state, assignments)`.")
        if self._watch:
            return self._watch.step(step)
        declared = read_schema_line(step)
        watch = self._start(declared, step)
        violations = [] if declared else watch.step(step)
        self._adopt(watch)
        return violations

    def step_values(self, values: dict[str, Any], /) -> list[Violation]:
        """Take a step that has only signals. It is `step({"values": values})`, but faster."""
        violations = self.step({"values": values})
        if self._watch and self._is_direct:  # Only now, since it has to be compiled.
            self.step_values = self._watch.step_values  # type: ignore[method-assign]
        return violations

    def _is_state(self, step: object) -> bool:
        if not isinstance(self._source, Spec) or not isinstance(step, dict):
            return False
        return not step.keys().isdisjoint(self._source.schema.components)

    def _translate(self, state: State, assignments: Iterable[Assignment]) -> dict[str, Any]:
        observation = self._observer.observe(state)
        self._observer.enter(observation, [self._checked(one) for one in assignments])
        return observation.step

    def _checked(self, given: Assignment) -> Assignment:
        assignment = given if isinstance(given, Assignment) else Assignment(*given)
        declared = {one.name: one for one in self._architecture.ensembles}
        name = assignment.ensemble
        if name not in declared:
            raise TraceError(f"Unknown ensemble `{name}`.{did_you_mean(str(name), declared)}")
        if bool(declared[name].per) == (assignment.instance is None):
            need = "needs an" if declared[name].per else "takes no"
            raise TraceError(f"An assignment to `{name}` {need} instance.")
        parameters = [one.path for one in declared[name].parameters]
        for parameter in assignment.parameters.keys() - set(parameters):
            hint = did_you_mean(str(parameter), parameters)
            raise TraceError(f"`{name}` has no parameter `{parameter}`.{hint}")
        return assignment

    @property
    def _architecture(self) -> Architecture:
        if not isinstance(self._source, Spec) or not self._source.architecture:
            raise FclError("Only `Monitor.from_spec` with an architecture takes states.")
        return self._source.architecture

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self._architecture, is_live=True)

    def _start(self, declared: Schema | None, first_step: Any) -> Watch:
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
        if watch and self._is_direct:
            self.step = watch.step  # type: ignore[method-assign, assignment]

    @property
    def _is_direct(self) -> bool:
        """Calls can go straight to the compiled functions: no subclass or state is in the way."""
        own = type(self).step, type(self).step_values
        return own == (Monitor.step, Monitor.step_values) and not isinstance(self._source, Spec)

    def __getstate__(self) -> dict[str, Any]:
        remade = ("step", "step_values", "_observer")
        return {name: value for name, value in vars(self).items() if name not in remade}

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

    def finish(self, final_state: State | None = None) -> Result:
        """End the run. The verdict is on all of it; the violations are those not yet returned."""
        if not self._watch:
            raise TraceError(NO_STEPS)
        if isinstance(self._source, Spec):
            self._watch.require_listed()
        step = None if final_state is None else self._observer.observe(final_state).step
        violations = self._watch.finish(step)
        return Result(self._watch.holds, violations)


def _watch_spec(spec: Spec, strict: bool) -> Watch:
    if not spec.constraints:
        raise FclError(f"{shown(spec.path)} has no constraint to watch.")
    constraints = [(one.sentence, one.formula) for one in spec.constraints]
    return Watch(constraints, spec.schema, strict=strict)
