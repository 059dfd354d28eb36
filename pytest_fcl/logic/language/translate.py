"""From a parse tree to typed core nodes. Each `_rule` method reads the grammar's rule."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from lark import Token, Tree

from pytest_fcl import limits
from pytest_fcl.errors import Source, Span, did_you_mean
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language import names, sets, temporal
from pytest_fcl.logic.language.formula import Apply, Compare, Constant, Node, Not, Reach
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.scope import BUILT_IN_NAMES, Scope
from pytest_fcl.logic.language.syntax import Syntax, number, span_of, unquote
from pytest_fcl.logic.language.terms import Term, chain, equality, refusal, truth

_RELATIONS = {"=": "==", "≠": "!=", "≤": "<=", "≥": ">="}
_OPERATORS = {"PLUS": "+", "MINUS": "-", "TIMES": "*", "DIVIDE": "/"}
_FOLDABLE: dict[str, Callable[..., Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_AGGREGATES = ("sum", "min", "max", "mean", "argmax", "argmin")
_ARITIES = dict.fromkeys(("abs", "floor", "ceil", "sqrt", "prev", "removed"), 1)
_ARITIES |= dict.fromkeys(("min", "max", "distance"), 2)


class Translator:
    """Reads one formula."""

    def __init__(self, source: Source, schema: Schema) -> None:
        self._source = source
        self._schema = schema
        self._parts = 0
        self.used_definitions: set[str] = set()

    def term(self, tree: Syntax, scope: Scope) -> Term:
        span = span_of(self._source, tree)
        self._parts += 1
        if scope.depth >= limits.FORMULA_DEPTH:
            raise refusal(span, f"The formula nests past the limit of {limits.FORMULA_DEPTH}.")
        if self._parts > limits.FORMULA_PARTS:
            raise refusal(span, f"The formula is past the limit of {limits.FORMULA_PARTS:,} parts.")
        rule: Callable[..., Term] = getattr(self, f"_{tree.data}")
        return rule(span, replace(scope, depth=scope.depth + 1), *tree.children)

    def truth(self, tree: Syntax, scope: Scope) -> Node:
        return self.term(tree, scope).expect("truth")

    def _number(self, span: Span, scope: Scope, token: Token) -> Term:
        return Term(Constant(span, number(token)), "number")

    def _string(self, span: Span, scope: Scope, token: Token) -> Term:
        return Term(Constant(span, unquote(token)), "string")

    def _group(self, span: Span, scope: Scope, body: Syntax) -> Term:
        return self.term(body, scope)

    def _name(self, span: Span, scope: Scope, name: Token, *fields: Token) -> Term:
        term = self._meaning(span_of(self._source, name), scope, str(name))
        for field in fields:
            place = span_of(self._source, field)
            blame = replace(place, start=place.start + 1)
            term = names.attribute(
                self._schema, replace(span, end=place.end), term, field[1:], blame
            )
        return term

    def _meaning(self, span: Span, scope: Scope, name: str) -> Term:
        if name in BUILT_IN_NAMES:
            return temporal.built_in(span, scope, name)
        if definition := scope.definition(name):
            self.used_definitions.add(name)
            term = self.term(definition.body, scope.inside(definition))
        elif name in scope.variables:
            term = scope.variables[name]
        else:
            return names.look_up(self._schema, span, name, scope.names())
        return replace(term, node=replace(term.node, span=span))

    def _instance(self, span: Span, scope: Scope, name: Token, index: Syntax) -> Term:
        return names.ensemble(self._schema, span, str(name), self.term(index, scope))

    def _minus(self, span: Span, scope: Scope, sign: Token, body: Syntax) -> Term:
        return Term(temporal.negated(span, self.term(body, scope).expect("number")), "number")

    def _binary(self, span: Span, scope: Scope, first: Syntax, sign: Token, second: Syntax) -> Term:
        left, right = self.term(first, scope), self.term(second, scope)
        symbol = _OPERATORS.get(sign.type, sign.type.lower())
        if symbol in ("union", "intersect") or (symbol == "-" and sets.is_set(left)):
            return sets.combine(span, symbol, left, right)
        a, b = left.expect("number"), right.expect("number")
        if symbol in _FOLDABLE and isinstance(a, Constant) and isinstance(b, Constant):
            return Term(Constant(span, _FOLDABLE[symbol](_real(a), _real(b))), "number")
        return Term(Apply(span, symbol, (a, b)), "number")

    def _comparison(self, span: Span, scope: Scope, first: Syntax, sign: Token, *rest: Any) -> Term:
        if len(rest) > 1:
            raise refusal(span, "Comparisons do not chain. Join them with `and`.")
        left, right = self.term(first, scope), self.term(rest[0], scope)
        symbol = _RELATIONS.get(sign, str(sign))
        if sign.type == "SUBSET":
            node = sets.subset(span, left, right)
        elif sign.type != "RELATION":
            node = sets.membership(span, left, right)
        elif symbol not in ("==", "!="):
            return truth(Compare(span, symbol, left.expect("number"), right.expect("number")))
        elif sets.is_set(left) and sets.is_set(right):
            node = sets.same_members(span, left, right)
        else:
            return truth(equality(span, symbol, left, right))
        return truth(Not(span, node) if sign.type == "NOT_IN" or symbol == "!=" else node)

    def _negation(self, span: Span, scope: Scope, body: Syntax) -> Term:
        return truth(Not(span, self.truth(body, scope)))

    def _implies(self, span: Span, scope: Scope, left: Syntax, right: Syntax) -> Term:
        sides = self.truth(left, scope), self.truth(right, scope)
        return truth(core.Connective(span, "implies", *sides))

    def _conjunction(self, span: Span, scope: Scope, *operands: Syntax) -> Term:
        return truth(self._joined(scope, "and", operands))

    def _disjunction(self, span: Span, scope: Scope, *operands: Syntax) -> Term:
        return truth(self._joined(scope, "or", operands))

    def _joined(self, scope: Scope, word: Literal["and", "or"], trees: tuple[Syntax, ...]) -> Node:
        if len(trees) == 1:
            return self.truth(trees[0], scope)
        half = len(trees) // 2
        span = Span(self._source, trees[0].meta.start_pos, trees[-1].meta.end_pos)
        return chain(
            span, word, [self._joined(scope, word, s) for s in (trees[:half], trees[half:])]
        )

    def _until(self, span: Span, scope: Scope, first: Syntax, word: Token, *rest: Any) -> Term:
        if len(rest) > 1:
            raise refusal(span, "`until` and `since` do not chain. Add parentheses.")
        scope = replace(scope, window=None)
        left, right = self.truth(first, scope), self.truth(rest[0], scope)
        reach = Reach(left.free | right.free, word == "since", True, not right.names_ensemble)
        return truth(core.Until(span, left, right, reach))

    def _word(self, span: Span, scope: Scope, word: Token, body: Syntax) -> Term:
        return truth(temporal.word(span, str(word), self.truth(body, replace(scope, window=None))))

    def _within(self, span: Span, scope: Scope, n: Syntax, t: Syntax, tree: Syntax) -> Term:
        body = self.truth(tree, replace(scope, window=None))
        reach = temporal.reach_of(body, past=temporal.starts_with_minus(t, scope))
        times, length = (
            self.term(b, replace(scope, window=reach)).expect("number") for b in (n, t)
        )
        length = temporal.negated(length.span, length) if reach.past else length
        return truth(core.Window(span, times, length, body, reach))

    def _size(self, span: Span, scope: Scope, domain: Syntax) -> Term:
        return Term(sets.size(span, self.term(domain, scope)), "number")

    def _listed(self, span: Span, scope: Scope, *items: Syntax) -> Term:
        return sets.listed(span, [self.term(item, scope) for item in items])

    def _quantifier(
        self, span: Span, scope: Scope, word: Token, name: Token, _: Token, of: Syntax, body: Syntax
    ) -> Term:
        domain, universal = self.term(of, scope), word.type == "FORALL"
        if domain.kind == "listed":
            cases = [self.truth(body, scope.binding(name, x)) for x in domain.by_value().values()]
            return truth(chain(span, "and" if universal else "or", cases))
        variable, inner = self._bind(scope, name, domain)
        return truth(
            core.Quantifier(span, variable, domain.node, self.truth(body, inner), universal)
        )

    def _filter(self, span: Span, scope: Scope, binding: Syntax, body: Syntax) -> Term:
        name, domain = self._binding(binding, scope)
        variable, inner = self._bind(scope, name, domain)
        return replace(
            domain, node=core.Filter(span, variable, domain.node, self.truth(body, inner))
        )

    def _aggregate(self, span: Span, scope: Scope, word: Token, head: Syntax, tree: Syntax) -> Term:
        if word not in _AGGREGATES:
            problem = f"`{word}` is not a function over a set.{did_you_mean(word, _AGGREGATES)}"
            raise refusal(span_of(self._source, word), problem)
        name, domain = self._binding(head, scope)
        variable, inner = self._bind(scope, name, domain)
        body = self.term(tree, inner).expect("number")
        total = core.Aggregate(span, variable, domain.node, body, word.removeprefix("arg"))
        if not word.startswith("arg"):
            return Term(total, "number")
        best = core.Filter(span, variable, domain.node, Compare(span, "==", body, total))
        return replace(domain, node=best)

    def _binding(self, tree: Syntax, scope: Scope) -> tuple[Token, Term]:
        match tree:
            case Tree(
                "comparison", [Tree("name", [Token() as name]), Token("IN"), Tree() as domain]
            ):
                return name, self.term(domain, scope)
        raise refusal(span_of(self._source, tree), "Expected a variable and a set: `x in S`.")

    def _bind(self, scope: Scope, name: Token, domain: Term) -> tuple[str, Scope]:
        span, variable = span_of(self._source, name), sets.fresh_variable(name)
        if name in BUILT_IN_NAMES:
            raise refusal(span, f"`{name}` is a word of FCL. Give the variable another name.")
        domain.expect("set")
        term = Term(core.Variable(span, variable), "component", domain.sets)
        return variable, scope.binding(str(name), term)

    def _call(self, span: Span, scope: Scope, word: Token, *trees: Syntax) -> Term:
        name = str(word)
        if name not in _ARITIES:
            hint = did_you_mean(name, [*_ARITIES, *_AGGREGATES, "within", *temporal.WORDS])
            usage = f"`{name}` runs over a set. Write `{name}(x in S: x.attribute)`."
            problem = usage if name in _AGGREGATES else f"Unknown function `{name}`.{hint}"
            raise refusal(span_of(self._source, word), problem)
        if len(trees) != _ARITIES[name]:
            wanted = "one argument" if _ARITIES[name] == 1 else "two arguments"
            raise refusal(span, f"`{name}` takes {wanted}, not {len(trees)}.")
        terms = [self.term(tree, scope) for tree in trees]
        if name == "prev":
            body = terms[0].expect("number", "string", "truth")
            return Term(core.Prev(span, body), terms[0].kind)
        if name == "removed":
            component = terms[0].node
            if not isinstance(component, core.Variable | core.Named):
                raise refusal(component.span, f"`{component.text}` is not a component.")
            return truth(core.Removed(span, component))
        if name == "distance":
            gaps = (tuple(self._coordinate(term, axis) for term in terms) for axis in "xy")
            return Term(
                Apply(span, "hypot", tuple(Apply(span, "-", gap) for gap in gaps)), "number"
            )
        return Term(Apply(span, name, tuple(term.expect("number") for term in terms)), "number")

    def _coordinate(self, place: Term, axis: str) -> Node:
        span = place.node.span
        return names.attribute(self._schema, span, place, axis, span).expect("number")


def _real(constant: Constant) -> float:
    return float(constant.value) if isinstance(constant.value, int | float) else math.nan
