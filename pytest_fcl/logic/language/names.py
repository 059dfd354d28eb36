"""What a name or a dotted path means in a schema."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from pytest_fcl.errors import Span, did_you_mean
from pytest_fcl.logic.language.formula import (
    Attribute,
    Ensemble,
    Named,
    Population,
    Signal,
    Variable,
)
from pytest_fcl.logic.language.schema import Fields, Schema
from pytest_fcl.logic.language.terms import NOUNS, Term, TermKind, refusal

_IDS_TO_SUGGEST = 200


def look_up(schema: Schema, span: Span, name: str, others: Iterable[str]) -> Term:
    """`others` are the names in scope that the schema does not know, for the suggestion."""
    if name in schema.components:
        return Term(Population(span, name), "set", frozenset({name}))
    if name in schema.ensembles:
        return ensemble(schema, span, name, None)
    if kind := _kind_at(schema.values, name):
        return Term(Signal(span, name), kind)
    if name in schema.named:
        return Term(Named(span, name), "component", frozenset({schema.named[name]}))
    known = [*schema.components, *schema.ensembles, *islice(schema.named, _IDS_TO_SUGGEST)]
    known += [*_children(schema.values, ""), *others]
    raise refusal(span, f"Unknown name `{name}`.{did_you_mean(name, known)}")


def ensemble(schema: Schema, span: Span, name: str, instance: Term | None) -> Term:
    if (found := schema.ensembles.get(name)) is None:
        raise refusal(span, f"Unknown ensemble `{name}`.{did_you_mean(name, schema.ensembles)}")
    if found.indexed and not instance:
        raise refusal(span, f"`{name}` has one instance for each component. Write `{name}[x]`.")
    if instance and not found.indexed:
        raise refusal(span, f"`{name}` has a single instance, so it takes no index.")
    if instance and instance.kind == "component" and found.per not in {None, *instance.sets}:
        problem = f"`{name}` has one instance for each of {found.per}"
        raise refusal(instance.node.span, f"{problem}, and `{instance.node.text}` is not one.")
    index = instance.expect("component", "string", "number") if instance else None
    return Term(Ensemble(span, name, index), "set", frozenset(found.members or schema.components))


def attribute(schema: Schema, span: Span, owner: Term, name: str, blame: Span) -> Term:
    """`owner.name`, written at `span`. A mistake points at `blame`."""
    node = owner.node
    if isinstance(node, Variable | Named):
        node, prefix = Attribute(span, node, ""), ""
    elif isinstance(node, Attribute | Signal):
        prefix = f"{node.path}."
    else:
        raise refusal(blame, f"`{node.text}` is {NOUNS[owner.kind]}, and has no attributes.")

    if isinstance(node, Signal):
        places, unseen = [schema.values], False
    else:
        types = [schema.components[one] for one in owner.sets]
        places = [{"id": "any"}, *(one.attributes for one in types)]
        unseen = any(one.unseen for one in types)
    kinds = {kind for fields in places if (kind := _kind_at(fields, prefix + name))}
    if not kinds and not unseen:
        known = [child for fields in places for child in _children(fields, prefix)]
        problem = f"`{owner.node.text}` has no attribute `{name}`."
        raise refusal(blame, problem + did_you_mean(name, known))
    kind = kinds.pop() if len(kinds) == 1 else "any"
    return Term(replace(node, span=span, path=prefix + name), kind, owner.sets)


def _kind_at(fields: Fields, path: str) -> TermKind | None:
    return fields.get(path) or ("record" if _children(fields, f"{path}.") else None)


def _children(fields: Fields, prefix: str) -> list[str]:
    return [path[len(prefix) :].partition(".")[0] for path in fields if path.startswith(prefix)]
