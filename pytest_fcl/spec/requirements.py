"""FCDSL's definitions, constraints, advice, targets and goals."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from lark import Token

from pytest_fcl.errors import Span, did_you_mean
from pytest_fcl.logic.language.resolve import Resolver
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.syntax import Syntax, number
from pytest_fcl.logic.language.terms import refusal
from pytest_fcl.spec.document import Document, parts, read_number, subtrees
from pytest_fcl.spec.naming import Titles
from pytest_fcl.spec.specification import Constraint, Goal, Target

_STATISTICS = ("mean", "min", "max")
_STATISTIC_HABITS = {"average": "mean", "avg": "mean"}
_ORDERINGS = {"<": "<", "<=": "<=", "≤": "<=", ">": ">", ">=": ">=", "≥": ">="}


def read_requirements(
    document: Document, schema: Schema, metrics: Iterable[str], titles: Titles
) -> tuple[tuple[Constraint, ...], tuple[Target, ...]]:
    resolver = Resolver(document.source, schema)
    constraints, targets = [], []
    for tree in document.declarations:
        with document.collecting():
            if tree.data == "definition":
                resolver.define(tree)
            elif tree.data in ("constraint", "advice"):
                constraints.append(_read_constraint(document, tree, resolver.nested(), titles))
            elif tree.data == "target":
                targets.append(_read_target(document, tree, list(metrics), titles))
    return tuple(constraints), tuple(targets)


def _read_constraint(
    document: Document, tree: Syntax, resolver: Resolver, titles: Titles
) -> Constraint:
    sentence, slug = titles.read(tree)
    span = document.span(parts(tree)[0])
    shares = _read_shares(document, tree)
    for definition in subtrees(tree, "definition"):
        with document.collecting():
            resolver.define(definition)
    for (body,) in map(parts, subtrees(tree, "body")):
        formula = replace(resolver.constraint(body), share=shares.get("cases"))
        return Constraint(sentence, slug, formula, shares.get("runs"), span, tree.data == "advice")
    problem = "This constraint has no formula."
    if resolver.defined:
        problem += " A line that starts `Name =` is a definition; to compare, write `==`."
    raise refusal(span, problem)


def _read_shares(document: Document, tree: Syntax) -> dict[str, float | None]:
    """The shares under the keys `runs` and `cases`, up to 1. None stands for 100%."""
    shares: dict[str, float | None] = {}
    for _, figure, *sign, population in map(parts, subtrees(tree, "share")):
        percent = number(figure)
        if not sign or not 0 < percent <= 100:
            problem = "A share is a percentage above 0 and up to 100"
            document.refuse(figure, f"{problem}, as in `in 95% of {population}`.")
        if population in shares:
            document.refuse(figure, f"This constraint already has a share of {population}.")
        shares[str(population)] = None if percent == 100 else round(percent / 100, 12)
    return shares


def _read_target(document: Document, tree: Syntax, metrics: list[str], titles: Titles) -> Target:
    sentence, slug = titles.read(tree)
    quoted, *_, statistic, metric, relation, figure = parts(tree)
    if statistic not in _STATISTICS:
        hint = did_you_mean(_STATISTIC_HABITS.get(statistic, statistic), _STATISTICS)
        document.refuse(statistic, f"Unknown statistic `{statistic}`.{hint}")
    _check_metric(document, metric, metrics)
    if relation not in _ORDERINGS:
        document.refuse(relation, "A target is a bound. Write `<`, `<=`, `>` or `>=`.")
    operator, bound = _ORDERINGS.get(relation, ""), read_number(document, figure)
    span = document.span(quoted)
    return Target(sentence, slug, str(statistic), str(metric), operator, bound, span)


def read_goals(document: Document, metrics: Collection[str]) -> tuple[Goal, ...]:
    goals = []
    named: dict[str, Span] = {}
    for direction, metric in map(parts, document.all("goal")):
        _check_metric(document, metric, metrics)
        document.declare(named, str(metric), document.span(metric), f"A goal for `{metric}`")
        goals.append(Goal(str(metric), maximize=direction.startswith("max")))
    return tuple(goals)


def _check_metric(document: Document, metric: Token, declared: Collection[str]) -> None:
    if declared and metric not in declared:
        document.refuse(metric, f"Unknown metric `{metric}`.{did_you_mean(metric, declared)}")


def unused_definitions(document: Document) -> tuple[Span, ...]:
    """Told from the text, so that a constraint with a mistake still counts as a use."""
    unused, everywhere = [], set(document.unread_words)
    for tree in document.declarations:
        if tree.data in ("definition", "constraint", "advice"):
            mentioned = {str(parts(one)[0]) for one in tree.find_data("name")}
            everywhere |= mentioned
            names = (_name(document, one) for one in subtrees(tree, "definition"))
            unused += [name for name in names if name.text not in mentioned]
    names = (_name(document, one) for one in document.all("definition"))
    return (*unused, *(name for name in names if name.text not in everywhere))


def refuse_parameters_written_as_definitions(document: Document, unused: Iterable[Span]) -> None:
    """`runs = 50` under an initial state is a definition, and would silently set nothing."""
    idle, under_state = set(unused), False
    for tree in document.declarations:
        if tree.data != "definition":
            under_state = tree.data == "state"
            continue
        name = _name(document, tree)
        if under_state and name in idle and name.text.islower():
            meant = f"{name.text}: {document.span(parts(tree)[1]).text}"
            problem = "This is a definition that nothing uses."
            document.refuse(name, f"{problem} Did you mean `{meant}`?")


def _name(document: Document, definition: Syntax) -> Span:
    return document.span(parts(definition)[0])
