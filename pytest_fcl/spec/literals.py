"""The numbers, strings and truth values that a spec lists."""

import math
import re

from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.logic.language.syntax import Syntax, number, unquote
from pytest_fcl.logic.language.terms import refusal
from pytest_fcl.spec.document import Document, parts

_WORDS = {"true": True, "false": False, "none": None}
_NUMERAL = re.compile(r"\s*-?(0|[1-9][0-9]*)(\.[0-9]+)?\s*")


def read_scalar(document: Document, tree: Syntax) -> Scalar:
    *minus, token = parts(tree)
    span = document.span(tree)
    if token.type == "STRING":
        return unquote(token)
    if token.type == "NAME":
        if token in _WORDS:
            return _WORDS[token]
        meant = token.lower() if token.lower() in _WORDS else f'"{token}"'
        raise refusal(span, f"`{token}` is not a value. Did you mean `{meant}`?")
    if re.match(r"0[0-9]", token):
        problem = f"`{token}` starts with a zero. Write a number without it, and 1,000 as `1000`."
        raise refusal(span, problem)
    value = number(token)
    if math.isinf(value) or (isinstance(value, int) and value >= 10**18):
        raise refusal(span, "This number is too large.")
    return -value if minus else value


def read_setting(document: Document, tree: Syntax) -> Scalar:
    """A value whose type nothing declares, so that a number in quotes would go unnoticed."""
    value = read_scalar(document, tree)
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        problem = f"This is a number given as a string. Did you mean `{value.strip()}`?"
        raise refusal(document.span(tree), problem)
    return value


def read_number(document: Document, tree: Syntax) -> int | float:
    span = document.span(tree)
    value = read_setting(document, tree) if tree.data == "scalar" else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise refusal(span, "A number is needed here.")
    return value
