"""ADSL's `component` and `ensemble` declarations, and the details under them."""

import re
from typing import Any

from pytest_fcl.errors import Span, did_you_mean
from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.logic.language.schema import Fields, Kind
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.language.values import KINDS
from pytest_fcl.spec.document import Document, parts, prose, subtrees
from pytest_fcl.spec.literals import read_scalar
from pytest_fcl.spec.model import Attribute, ComponentType, Ensemble
from pytest_fcl.spec.names import check_public_name, check_python_name, plural

_TYPES: dict[str, Kind] = {"number": "number", "string": "string", "bool": "truth"}
_TYPE_HABITS = {"int": "number", "integer": "number", "float": "number", "text": "string"}
_FILE_NAME = re.compile(r"\S+\.(md|txt)")

_Details = dict[str, list[Any]]
"""What follows each keyword."""


def read_component(document: Document, tree: Syntax) -> ComponentType:
    name, *details = parts(tree)
    own: _Details = {}
    declared: list[tuple[Syntax, _Details]] = []
    for detail in details:
        word, *values = parts(detail)
        if word.type == "ATTRIBUTE":
            declared.append((values[0], {}))
        elif word.type == "PLURAL" or (word.type == "LABEL" and values[0].type == "NAME"):
            _enter(document, own, detail)
        elif declared:
            _enter(document, declared[-1][1], detail)
        elif word.type == "LABEL":
            problem = "A component's `name` is the attribute that holds its id, without quotes."
            document.refuse(values[0], problem)
        else:
            document.refuse(word, f"`{_keyword(word)}` belongs under an `attribute`.")

    check_python_name(document, name, document.span(name))
    id_attribute = str(own.get("name", ["id"])[0])
    if "name" in own:
        check_public_name(document, id_attribute, document.span(own["name"][0]))
    attributes = [_read_attribute(document, path, given) for path, given in declared]
    _check_paths(document, attributes, id_attribute)
    set_name = str(own["plural"][0]) if "plural" in own else plural(name)
    return ComponentType(str(name), set_name, id_attribute, tuple(attributes), document.span(name))


def fields_of(component: ComponentType) -> Fields:
    """What constraints can read of it, besides `id`."""
    own_id: Fields = {} if component.id_attribute == "id" else {component.id_attribute: "any"}
    return own_id | {attribute.path: attribute.kind for attribute in component.attributes}


def values_of(component: ComponentType) -> dict[str, tuple[Scalar, ...]]:
    return {one.path: one.values for one in component.attributes if one.values}


def read_ensemble(document: Document, tree: Syntax, per: ComponentType | None) -> Ensemble:
    name, given = parts(tree)[0], _Details()
    for detail in subtrees(tree, "detail"):
        word, *values = parts(detail)
        if word.type not in ("LABEL", "DESCRIPTION"):
            problem = f"An ensemble has a `name` and a `description`, and no `{_keyword(word)}`."
            document.refuse(word, problem)
        elif values[0].type == "NAME":
            document.refuse(values[0], f'A group\'s name goes in quotes: `"{values[0]}"`.')
        else:
            _enter(document, given, detail)
    if (group := _text(given, "name")) == "":
        document.refuse(given["name"][0], "A group's name cannot be empty.")
    description = _description(document, given)
    return Ensemble(str(name), group or str(name), description, per, document.span(name))


def dotted(path: Syntax) -> str:
    return "".join(parts(path))


def _keyword(token: str) -> str:
    return token.removesuffix(":").rstrip()


def _enter(document: Document, given: _Details, detail: Syntax) -> None:
    word, *values = parts(detail)
    if given.setdefault(_keyword(word), values) is not values:
        document.refuse(word, f"`{_keyword(word)}` is given twice.")


def _text(given: _Details, keyword: str) -> str | None:
    return prose(given[keyword][0]) if keyword in given else None


def _description(document: Document, given: _Details) -> str | None:
    text = _text(given, "description")
    if text and _FILE_NAME.fullmatch(text):
        problem = "The domain description is named at the top, before any component or ensemble."
        document.refuse(given["description"][0], problem)
    return text


def _read_attribute(document: Document, tree: Syntax, given: _Details) -> Attribute:
    path, span, hidden = dotted(tree), document.span(tree), "hidden" in given
    if not hidden:
        for name in path.split("."):
            check_public_name(document, name, span)

    kind: Kind = "any"
    for word in given.get("type", ()):
        kind = _TYPES.get(word, "any")
        if kind == "any":
            hint = did_you_mean(_TYPE_HABITS.get(word) or word, _TYPES)
            document.refuse(word, f"Unknown type `{word}`.{hint}")

    values: list[Scalar] = []
    for literal in given.get("values", ()):
        with document.collecting():
            values.append(value := read_scalar(document, literal))
            if kind not in ("any", KINDS.get(type(value), kind)):
                document.refuse(literal, f"`{path}` is a {given['type'][0]}, and this is not.")
    kinds = {KINDS[type(value)] for value in values if value is not None}
    if kind == "any" and len(kinds) == 1:
        kind = kinds.pop()
    description = _description(document, given)
    return Attribute(path, _text(given, "name"), description, kind, tuple(values), hidden, span)


def _check_paths(document: Document, attributes: list[Attribute], id_attribute: str) -> None:
    taken: dict[str, Span] = {}
    for attribute in attributes:
        document.claim(taken, attribute.path, attribute.span, f"The attribute `{attribute.path}`")
    for path, span in taken.items():
        outer = path.rpartition(".")[0]
        while outer and outer not in taken and outer not in ("id", id_attribute):
            outer = outer.rpartition(".")[0]
        if outer:
            document.refuse(span, f"`{outer}` is a single value, so it has no attributes.")
    for attribute in attributes:
        if attribute.hidden and attribute.path == id_attribute:
            document.refuse(
                attribute.span, "The AM always sees a component's id, so it cannot be hidden."
            )
    if "id" in taken and id_attribute != "id":
        problem = f"`id` is the component's id, which is kept in `{id_attribute}`."
        document.refuse(taken["id"], f"{problem} Choose another name.")
