"""What a part of a formula can see."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.formula import Reach, Variable
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.language.terms import Term

BUILT_IN_NAMES = ("true", "false", "none", "MAX", "BEG", "STEP", "INF")


@dataclass(frozen=True)
class Definition:
    name: Span
    body: Syntax


@dataclass(frozen=True)
class Scope:
    definitions: Mapping[str, Definition]
    position: float
    """Only the definitions above this place in the text are visible."""
    variables: Mapping[str, Term] = field(default_factory=dict)
    components: frozenset[str] = frozenset()
    """All the quantified components, those hidden by a definition or an equal name too."""
    window: Reach | None = None
    """Inside a window's bounds: its reach."""
    depth: int = 0

    def definition(self, name: str) -> Definition | None:
        found = None if name in self.variables else self.definitions.get(name)
        return found if found and found.name.start < self.position else None

    def names(self) -> Iterator[str]:
        yield from (*BUILT_IN_NAMES, *self.variables)
        yield from filter(self.definition, self.definitions)

    def inside(self, definition: Definition) -> Self:
        return replace(self, position=definition.name.start, variables={})

    def binding(self, name: str, term: Term) -> Self:
        bound = term.node.free if isinstance(term.node, Variable) else frozenset()
        variables = {**self.variables, name: term}
        return replace(self, variables=variables, components=self.components | bound)
