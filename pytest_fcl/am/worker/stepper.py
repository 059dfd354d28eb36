"""Steps an AM: takes plain data, calls its methods, and answers with plain data."""

import math
import sys
from collections.abc import Callable
from enum import Enum
from itertools import count
from numbers import Real
from operator import call
from time import process_time
from types import FrameType
from typing import Any

from pytest_fcl.am.worker.footprint import Footprint
from pytest_fcl.am.worker.loader import MODULE_NAME, Loader, LoadError
from pytest_fcl.am.worker.tracer import Tracer
from pytest_fcl.am.worker.views import (
    Component,
    ReadOnly,
    UnknownAttributeError,
    Value,
    identify,
    show,
    value_of,
    view_class,
    wrap_nested,
)

_LONGEST_DETAIL = 300
_MOST_MISSING = 20
_LARGEST_WHOLE = 2**63
_FRAMES_AT_EACH_END = 20
_NO_LIBRARIES = ("", "__main__", "pytest_fcl", MODULE_NAME)


class _Run:
    """All that one run keeps from step to step."""

    def __init__(self, environment: ReadOnly, tracer: Tracer | None) -> None:
        self.am: Any = None
        self.environment = environment
        self.living: dict[Any, Component] = {}
        self.ranks = count()
        self.cpu_seconds = 0.0
        self.tracer = tracer
        self.call: Callable[..., Any] = tracer.call if tracer else call


class Stepper:
    """Serves the runs of one process, each in a lane of its own.

    Making it runs none of the AM's code. Each run has the AM's file executed afresh.
    """

    def __init__(
        self,
        briefing: dict[str, Any],
        clock: Callable[[bool], object],
        let_through: tuple[type[BaseException], ...] = (),
    ) -> None:
        """`clock` is told when each call into the AM starts, and when it has ended."""
        self.missing: list[str] = []
        self._briefing, self._clock, self._let_through = briefing, clock, let_through
        self._file: str = briefing["file"]
        self._cpu_budget: tuple[float, float] | None = briefing.get("cpu_budget")
        """The seconds that a run has at first, and those that each step adds."""
        self._loader = Loader(briefing)
        self._kinds = {
            name: view_class(name, Component, shape, self)
            for name, shape in briefing["types"].items()
        }
        self._obligation = view_class("Obligation", Value, {}, self)
        self._environment = view_class("environment", ReadOnly, {}, self)
        self._environment.assign_group = self.assign_group
        self._runs: list[_Run] = []
        self._living: dict[Any, Component] = {}
        self._tracer: Tracer | None = None
        self._made: list[tuple[Any, Any, int, Any]] = []
        self._objection: dict[str, Any] | None = None
        self._spare_memory = bytes(4_000_000)

    def footprint(self) -> Footprint:
        """What the runs share. The AM's libraries must have been imported."""
        views = [self._obligation, self._environment, *self._kinds.values()]
        for view in views:  # The list grows by the nested ones as it is gone through.
            views += view._nested.values()
        return Footprint([*views, *(view._editable for view in views), *self._loader.roots()])

    def load(self, lane: int, tracing: tuple[int, ...] | None) -> dict[str, Any]:
        """Start a run. It ends those in this lane and the later ones."""
        tracer = None
        if tracing is not None:
            conditions, turns = self._briefing["measure_conditions"], self._briefing["traced_turns"]
            tracer = Tracer(self._file, tracing, conditions, turns)
        run = _Run(self._environment(), tracer)
        self._runs[lane:] = [run]
        self._objection = None
        try:
            self._clock(True)
            run.am = run.call(self._loader.load)
        except BaseException as error:
            return self._reply({"failure": self._failure(error)})
        return self._reply({"failure": self._objection})

    def step(
        self, lane: int, number: int, shown: Any, calls: Any, obligations: Any
    ) -> dict[str, Any]:
        run = self._runs[lane]
        self._tracer = run.tracer
        made = []
        method = failure = self._objection = None
        try:
            observed = self._update(run, shown)
            if run.tracer:
                run.tracer.start_step(number, run.living)
            if obligations is not None:
                obligations = tuple(value_of(self._obligation, one) for one in obligations)
            for method, ids, groups in calls:
                show(run.environment, self._surroundings(observed, obligations))
                components = list(map(run.living.__getitem__, ids))
                self._made = []
                start = process_time() if self._cpu_budget else 0
                self._clock(True)
                run.call(getattr(run.am, method), components, run.environment, groups, number)
                failure = self._objection or self._charge(run, start, number)
                if failure:
                    break
                made.append(self._made)
        except BaseException as error:
            failure = self._failure(error)
        if failure:
            return self._reply({"made": made, "failure": {**failure, "method": method}})
        return self._reply({"made": made})

    def finish(self, lane: int) -> dict[str, Any]:
        """What was traced in a run."""
        tracer = self._runs[lane].tracer
        return tracer.result() if tracer else {}

    def _charge(self, run: _Run, start: float, step: int) -> dict[str, Any] | None:
        """A failure if the run is over its budget. CPU time leaves the machine's load out."""
        if not self._cpu_budget:
            return None
        at_first, each_step = self._cpu_budget
        run.cpu_seconds += process_time() - start
        if run.cpu_seconds <= at_first + each_step * step:
            return None
        return _plain_failure("slow", f"{1000 * run.cpu_seconds / step:,.0f} ms", [])

    def _surroundings(self, observed: dict[str, list[Component]], obligations: Any) -> Any:
        surroundings: dict[str, Any] = {}
        for name, is_list in self._briefing["beyond_control"]:
            surroundings[name] = list(observed[name]) if is_list else observed[name][0]
        if obligations is not None:
            surroundings["obligations"] = obligations
        return surroundings

    def assign_group(self, component: object, group_id: object, **parameters: object) -> None:
        frame = sys._getframe(1)
        if frame.f_code.co_filename == self._file:
            line = frame.f_lineno
        else:
            line = [0, *self._lines(frame)][-1]
        if isinstance(component, Component):
            identity: Any = component._id
            living = self._living.get(identity)
            if living is not component and (living is None or living._rank != component._rank):
                text = f"{type(component).__name__} {identity}"
                identity = {"text": text, "stale_id": str(identity)}
        else:
            identity = _stranger(component)
        group = group_id if isinstance(group_id, str) else _stranger(group_id)
        given = None
        if parameters:
            given = {name: _plain(value) for name, value in parameters.items()}
        self._made.append((identity, group, line, given))
        if self._tracer:
            self._tracer.note_assignment(identity)

    def object_to(self, code: str, detail: str) -> None:
        """Note a breach, which stands even if the AM catches the exception that follows."""
        if not self._objection:
            frame = sys._getframe(1)
            self._objection = _plain_failure(code, detail, self._lines(frame))
            self._objection["library"] = self._library(frame)

    def _update(self, run: _Run, shown: dict[str, list[Any]]) -> dict[str, list[Component]]:
        before, living, observed = run.living, {}, {}
        for key, type_name, id_attribute in self._briefing["entries"]:
            kind = self._kinds[type_name]
            nested = kind._nested
            views: list[Component] = []
            observed[key] = views
            for record in shown[key]:
                identity = record[id_attribute]
                view: Any = before.get(identity)
                if type(view) is not kind:
                    view = before[identity] = kind()
                    identify(view, identity, next(run.ranks))
                show(view, wrap_nested(kind, record) if nested else record)
                living[identity] = view
                views.append(view)
        self._living = run.living = living
        return observed

    def _reply(self, reply: dict[str, Any]) -> dict[str, Any]:
        self._clock(False)
        if self.missing:
            reply["missing"] = list(dict.fromkeys(self.missing))[:_MOST_MISSING]
            self.missing.clear()
        return reply

    def _failure(self, error: BaseException) -> dict[str, Any]:
        if isinstance(error, self._let_through):
            raise error
        self._spare_memory = b""  # An AM that used up the memory must leave enough to say so.
        if self._objection:
            return self._objection
        if isinstance(error, LoadError):
            return _plain_failure(*error.args)
        lines, traceback = [], error.__traceback__
        while traceback:
            if traceback.tb_frame.f_code.co_filename == self._file:
                lines.append(traceback.tb_lineno or 0)
            traceback = traceback.tb_next
        return _plain_failure(*_describe(error), lines)

    def _lines(self, frame: FrameType | None) -> list[int]:
        lines = []
        while frame:
            if frame.f_code.co_filename == self._file:
                lines.append(frame.f_lineno or 0)
            frame = frame.f_back
        return lines[::-1]

    def _library(self, frame: FrameType | None) -> str:
        """The package that the AM's innermost line called or imported."""
        library = ""
        while frame and frame.f_code.co_filename != self._file:
            package = str(frame.f_globals.get("__name__", "")).partition(".")[0]
            if package not in _NO_LIBRARIES and "importlib" not in package:
                library = package
            frame = frame.f_back
        return library


