"""Python functions made at run time.

Their source holds only literals, and names made here. A user's text is never taken for code.
"""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.formula import Attribute, Signal
from pytest_fcl.logic.language.values import missing
from pytest_fcl.logic.monitor.checked_values import dig, plain_vector
from pytest_fcl.logic.monitor.frame import NOBODY, Frame

_VALUES = (str, int, float, tuple, set, frozenset)
"""Python may or may not share equal ones, so they would upset the order of the `things`."""
_NAME = re.compile(r"\bg(\d+)\b")
_OUTER_NAME = re.compile(r"\b(?:frame|named|now|values|routine_type|g\d+)\b")
_ERROR = re.compile(r"\berror\b")
_LOOKUP = re.compile(r"\bvalues\.get\((g\d+)\)")
_GLOBALS: dict[str, Any] = {
    "NOBODY": NOBODY,
    "EXACT": {bool, int, str},
    "TraceError": TraceError,
    "UNREADABLE": (TraceError, KeyError),
    "plain_vector": plain_vector,
}


class Module:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._named: list[object] = []
        self._cells = frame.cells | {"frame": CellType(frame), "named": CellType(self._named)}
        self._names: dict[int, str] = {}
        self._variables: dict[str, str] = {}
        self._signals: dict[str, Signal] = {}
        self.things: list[object] = []
        """What it has named or defined, in an order that is the same in every process."""

    def name(self, thing: object) -> str:
        """A name for any object."""
        if id(thing) not in self._names:
            name = self._names[id(thing)] = f"g{len(self._named)}"
            self._named.append(thing)
            self._cells[name] = CellType(thing)
            if not isinstance(thing, _VALUES):
                self.things.append(thing)
        return self._names[id(thing)]

    def number(self, number: Any) -> str:
        if type(number) in (int, float) and abs(number) < 2**63:
            return repr(number)
        return self.name(number)

    def lookup(self, record: str, node: Signal | Attribute) -> str:
        """The code for a field's raw value. A missing one passes no test of its kind."""
        path = str(node.path)
        if "." in path:
            return self.call(dig, record, self.name(path))
        if isinstance(node, Signal):
            self._signals.setdefault(path, node)
        return f"{record}.get({self.name(path)})"

    def variable(self, variable: str) -> str:
        return self._variables.setdefault(variable, f"v{len(self._variables)}")

    def variables(self, variables: Iterable[str]) -> list[str]:
        return [self.variable(one) for one in variables]

    def call(self, function: object, *arguments: str) -> str:
        return f"{self.name(function)}({', '.join(arguments)})"

    def attempt(self, lines: Sequence[str], recovery: Sequence[str]) -> list[str]:
        """If the lines meet a value that cannot be read, `recovery` runs. It may use `error`.

        The lines then look signals up by subscript, which is twice as fast as `get`.
        """
        error = self.call(self._caught)
        lines = [_LOOKUP.sub(r"values[\1]", line) for line in lines]
        recovery = [rarely(_ERROR.sub(error, line)) for line in recovery]
        return ["try:", *indented(lines), "except UNREADABLE:", *indented(recovery)]

    def _caught(self) -> TraceError:
        error = sys.exception()
        if isinstance(error, TraceError):
            return error
        assert isinstance(error, KeyError)
        path = error.args[0]
        if path not in self._signals or path in self._frame.values:
            raise error
        return TraceError(missing(self._signals[path], self._frame.now))

    def define(self, parameters: Iterable[str], lines: Sequence[str]) -> Callable[..., Any]:
        """The lines may use `frame`, and the variables in its `cells`."""
        source = "\n".join([f"def compiled({', '.join(parameters)}):", *indented(lines)])
        code = _compiled(_NAME.sub(self._literal_or_name, source))
        closure = tuple(self._cells[name] for name in code.co_freevars)
        function = FunctionType(code, _GLOBALS, closure=closure)
        self.things.append(function)
        return function

    def _literal_or_name(self, name: re.Match[str]) -> str:
        """Text is written in last, so that no rewriting of the lines can touch it."""
        thing = self._named[int(name[1])]
        return ascii(thing) if type(thing) is str else name[0]


@lru_cache(maxsize=1024)
def _compiled(source: str) -> CodeType:
    """Python tunes code as it runs. As closures, the monitors of a sweep share the tuned code."""
    names = sorted(set(_OUTER_NAME.findall(source)))
    lines = [f"def outer({', '.join(names)}):", *indented(source.splitlines())]
    code = compile("\n".join(lines), "<fcl monitor>", "exec")
    return _function_in(_function_in(code))


def _function_in(code: CodeType) -> CodeType:
    return next(one for one in code.co_consts if isinstance(one, CodeType))


def rarely(code: str) -> str:
    """For code that seldom runs. Each name in a closure costs time in every call, used or not."""
    return _NAME.sub(r"named[\1]", code)


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
