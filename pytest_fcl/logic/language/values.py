"""The values that a formula can read, and what both evaluators say of the others."""

import json
import math
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from pytest_fcl.logic.language.formula import Node, OfVectors
from pytest_fcl.logic.language.schema import Kind

KINDS: dict[type, Kind] = {
    bool: "truth",
    int: "number",
    float: "number",
    str: "string",
    tuple: "vector",
}

_LONGEST_STRING = 60
_LONGEST_NUMBER_BITS = 2000
"""Python can be set to refuse to print whole numbers that are much longer."""
_MISSING_TYPES = {"NAType", "NaTType", "MaskedConstant"}
"""Those of `pandas.NA`, `pandas.NaT` and `numpy.ma.masked`, by name so as to import neither."""


def plain(value: Any) -> Any:
    """A value from outside as one of Python's own. Every spelling of a missing one is None."""
    if type(value) is float:
        return None if math.isnan(value) else value
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        return plain(value / np.timedelta64(1, "s"))
    if isinstance(value, np.ndarray):
        return _vector(value) if value.ndim else plain(value[()])
    if isinstance(value, list | tuple):
        return _vector(value)
    if isinstance(value, float | np.floating | Decimal):
        return plain(float(value))
    if isinstance(value, np.generic):
        return value.item()
    return value


def _vector(items: Any) -> object:
    """A tuple if all are numbers, and None if one is missing. Anything else is a list."""
    entries = [item if isinstance(item, list | tuple) else plain(item) for item in items]
    types = set(map(type, entries))
    if not entries or not types <= {int, float, type(None)}:
        return entries
    return None if type(None) in types else tuple(entries)


def instance_key(index: object) -> str | None:
    """The key of the ensemble's instance that a value names. JSON's keys are strings."""
    if isinstance(index, float) and index.is_integer():
        index = int(index)
    return str(index) if type(index) in (str, int) else None


def spell(value: object) -> str:
    """A value as FCL writes it."""
    match value:
        case None | bool():
            return str(value).lower()
        case float() if math.isnan(value):
            return "NaN"
        case float():
            return f"{value:.7g}"
        case int() if value.bit_length() > _LONGEST_NUMBER_BITS:
            return f"{Decimal(value):.7g}"
        case int():
            return str(value)
        case str():
            cut = "..." if len(value) > _LONGEST_STRING else ""
            return json.dumps(value[:_LONGEST_STRING] + cut, ensure_ascii=False)
        case tuple():
            return f"[{', '.join(map(spell, value))}]"
    return f"a {type(value).__name__}"


def missing(node: Node, step: int, component: object = None) -> str:
    owner = "" if component is None else f" for {component}"
    return f"Step {step} has no `{node.text}`{owner}, which a constraint reads."


def ill_typed(node: Node, step: int, value: object, wanted: str) -> str:
    guard = f" Guard it: `{node.text} != none implies ...`." if value is None else ""
    return f"In step {step}, `{node.text}` is {spell(value)}, but {wanted} is needed.{guard}"


def misshapen(node: OfVectors, step: int, lengths: Sequence[int]) -> str:
    if node.function == "entry":
        vector = f"`{node.operands[0].text}` has the entries 0 to {lengths[0] - 1}"
        return f"In step {step}, {vector}, so there is no `{node.text}`."
    sides = f"{lengths[0]} and {lengths[1]}"
    return f"In step {step}, the vectors of `{node.text}` have the lengths {sides}."


def read_for(components: Iterable[object]) -> str:
    """A sentence to append to one about a wrong value."""
    ids = " and ".join(map(str, components))
    return f" It was read for {ids}." if ids else ""


def timeless(node: Node) -> str:
    remedy = "Give each step a `time`, in seconds or with a date, or write the bounds in steps."
    return f"`{node.text}` needs the time, but the steps have none. {remedy}"


def incomparable(node: Node, step: int, left: object, right: object) -> str:
    sides = f"{spell(left)} with {spell(right)}"
    return f"In step {step}, `{node.text}` compares {sides}, which are not of one type."
