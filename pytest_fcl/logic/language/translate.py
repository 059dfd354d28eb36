"""From a parse tree to typed core nodes. Each `_rule` method reads the grammar's rule."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from lark import Token, Tree

from pytest_fcl import limits
from pytest_fcl.errors import Reworded, Source, Span, did_you_mean, misspelt
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language import functions, intervals, names, sets, temporal
from pytest_fcl.logic.language.formula import Compare, Constant, Interval, Node, Not
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.scope import BUILT_IN_NAMES, Scope
from pytest_fcl.logic.language.syntax import Syntax, number, span_of, unquote
from pytest_fcl.logic.language.terms import Term, chain, equality, numeric, refusal, truth

_RELATIONS = {"=": "==", "≠": "!=", "≤": "<=", "≥": ">="}
_OPERATORS = {"PLUS": "+", "MINUS": "-", "TIMES": "*", "DIVIDE": "/"}
_AGGREGATES = ("sum", "min", "max", "mean", "argmax", "argmin")
_COUNT_USAGE = (
    "`count` counts steps, as in `count[0, 1min](error)`. The members of a set are `|S|`."
)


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
        return numeric(Constant(span, number(token)))

    def _duration(self, span: Span, scope: Scope, token: Token) -> Term:
        return numeric(intervals.duration(span))

    def _string(self, span: Span, scope: Scope, token: Token) -> Term:
        return Term(Constant(span, unquote(token)), "string")

    def _group(self, span: Span, scope: Scope, body: Syntax) -> Term:
        return self.term(body, scope)

    def _name(self, span: Span, scope: Scope, name: Token, *fields: Token) -> Term:
        place = span_of(self._source, name)
        if name.type == "QUOTED":
            term = names.look_up(self._schema, place, name.strip("`"), ())
        else:
            term = self._meaning(place, scope, str(name))
        for field in fields:
            place = span_of(self._source, field)
            blame = replace(place, start=place.start + 1)
            so_far = replace(span, end=place.end)
            term = names.attribute(self._schema, so_far, term, field[1:].strip("`"), blame)
        return term

    def _meaning(self, span: Span, scope: Scope, name: str) -> Term:
        if name in BUILT_IN_NAMES:
            return temporal.built_in(span, scope, name)
        definition = scope.definition(name)
        if definition:
            self.used_definitions.add(name)
            term = self.term(definition.body, scope.inside(definition))
        elif name in scope.variables:
            term = scope.variables[name]
        else:
            return names.look_up(self._schema, span, name, scope.names())
        return replace(term, node=replace(term.node, span=span))

    def _indexed(self, span: Span, scope: Scope, whole: Syntax, index: Syntax) -> Term:
        """An instance of an ensemble, or an entry of a vector."""
        name = _bare_name(whole)
        if name in self._schema.ensembles:
            return names.ensemble(self._schema, span, name, self.term(index, scope))
        return functions.entry(span, self.term(whole, scope), self.term(index, scope))

    def _minus(self, span: Span, scope: Scope, sign: Token, body: Syntax) -> Term:
        return numeric(functions.negated(span, self.term(body, scope).expect("number")))

    def _binary(self, span: Span, scope: Scope, first: Syntax, sign: Token, second: Syntax) -> Term:
        left, right = self.term(first, scope), self.term(second, scope)
        symbol = _OPERATORS.get(sign.type, sign.type.lower())
        if symbol in ("union", "intersect") or (symbol == "-" and sets.is_set(left)):
            return sets.combine(span, symbol, left, right)
        operands = left.expect("number"), right.expect("number")
        return numeric(functions.arithmetic(span, symbol, *operands))

    def _comparison(self, span: Span, scope: Scope, first: Syntax, sign: Token, *rest: Any) -> Term:
        if len(rest) > 1:
            raise refusal(span, "Comparisons do not chain. Join them with `and`.")
        left, right = self.term(first, scope), self.term(rest[0], scope)
        symbol = _RELATIONS.get(sign, str(sign))
        if sign.type == "SUBSET":
            return truth(sets.subset(span, left, right))
        if sign.type == "IN":
            return truth(sets.membership(span, left, right))
        if sign.type == "NOT_IN":
            return truth(Not(span, sets.membership(_with_sign(span, sign, "in"), left, right)))
        if symbol not in ("==", "!="):
            return truth(Compare(span, symbol, left.expect("number"), right.expect("number")))
        if not (sets.is_set(left) and sets.is_set(right)):
            return truth(equality(span, symbol, left, right))
        if symbol == "!=":
            return truth(Not(span, sets.same_members(_with_sign(span, sign, "=="), left, right)))
        return truth(sets.same_members(span, left, right))

    def _negation(self, span: Span, scope: Scope, body: Syntax) -> Term:
        return truth(Not(span, self.truth(body, scope)))

    def _implies(self, span: Span, scope: Scope, left: Syntax, right: Syntax) -> Term:
        sides = self.truth(left, scope), self.truth(right, scope)
        return truth(core.Connective(span, "implies", *sides))

    def _iff(self, span: Span, scope: Scope, *sides: Syntax) -> Term:
        if len(sides) > 2:
            raise refusal(span, "`iff` does not chain. Add parentheses.")
        parts_before = self._parts
        left, right = (self.truth(side, scope) for side in sides)
        self._parts += self._parts - parts_before  # each side is used twice
        both = chain(span, "and", [left, right])
        neither = chain(span, "and", [Not(span, left), Not(span, right)])
        return truth(chain(span, "or", [both, neither]))  # one claim, whose cases are all steps

    def _conjunction(self, span: Span, scope: Scope, *operands: Syntax) -> Term:
        return truth(self._joined(scope, "and", operands))

    def _disjunction(self, span: Span, scope: Scope, *operands: Syntax) -> Term:
        return truth(self._joined(scope, "or", operands))

    def _joined(self, scope: Scope, word: Literal["and", "or"], trees: tuple[Syntax, ...]) -> Node:
        if len(trees) == 1:
            return self.truth(trees[0], scope)
        half = len(trees) // 2
        span = Span(self._source, trees[0].meta.start_pos, trees[-1].meta.end_pos)
        sides = [self._joined(scope, word, side) for side in (trees[:half], trees[half:])]
        return chain(span, word, sides)

    def _until(self, span: Span, scope: Scope, first: Syntax, word: Token, *rest: Any) -> Term:
        if any(isinstance(part, Token) for part in rest):
            raise refusal(span, "`until` and `since` do not chain. Add parentheses.")
        *bounds, second = rest
        scope = replace(scope, window=None)
        left, right = self.truth(first, scope), self.truth(second, scope)
        reach = temporal.reach_of(right, word == "since", True, self._bounds(scope, *bounds))
        reach = replace(reach, components=left.free | right.free)
        return truth(core.Until(span, left, right, reach))

    def _word(self, span: Span, scope: Scope, word: Token, *rest: Syntax) -> Term:
        *bounds, body = rest
        scope = replace(scope, window=None)
        interval = self._bounds(scope, *bounds)
        return truth(temporal.word(span, str(word), self.truth(body, scope), interval))

    def _count(self, span: Span, scope: Scope, word: Syntax, bounds: Syntax, tree: Syntax) -> Term:
        if _bare_name(word) != "count":
            place = span_of(self._source, word)
            hint = did_you_mean(place.text, ["count", *temporal.WORDS_WITH_BOUNDS])
            raise refusal(place, f"`{place.text}` takes no bounds.{hint}")
        scope = replace(scope, window=None)
        body = self.truth(tree, scope)
        reach = temporal.reach_of(body, True, True, self._bounds(scope, bounds))
        return numeric(core.Occurrences(span, body, reach))

    def _bounds(self, scope: Scope, tree: Any = None) -> Interval | None:
        if tree is None:
            return None
        first, last = (self.term(end, scope).expect("number") for end in tree.children)
        return intervals.between(span_of(self._source, tree), first, last)

    def _within(self, span: Span, scope: Scope, n: Syntax, t: Syntax, tree: Syntax) -> Term:
        body = self.truth(tree, replace(scope, window=None))
        reach = temporal.reach_of(body, past=temporal.starts_with_minus(t, scope))
        in_bounds = replace(scope, window=reach)
        times = self.term(n, in_bounds).expect("number")
        length = self.term(t, in_bounds).expect("number")
        if intervals.is_in_seconds(times):
            problem = "The first bound is a number of steps. For a time, write `eventually[a, b]`."
            raise refusal(times.span, problem)
        if reach.past:
            length = functions.negated(length.span, length)
        if intervals.is_in_seconds(length):
            reach = replace(reach, interval=intervals.up_to(length))
            length = core.Count(length.span, reach)
        return truth(core.Window(span, times, length, body, reach))

    def _size(self, span: Span, scope: Scope, domain: Syntax) -> Term:
        return numeric(sets.size(span, self.term(domain, scope)))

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
        claim = self.truth(body, inner)
        return truth(core.Quantifier(span, variable, domain.node, claim, universal))

    def _filter(self, span: Span, scope: Scope, binding: Syntax, body: Syntax) -> Term:
        name, domain = self._binding(binding, scope)
        variable, inner = self._bind(scope, name, domain)
        condition = self.truth(body, inner)
        return replace(domain, node=core.Filter(span, variable, domain.node, condition))

    def _aggregate(self, span: Span, scope: Scope, word: Token, head: Syntax, tree: Syntax) -> Term:
        if word not in _AGGREGATES:
            problem = f"`{word}` is not a function over a set.{did_you_mean(word, _AGGREGATES)}"
            if word == "count":
                problem = _COUNT_USAGE
            raise refusal(span_of(self._source, word), problem)
        name, domain = self._binding(head, scope)
        variable, inner = self._bind(scope, name, domain)
        body = self.term(tree, inner).expect("number")
        total = core.Aggregate(span, variable, domain.node, body, word.removeprefix("arg"))
        if not word.startswith("arg"):
            return numeric(total)
        best = core.Filter(span, variable, domain.node, Compare(span, "==", body, total))
        return replace(domain, node=best)

    def _binding(self, tree: Syntax, scope: Scope) -> tuple[Token, Term]:
        match tree:
            case Tree("comparison", [Tree("name", [Token() as name]), Token("IN"), Tree() as of]):
                return name, self.term(of, scope)
        raise refusal(span_of(self._source, tree), "Expected a variable and a set: `x in S`.")

    def _bind(self, scope: Scope, name: Token, domain: Term) -> tuple[str, Scope]:
        span, variable = span_of(self._source, name), sets.fresh_variable(name)
        if name in BUILT_IN_NAMES:
            raise refusal(span, f"`{name}` is a word of FCL. Give the variable another name.")
        domain.expect("set")
        term = Term(core.Variable(span, variable), "component", domain.sets)
        return variable, scope.binding(str(name), term)

    def _call(self, span: Span, scope: Scope, word: Token, *trees: Syntax) -> Term:
        if word not in functions.ARITIES:
            raise refusal(span_of(self._source, word), _no_such_function(word))
        arguments = [self.term(tree, scope) for tree in trees]
        return functions.call(self._schema, span, str(word), arguments)


def _with_sign(span: Span, sign: Token, other: str) -> Span:
    """What `not in` or `!=` denies has the opposite value, so it must not have the same text."""
    text, place = span.source.text, span_of(span.source, sign)
    wording = f"{text[span.start : place.start]} {other} {text[place.end : span.end]}"
    return Reworded(span.source, span.start, span.end, wording)


def _bare_name(tree: Syntax) -> str:
    """Empty if the tree is anything but one name."""
    match tree:
        case Tree("name", [Token() as name]):
            return name.strip("`")
    return ""


def _no_such_function(name: str) -> str:
    if name in _AGGREGATES:
        return f"`{name}` runs over a set. Write `{name}(x in S: x.attribute)`."
    if name == "count":
        return _COUNT_USAGE
    known = sorted({*functions.ARITIES, *_AGGREGATES})
    close = misspelt(name, [*known, "within", *temporal.WORDS])
    if close and len(name) >= min(len(close), 4):  # `sqr` is short for a square, not for its root
        return f"Unknown function `{name}`. Did you mean `{close}`?"
    return f"Unknown function `{name}`. The functions are {', '.join(known)}."
