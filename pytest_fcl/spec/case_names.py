"""The name of a case: a seed, and how the search steered the run of that seed, if it did.

Specs store these names, so what one means must never change.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from pytest_fcl import limits
from pytest_fcl.errors import FclError

LAST_POSITION = 4095
DEEPEST_PUSH = 24

_NAME = re.compile(r"([0-9]{1,20})(?:-([0-9a-v]{2,}))?")
_LAST_DIGITS = "0123456789abcdef"
_OTHER_DIGITS = "ghijklmnopqrstuv"


class Dial(NamedTuple):
    """Sets a swept parameter, from its lowest value at 0 to its highest at `LAST_POSITION`."""

    parameter: int
    """From `parameter_key`."""
    position: int


class Roll(NamedTuple):
    """Gives one step other draws."""

    step: int
    variant: int


class Push(NamedTuple):
    """Moves some consecutive draws, in some consecutive steps, towards one end of their range."""

    step: int
    steps: int
    draw: int
    """Counted from 0 in each step."""
    draws: int
    upwards: int
    depth: int
    """The draws fall into the outermost 1 / 2**depth of the range."""


Edit = Dial | Roll | Push
_KINDS: tuple[type[Edit], ...] = (Dial, Roll, Push)


class CaseName(NamedTuple):
    seed: int
    edits: tuple[Edit, ...] | None = None
    """None for a plain seed. With edits, even with none, each step has a seed of its own."""

    def __str__(self) -> str:
        if self.edits is None:
            return str(self.seed)
        numbers = []
        for edit in self.edits:
            numbers += [edit[0] * len(_KINDS) + _KINDS.index(type(edit)), *edit[1:]]
        text = f"{self.seed}-{''.join(map(_spell, numbers))}"
        return text + _check_digits(text)


def parameter_key(name: str) -> int:
    return crc32(name.encode()) % 4096


def read_case_name(text: str) -> CaseName:
    match = _NAME.fullmatch(text.strip().lower())
    if not match or int(match[1]) > limits.SEED:
        raise FclError(
            f"`{text}` is no case. Give a seed from 0 to {limits.SEED:,}, or a name that the "
            "search printed."
        )
    seed, code = int(match[1]), match[2]
    if code is None:
        return CaseName(seed)
    try:
        name = CaseName(seed, tuple(_read_edits(code[:-2])))
    except (TypeError, ValueError):
        name = CaseName(seed)
    if str(name) != match[0]:
        raise FclError(f"The case `{text}` is mistyped or cut short. Copy its whole name.")
    return name


def _spell(number: int) -> str:
    """Hexadecimal, with other letters for all digits but the last, so it needs no separator."""
    digits = f"{number:x}"
    return digits[:-1].translate(str.maketrans(_LAST_DIGITS, _OTHER_DIGITS)) + digits[-1]


def _read_edits(code: str) -> Iterator[Edit]:
    to_hexadecimal = str.maketrans(_OTHER_DIGITS, _LAST_DIGITS)
    words = re.findall(f"[{_OTHER_DIGITS}]*[{_LAST_DIGITS}]", code)
    numbers = (int(word.translate(to_hexadecimal), 16) for word in words)
    for head in numbers:
        first, kind_index = divmod(head, len(_KINDS))
        kind = _KINDS[kind_index]
        yield kind(first, *islice(numbers, len(kind._fields) - 1))


def _check_digits(text: str) -> str:
    return f"{crc32(text.encode()) % 256:02x}"
