"""ADSL's `component` and `ensemble` declarations, with their attributes and parameters."""

import math
import re
from collections.abc import Iterable
from typing import Any

from pytest_fcl.errors import Span, did_you_mean
from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.logic.language.schema import Kind
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.language.terms import refusal
from pytest_fcl.logic.language.values import KINDS
from pytest_fcl.spec.document import (
    Document,
    dotted,
    parts,
    prose,
    read_number,
    read_scalar,
    subtrees,
)
from pytest_fcl.spec.naming import check_public_name, check_python_name, plural
from pytest_fcl.spec.specification import Attribute, ComponentType, Ensemble, Range

_TYPES: dict[str, Kind] = {
    "number": "number",
    "integer": "number",
    "string": "string",
    "bool": "truth",
    "vector": "vector",
}
_TYPE_HABITS = {"float": "number", "text": "string", "list": "vector", "array": "vector"}
_FILE_NAME = re.compile(r"\S+\.(md|txt)")
_ARGUMENTS_OF_ASSIGN_GROUP = ("self", "component", "group_id")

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
        elif word.type in ("PARAMETER", "RANGE"):
            problem = f"A component has no `{_keyword(word)}`."
            document.refuse(word, f"{problem} What the AM sets is a parameter of an ensemble.")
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


def read_ensemble(document: Document, tree: Syntax, per: ComponentType | None) -> Ensemble:
    name = parts(tree)[0]
    own: _Details = {}
    declared: list[tuple[Syntax, _Details]] = []
    parameter_column = 0
    for detail in subtrees(tree, "detail"):
        word, *values = parts(detail)
        column = document.span(word).column
        if word.type == "PARAMETER":
            declared.append((values[0], {}))
            parameter_column = column
        elif word.type in ("ATTRIBUTE", "PLURAL", "HIDDEN"):
            problem = "An ensemble has a `name`, a `description` and parameters"
            document.refuse(word, f"{problem}, and no `{_keyword(word)}`.")
        elif word.type == "LABEL" and values[0].type == "NAME":
            document.refuse(values[0], f'This name goes in quotes: `"{values[0]}"`.')
        elif word.type == "LABEL" and "name" not in own and column <= parameter_column:
            problem = "This would name the parameter above it."
            document.refuse(word, f"{problem} Put the group's name before its first parameter.")
        elif declared:
            _enter(document, declared[-1][1], detail)
        elif word.type in ("LABEL", "DESCRIPTION"):
            _enter(document, own, detail)
        else:
            document.refuse(word, f"`{_keyword(word)}` belongs under a `parameter`.")

    group = _text(own, "name")
    if group == "":
        document.refuse(own["name"][0], "A group's name cannot be empty.")
    parameters = tuple(_read_attribute(document, path, given) for path, given in declared)
    _check_parameter_names(document, parameters)
    description = _description(document, own)
    span = document.span(name)
    return Ensemble(str(name), group or str(name), description, per, span, parameters)


def _keyword(token: str) -> str:
    return token.removesuffix(":").rstrip()


def _enter(document: Document, given: _Details, detail: Syntax) -> None:
    word, *values = parts(detail)
    if _keyword(word) in given:
        document.refuse(word, f"`{_keyword(word)}` is given twice.")
    given.setdefault(_keyword(word), values)


def _text(given: _Details, keyword: str) -> str | None:
    return prose(given[keyword][0]) if keyword in given else None


def _description(document: Document, given: _Details) -> str | None:
    text = _text(given, "description")
    if text and _FILE_NAME.fullmatch(text):
        problem = "The domain description is named at the top, before any component or ensemble."
        document.refuse(given["description"][0], problem)
    return text


def _read_attribute(document: Document, tree: Syntax, given: _Details) -> Attribute:
    """An attribute or a parameter: they have the same details."""
    path, span = dotted(tree), document.span(tree)
    if "hidden" not in given:
        for name in path.split("."):
            check_public_name(document, name, span)

    type_name = _read_type(document, given)
    values = _read_values(document, path, type_name, given.get("values", ()))
    ranges: tuple[Range, ...] = ()
    length = None
    with document.collecting():
        ranges = _read_ranges(document, type_name, given)
        length = _read_length(document, type_name, given)
    if "optional" in given and values and None not in values:
        values += (None,)
    return Attribute(
        path=path,
        name=_text(given, "name"),
        description=_description(document, given),
        kind=_TYPES.get(type_name) or _kind_of(values),
        values=values,
        hidden="hidden" in given,
        span=span,
        optional="optional" in given or None in values,
        whole=type_name == "integer",
        ranges=ranges,
        length=length,
    )


