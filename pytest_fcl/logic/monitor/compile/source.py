"""Python functions made at run time.

Their source holds only names made here. Whatever a user wrote reaches them as an object.
"""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.monitor.checked_values import is_plain_vector
from pytest_fcl.logic.monitor.frame import NOBODY, Frame

_VALUES = (str, int, float, tuple, set, frozenset)
"""Whether two equal ones are one object is up to Python, so they are not among the `things`."""
_OF_FRAME = re.compile(r"\b(?:now|values)\b")
_NAME = re.compile(r"\b(?:frame|g\d+)\b")
_SHARED: dict[str, Any] = {
    "NOBODY": NOBODY,
    "EXACT": {bool, int, str},
    "TraceError": TraceError,
    "is_plain_vector": is_plain_vector,
}


class Module:
    def __init__(self, frame: Frame) -> None:
        self._namespace: dict[str, object] = {"frame": frame}
        self._names: dict[int, str] = {}
        self._variables: dict[str, str] = {}
        self._serial = count()
        self._lookups: dict[str, str] = {}
        self.things: list[object] = []
        """What it has named or defined, in an order that is the same in every process."""

    def name(self, thing: object) -> str:
        """A name for any object."""
        if id(thing) not in self._names:
            name = self._names[id(thing)] = f"g{next(self._serial)}"
            self._namespace[name] = thing
            if not isinstance(thing, _VALUES):
                self.things.append(thing)
        return self._names[id(thing)]

    def signal(self, path: str) -> tuple[str, str]:
        """The code that looks up a signal's raw value, and the local name that then holds it."""
        name = self.variable(f"signal {path}").replace("v", "s")
        # Interned, a path has one name here, and a dict finds it without comparing text.
        self._lookups[name] = f"values.get({self.name(sys.intern(str(path)))})"
        return f"({name} := {self._lookups[name]})", name

    def variable(self, variable: str) -> str:
        return self._variables.setdefault(variable, f"v{len(self._variables)}")

    def variables(self, variables: Iterable[str]) -> list[str]:
        return [self.variable(one) for one in variables]

    def call(self, function: object, *arguments: str) -> str:
        return f"{self.name(function)}({', '.join(arguments)})"

    def define(
        self, parameters: Iterable[str], lines: Sequence[str], opening: Sequence[str] = ()
    ) -> Callable[..., Any]:
        """The lines may use the frame's `now` and `values`. An `opening` must set both."""
        lines = self._sharing_lookups(lines)
        if not opening:
            used = sorted(set(_OF_FRAME.findall("\n".join(lines))))
            opening = [f"{name} = frame.{name}" for name in used]
        body = indented([*opening, *lines])
        source = "\n".join([f"def compiled({', '.join(parameters)}):", *body])
        names, bind = _binder(source)
        function = bind(*[self._namespace[name] for name in names])
        self.things.append(function)
        return function

    def _sharing_lookups(self, lines: Sequence[str]) -> list[str]:
        """A signal with several readers is looked up first. Any other only if it is needed."""
        text = "\n".join(lines)
        for name, lookup in self._lookups.items():
            in_place = f"({name} := {lookup})"
            if text.count(in_place) > 1:
                text = f"{name} = {lookup}\n{text.replace(in_place, name)}"
        return text.splitlines()


@lru_cache(maxsize=1024)
def _binder(source: str) -> tuple[list[str], Callable[..., Callable[..., Any]]]:
    """The names that a function needs, and what makes it a closure over their values.

    Python tunes code as it runs. As closures, the monitors of a sweep all share the tuned code.
    """
    names = sorted(set(_NAME.findall(source)))
    lines = [f"def bind({', '.join(names)}):", *indented([*source.splitlines(), "return compiled"])]
    made = _SHARED.copy()
    exec(compile("\n".join(lines), "<fcl monitor>", "exec"), made)
    return names, made["bind"]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
