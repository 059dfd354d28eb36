"""Python functions made at run time.

Their source holds only names made here. Whatever a user wrote reaches them as an object.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import count
from types import CodeType
from typing import Any


class Module:
    def __init__(self, **names: object) -> None:
        self._namespace = names
        self._names: dict[int, str] = {}
        self._variables: dict[str, str] = {}
        self._serial = count()

    def name(self, thing: object) -> str:
        """A global name for any object."""
        if id(thing) not in self._names:
            name = self._names[id(thing)] = f"g{next(self._serial)}"
            self._namespace[name] = thing
        return self._names[id(thing)]

    def variable(self, variable: str) -> str:
        return self._variables.setdefault(variable, f"v{len(self._variables)}")

    def variables(self, variables: Iterable[str]) -> list[str]:
        return [self.variable(one) for one in variables]

    def call(self, function: object, *arguments: str) -> str:
        return f"{self.name(function)}({', '.join(arguments)})"

    def define(self, parameters: Iterable[str], lines: Iterable[str]) -> Callable[..., Any]:
        source = "\n".join([f"def compiled({', '.join(parameters)}):", *indented(lines)])
        made: dict[str, Callable[..., Any]] = {}
        exec(_compiled(source), self._namespace, made)
        function = made["compiled"]
        # Python tunes code to the globals that it runs with, so each monitor needs its own copy.
        function.__code__ = function.__code__.replace()
        return function


@lru_cache(maxsize=1024)
def _compiled(source: str) -> CodeType:
    """A sweep makes the same monitor for each of its runs."""
    return compile(source, "<fcl monitor>", "exec")


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
