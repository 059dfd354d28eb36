"""From text to checked formulas: definitions, their scopes, and whole constraints."""

import math
import warnings
from collections import ChainMap
from functools import lru_cache
from typing import Any, Self

from pytest_fcl.errors import Source, Span, SpecError
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.definitions import mistaken_for_memory
from pytest_fcl.logic.language.feasibility import impossible_bounds
from pytest_fcl.logic.language.formula import Formula, Node, one_line
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.scope import BUILT_IN_NAMES, Definition, Scope
from pytest_fcl.logic.language.syntax import Syntax, parse, span_of
from pytest_fcl.logic.language.temporal import split_into_parts
from pytest_fcl.logic.language.terms import refusal
from pytest_fcl.logic.language.translate import Translator

_ALLOWED_IN_CONDITIONS = (
    core.Constant,
    core.Signal,
    core.Apply,
    core.OfVectors,
    core.Compare,
    core.Not,
    core.Connective,
)


class Resolver:
    """Reads the definitions and formulas of one source, from top to bottom."""

    def __init__(self, source: Source, schema: Schema) -> None:
        self._source = source
        self._schema = schema
        self._definitions: ChainMap[str, Definition] = ChainMap()

    @property
    def defined(self) -> dict[str, Span]:
        """The definitions made in this very scope."""
        return {name: definition.name for name, definition in self._definitions.maps[0].items()}

    def nested(self) -> Self:
        """A scope for one constraint's own definitions."""
        inner = type(self)(self._source, self._schema)
        inner._definitions = self._definitions.new_child()
        return inner

    def define(self, tree: Syntax) -> None:
        """A faulty definition is kept too, so that its uses repeat its mistake and add none."""
        children: list[Any] = tree.children
        definition = Definition(span_of(self._source, children[0]), children[1])
        name, schema = definition.name.text, self._schema
        if name in self._definitions:
            line = self._definitions[name].name.line
            raise refusal(definition.name, f"`{name}` is already defined in line {line}.")
        if any(name in taken for taken in (schema.components, schema.ensembles, schema.values)):
            problem = "A line that starts `Name =` is a definition; to compare, write `==`."
            raise refusal(definition.name, f"The name `{name}` is taken. {problem}")
        if name in BUILT_IN_NAMES:
            raise refusal(definition.name, f"`{name}` is a word of FCL. To compare, write `==`.")
        self._definitions[name] = definition
        Translator(self._source, schema).term(definition.body, self._scope().inside(definition))

    def formula(self, tree: Syntax) -> Formula:
        translator = Translator(self._source, self._schema)
        parts = split_into_parts(translator.truth(tree, self._scope()))
        used = {
            name: one_line(span_of(self._source, definition.body))
            for name, definition in self._definitions.items()
            if name in translator.used_definitions
        }
        return Formula(span_of(self._source, tree), parts, used)

    def constraint(self, tree: Syntax) -> Formula:
        """A formula in a constraint file, which must be possible to meet."""
        formula = self.formula(tree)
        mistakes = dict.fromkeys(impossible_bounds(formula))
        if mistakes:
            raise SpecError(*mistakes)
        return formula

    def condition(self, tree: Syntax, readable: str = "the component's attributes") -> Node:
        """A formula over the present values alone."""
        node = Translator(self._source, self._schema).truth(tree, self._scope())
        for part in node.walk():
            if type(part) not in _ALLOWED_IN_CONDITIONS:
                raise refusal(part.span, f"A condition reads only {readable}.")
        return node

    def _scope(self) -> Scope:
        return Scope(self._definitions, position=math.inf)


@lru_cache(maxsize=128)  # parsing is a third of the work on a short trace
def parse_formula(text: str) -> tuple[Source, list[Any]]:
    """The trees of the definitions and of the formula. This needs no names."""
    source = Source("<formula>", text.removeprefix("\ufeff"))
    return source, parse(source).children


def read_formula(text: str, schema: Schema) -> Formula:
    """Read a formula, after any definitions."""
    source, trees = parse_formula(text)
    resolver = Resolver(source, schema)
    for tree in trees:
        if tree.data != "definition":
            formula = resolver.formula(tree)
            for mistake in mistaken_for_memory(formula):
                warnings.warn(str(mistake), stacklevel=3)
            return formula
        resolver.define(tree)
    end = len(source.text.rstrip())
    raise refusal(Span(source, end, end), "Expected a formula.")
