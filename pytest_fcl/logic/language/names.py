"""What a name or a dotted path means in a schema."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from pytest_fcl.errors import Span, did_you_mean, misspelt
from pytest_fcl.logic.language.formula import (
    Attribute,
    Ensemble,
    Named,
    Population,
    Signal,
    Time,
    Variable,
)
from pytest_fcl.logic.language.schema import Fields, Schema, in_any_case
from pytest_fcl.logic.language.terms import NOUNS, Term, TermKind, numeric, refusal

_IDS_TO_SUGGEST = 200


def look_up(schema: Schema, span: Span, name: str, others: Iterable[str]) -> Term:
    """`others` are the names in scope that the schema does not know, for the suggestion."""
    signals = _children(schema.values, "")
    _refuse_unquoted(span, signals)
    if name in schema.components:
        return Term(Population(span, name), "set", frozenset({name}))
    if name in schema.ensembles:
        return ensemble(schema, span, name, None)
    path = in_any_case(name, schema.values) if schema.is_table and name != "TIME" else name
    kind = _kind_at(schema.values, path)
    if kind:
        return Term(Signal(span, path), kind)
    if name in schema.named:
        return Term(Named(span, name), "component", frozenset({schema.named[name]}))
    if name == "TIME":  # last, since a spec or a trace may use this name for its own
        return numeric(Time(span))
    known = [*schema.components, *schema.ensembles, *islice(schema.named, _IDS_TO_SUGGEST)]
    known += [*signals, *others, "TIME"]
    raise refusal(span, f"Unknown name `{name}`.{_hint(name, known)}")


def ensemble(schema: Schema, span: Span, name: str, instance: Term | None) -> Term:
    found = schema.ensembles[name]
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

    path = prefix + name
    if schema.is_table and path != "id":
        path = in_any_case(path, schema.values)
    places = _fields_of(schema, owner)
    types = [schema.components[one] for one in owner.sets]
    known = [child for fields in places for child in _children(fields, prefix)]
    _refuse_unquoted(blame, known)
    kinds = set(filter(None, (_kind_at(fields, path) for fields in places)))
    if not kinds and not any(one.unseen for one in types):
        problem = f"`{owner.node.text}` has no attribute `{name}`."
        raise refusal(blame, problem + _hint(name, known))
    if isinstance(node, Attribute):
        node = replace(node, is_parameter=any(path in one.parameters for one in types))
    kind = kinds.pop() if len(kinds) == 1 else "any"
    return Term(replace(node, span=span, path=path), kind, owner.sets)


def may_be_vector(schema: Schema, term: Term) -> bool:
    """It is one, or its kind is open and it is known to have no attributes."""
    if term.kind != "any" or not isinstance(term.node, Attribute | Signal):
        return term.kind in ("vector", "any")
    if any(schema.components[one].unseen for one in term.sets):
        return False
    return not any(_children(fields, f"{term.node.path}.") for fields in _fields_of(schema, term))


def _fields_of(schema: Schema, owner: Term) -> list[Fields]:
    if isinstance(owner.node, Signal):
        return [schema.values]
    return [{"id": "any"}, *(schema.components[one].attributes for one in owner.sets)]


def _refuse_unquoted(span: Span, known: list[str]) -> None:
    """Without backticks, `cpu-load` would read as a difference."""
    text = span.source.text
    for name in map(str.rstrip, known):
        end = span.start + len(name)
        goes_on = end > span.end and not name.isidentifier()
        if goes_on and text.startswith(name, span.start) and not text[end : end + 1].isalnum():
            raise refusal(replace(span, end=end), _in_backticks(name))


def _hint(name: str, known: list[str]) -> str:
    meant = misspelt(name, known)
    if meant and not meant.isidentifier():
        return f" {_in_backticks(meant)}"
    return did_you_mean(name, known)


def _in_backticks(name: str) -> str:
    return f"A name such as `{name}` is written in backticks, as it is here."


def _kind_at(fields: Fields, path: str) -> TermKind | None:
    if path not in fields and _children(fields, f"{path}."):
        return "record"
    return fields.get(path)


def _children(fields: Fields, prefix: str) -> list[str]:
    return [path[len(prefix) :].partition(".")[0] for path in fields if path.startswith(prefix)]
