"""Python functions made at run time.

Their source holds only names made here. Whatever a user wrote reaches them as an object.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.monitor.checked_values import is_plain_vector
from pytest_fcl.logic.monitor.frame import NOBODY, Frame

_VALUES = (str, int, float, tuple, set, frozenset)
"""Whether two equal ones are one object is up to Python, so they are not among the `things`."""
_WORD = re.compile(r"\w+")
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
        self._locals = {"now": "frame.now"}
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

    def signal(self, path: str) -> str:
        """A local name for a signal's raw value. Each function that uses it looks it up once."""
        name = self.variable(f"signal {path}").replace("v", "s")
        self._locals[name] = f"frame.values.get({self.name(path)})"
        return name

    def variable(self, variable: str) -> str:
        return self._variables.setdefault(variable, f"v{len(self._variables)}")

    def variables(self, variables: Iterable[str]) -> list[str]:
        return [self.variable(one) for one in variables]

    def call(self, function: object, *arguments: str) -> str:
        return f"{self.name(function)}({', '.join(arguments)})"

    def define(
        self, parameters: Iterable[str], lines: Sequence[str], opening: Sequence[str] = ()
    ) -> Callable[..., Any]:
        """`opening` comes before the signals are looked up. If there is one, it sets `now`."""
        used = set(_WORD.findall("\n".join(lines))) - ({"now"} if opening else set())
        lookups = [f"{name} = {code}" for name, code in self._locals.items() if name in used]
        body = indented([*opening, *lookups, *lines])
        source = "\n".join([f"def compiled({', '.join(parameters)}):", *body])
        names, bind = _binder(source)
        function = bind(*[self._namespace[name] for name in names])
        self.things.append(function)
        return function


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