def _describe(error: BaseException) -> tuple[str, str]:
    match error:
        case UnknownAttributeError():
            return "unknown-attribute", error.path
        case MemoryError():
            return "memory", ""
        case SystemExit():
            return "exit", "called `sys.exit`"
        case ModuleNotFoundError(name=str(name)):
            return "unknown-module", name
    try:
        text = str(error)
    except Exception:
        text = ""
    return "exception", f"{type(error).__name__}: {text}".removesuffix(": ")


def _plain_failure(code: str, detail: str, lines: list[int]) -> dict[str, Any]:
    """A `messages.Failure`, as plain data."""
    del lines[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END]
    return {"code": code, "detail": detail[:_LONGEST_DETAIL], "lines": lines}


def _plain(value: Any) -> Any:
    """A parameter's value as JSON can carry it, or else a description of it."""
    if isinstance(value, Enum):
        value = value.value
    if type(value).__module__ == "numpy" and hasattr(value, "dtype"):
        if value.dtype == "float32":  # By way of its text, 0.4 stays inside a range up to 0.4.
            value = value.astype(str).astype(float)
        value = value.tolist()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int) and abs(value) >= _LARGEST_WHOLE:
        return {"text": "a whole number beyond 64 bits"}
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Real):
        number = float(value)
        if math.isfinite(number):
            return number
        return {"text": repr(number).replace("nan", "NaN")}
    if isinstance(value, list | tuple):
        return _plain_vector(value)
    return _stranger(value)


def _plain_vector(items: Any) -> Any:
    entries = []
    for item in items:
        entry = _stranger(item) if isinstance(item, list | tuple) else _plain(item)
        if type(entry) not in (int, float):
            described = entry if isinstance(entry, dict) else _stranger(item)
            return {"text": f"a sequence that holds {described['text']}"}
        entries.append(entry)
    return entries


def _stranger(value: object) -> Any:
    """A `messages.Stranger`, as plain data."""
    if value is None or isinstance(value, str | int | float):
        return {"text": repr(value)[:60]}
    return {"text": f"a value of type `{type(value).__name__}`"}
