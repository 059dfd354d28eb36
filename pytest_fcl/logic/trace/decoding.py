"""Decodes lines of JSON quickly, by expecting components like those of the lines before."""

from contextlib import suppress
from typing import Any, TypedDict

import msgspec
import numpy as np

from pytest_fcl.logic.trace.columns import Component
from pytest_fcl.logic.trace.validation import STEP_KEYS

_ANY_LINES = msgspec.json.Decoder()


class LineDecoder:
    def __init__(self) -> None:
        self._expecting: msgspec.json.Decoder[Any] | None = None
        self._fits = self._misfits = 0

    def decode(self, text: bytes) -> list[Any]:
        """The value of each line, or nothing if the text needs a closer look."""
        if self._expecting:
            if steps := _decode_whole(self._expecting, text):
                self._fits += 1
                return steps
            self._expecting = None
            self._misfits += 1
        values = _decode_whole(_ANY_LINES, text)
        if self._misfits < 8 + self._fits // 4:  # a misfit is decoded twice
            with suppress(TypeError, AttributeError, LookupError, ValueError):  # no components
                self._expecting = msgspec.json.Decoder(_step_type(values[-1]["components"]))
        return values


def _decode_whole(decoder: msgspec.json.Decoder[Any], text: bytes) -> list[Any]:
    """msgspec drops a key that is repeated or not expected. Its colon is then missing."""
    with suppress(ValueError, RecursionError):
        values = decoder.decode_lines(text)
        if _colons(msgspec.json.encode(values)) == _colons(text):
            return values
    return []


def _colons(text: bytes) -> int:
    escaped = text.lower().count(rb"\u003a") if b"\\" in text else 0
    return escaped + int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":")))


def _step_type(sets: dict[str, list[Any]]) -> Any:
    lists = {name: _list_type(components) for name, components in sets.items()}
    parts = dict.fromkeys(STEP_KEYS, Any) | {"components": _dict_type(lists)}
    return _dict_type(parts)


def _dict_type(types: dict[str, Any]) -> Any:
    return TypedDict("Object", types, total=False)  # type: ignore[operator]


def _list_type(components: list[Any]) -> Any:
    if not components:
        return Any
    keys = [key for key in components[0] if key != "id"]
    renames = {f"field{place}": key for place, key in enumerate(keys)}  # a key may be any text
    struct = msgspec.defstruct("Component", list(renames), bases=(Component,), rename=renames)
    return list[struct]  # type: ignore[valid-type]
