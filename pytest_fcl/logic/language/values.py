"""The values that a formula can read, and what both evaluators say of the others."""

import json
import math
from enum import Enum

from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.schema import Kind

KINDS: dict[type, Kind] = {bool: "truth", int: "number", float: "number", str: "string"}

_LONGEST_STRING = 60


def plain(value: object) -> object:
    """An enum as its value, and a NumPy scalar as Python's own."""
    if isinstance(value, Enum):
        return plain(value.value)
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return value.item()  # type: ignore[attr-defined]
    return value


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
        case int():
            return str(value)
        case str():
            cut = "..." if len(value) > _LONGEST_STRING else ""
            return json.dumps(value[:_LONGEST_STRING] + cut, ensure_ascii=False)
    return f"a {type(value).__name__}"


def missing(node: Node, step: int, component: object = None) -> str:
    owner = "" if component is None else f" for {component}"
    return f"Step {step} has no `{node.text}`{owner}, which a constraint reads."


def ill_typed(node: Node, step: int, value: object, wanted: str) -> str:
    guard = f" Guard it: `{node.text} != none implies ...`." if value is None else ""
    return f"In step {step}, `{node.text}` is {spell(value)}, but {wanted} is needed.{guard}"


def incomparable(node: Node, step: int, left: object, right: object) -> str:
    sides = f"{spell(left)} with {spell(right)}"
    return f"In step {step}, `{node.text}` compares {sides}, which are not of one type."
