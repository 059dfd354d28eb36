"""Holds the parameters that an AM gave to `assign_group` against their declarations."""

from dataclasses import replace
from itertools import cycle

from pytest_fcl.am.messages import Given, Stranger
from pytest_fcl.errors import misspelt
from pytest_fcl.logic.language.values import KINDS, spell
from pytest_fcl.spec.specification import Attribute, Range

_LONGEST_VALUE = 200


class ParameterError(Exception):
    """Its text goes on from: assigned a component to a group."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


def read_parameters(
    declared: dict[str, Attribute], given: dict[str, Given], lengths: dict[str, int]
) -> dict[str, Given]:
    """All the declared ones, as the simulator gets them."""
    for name in given:
        if name not in declared:
            problem = f"with `{name[:_LONGEST_VALUE]}`, which is no parameter of that group."
            raise ParameterError("unknown-parameter", f"{problem} {_hint(name, declared)}")
    values: dict[str, Given] = {}
    for name, parameter in declared.items():
        value = given.get(name)
        if name not in given and not parameter.optional:
            advice = f"Pass `{name}=...` to `assign_group`: {parameter.wording}."
            raise ParameterError("missing-parameter", f"without its parameter `{name}`. {advice}")
        if not (value is None and parameter.optional):
            value = _read_value(parameter, value, lengths)
        values[name] = value
    return values


def _hint(name: str, declared: dict[str, Attribute]) -> str:
    close = misspelt(name, declared)
    if close:
        return f"Did you mean `{close}`?"
    names = ", ".join(f"`{one}`" for one in declared)
    return f"It takes {names or 'none'}."


def _read_value(parameter: Attribute, value: Given, lengths: dict[str, int]) -> Given:
    kind = KINDS.get(type(value))
    if parameter.values:
        for listed in parameter.values:
            if listed == value and KINDS.get(type(listed)) == kind:
                return listed
    elif isinstance(value, tuple):
        if parameter.kind == "vector" and value:
            length = parameter.length or lengths.setdefault(parameter.path, len(value))
            if len(value) == length and _within(value, parameter.ranges):
                return tuple(map(float, value))
            parameter = replace(parameter, length=length)
    elif isinstance(value, int | float) and parameter.kind == kind == "number":
        if _within((value,), parameter.ranges):
            if not parameter.whole:
                return float(value)
            if value == int(value):
                return int(value)
    elif kind and parameter.kind in (kind, "any"):
        return value
    problem = f"with `{parameter.path}` as {_shown(value)}, but it must be {parameter.wording}."
    raise ParameterError("bad-parameter", problem)


def _within(numbers: tuple[float, ...], ranges: tuple[Range, ...]) -> bool:
    return all(one.low <= number <= one.high for number, one in zip(numbers, cycle(ranges)))


def _shown(value: Given) -> str:
    """With all its digits, since a rounded value can seem to be in range."""
    if isinstance(value, Stranger):
        return value.text[:_LONGEST_VALUE]
    text = spell(value) if isinstance(value, str) else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