def _read_type(document: Document, given: _Details) -> str:
    """Empty if the declaration leaves it open."""
    if "type" not in given:
        return "number" if "range" in given else ""
    (word,) = given["type"]
    if word not in _TYPES:
        hint = did_you_mean(_TYPE_HABITS.get(word) or word, _TYPES)
        document.refuse(word, f"Unknown type `{word}`.{hint}")
    return str(word)


def _read_values(
    document: Document, path: str, type_name: str, literals: Iterable[Syntax]
) -> tuple[Scalar, ...]:
    values = []
    for literal in literals:
        with document.collecting():
            value = read_scalar(document, literal)
            values.append(value)
            if value is None or type_name not in _TYPES:
                continue
            if type_name == "integer" and type(value) is not int:
                document.refuse(literal, f"`{path}` is an integer, and this is not.")
            elif KINDS[type(value)] != _TYPES[type_name]:
                document.refuse(literal, f"`{path}` is a {type_name}, and this is not.")
    return tuple(values)


def _kind_of(values: tuple[Scalar, ...]) -> Kind:
    kinds = {KINDS[type(value)] for value in values if value is not None}
    return kinds.pop() if len(kinds) == 1 else "any"


def _read_ranges(document: Document, type_name: str, given: _Details) -> tuple[Range, ...]:
    ranges: list[Range] = []
    for tree in given.get("range", ()):
        span = document.span(tree)
        low, high = (_read_end(document, end) for end in parts(tree))
        if type_name in ("string", "bool"):
            raise refusal(span, f"A {type_name} has no range. List its `values`.")
        if "values" in given:
            raise refusal(span, "Give either a `range` or `values`.")
        if ranges and type_name != "vector":
            raise refusal(span, "Only a `vector` has several ranges, one for each entry.")
        if low > high:
            raise refusal(span, f"This range is empty. Did you mean `{Range(high, low)}`?")
        if type_name == "integer" and any(math.isfinite(end) and end % 1 for end in (low, high)):
            raise refusal(span, "The range of an integer has whole ends.")
        ranges.append(Range(low, high))
    return tuple(ranges)


def _read_end(document: Document, end: Syntax) -> float:
    if end.data == "endless":
        return -math.inf if parts(end) else math.inf
    return read_number(document, end)


def _read_length(document: Document, type_name: str, given: _Details) -> int | None:
    """Several ranges say how long a vector is, as `length` does."""
    range_count = len(given.get("range", ()))
    if "length" not in given:
        return range_count if range_count > 1 else None
    (tree,) = given["length"]
    span, length = document.span(tree), read_number(document, tree)
    if type_name != "vector":
        raise refusal(span, "Only a `type vector` has a length.")
    if not isinstance(length, int) or length < 1:
        raise refusal(span, "A length is a whole number, 1 or more.")
    if range_count not in (0, 1, length):
        raise refusal(span, f"There are {range_count} ranges. Give one, or one for each entry.")
    return length


def _check_paths(document: Document, attributes: list[Attribute], id_attribute: str) -> None:
    taken: dict[str, Span] = {}
    for attribute in attributes:
        document.declare(taken, attribute.path, attribute.span, f"The attribute `{attribute.path}`")
        if attribute.hidden and attribute.path == id_attribute:
            problem = "The AM always sees a component's id, so it cannot be hidden."
            document.refuse(attribute.span, problem)
    single_values = {*taken, "id", id_attribute}
    for path, span in taken.items():
        for outer in sorted(single_values):
            if path.startswith(f"{outer}."):
                document.refuse(span, f"`{outer}` is a single value, so it has no attributes.")
    if "id" in taken and id_attribute != "id":
        problem = f"`id` is the component's id, which is kept in `{id_attribute}`."
        document.refuse(taken["id"], f"{problem} Choose another name.")


def _check_parameter_names(document: Document, parameters: tuple[Attribute, ...]) -> None:
    taken: dict[str, Span] = {}
    for parameter in parameters:
        name, span = parameter.path, parameter.span
        document.declare(taken, name, span, f"The parameter `{name}`")
        if "." in name:
            document.refuse(span, "A parameter's name has no dots. For a point, use `type vector`.")
        if name in _ARGUMENTS_OF_ASSIGN_GROUP:
            problem = f"`{name}` is already an argument of `assign_group`."
            document.refuse(span, f"{problem} Choose another name.")
