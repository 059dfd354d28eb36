"""Decodes lines of JSON quickly, into structs that have the shape of the lines before.

A struct is made twice as fast as a dict, and msgspec checks the types of its values on the way.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from pytest_fcl.logic.trace.cells import flattened, types_of

_ANY_LINES = msgspec.json.Decoder()
_LOWER_CASE = 0x20
_DEEPEST = 8
_MOST_KEYS = 1000
"""With more, an object's keys are probably data, and there would be no end of new ones."""


class Field(NamedTuple):
    """One key of a `Shaped` object."""

    attribute: str
    is_optional: bool
    is_known: bool
    """Its values are no objects, and are of a kind that it has had in earlier lines."""

    def values(self, objects: list[Any]) -> list[Any]:
        """UNSET where an object leaves it out."""
        return _reader(self.attribute)(objects)


@cache
def _reader(attribute: str) -> Callable[[list[Any]], list[Any]]:
    """Twice as fast as `attrgetter`. The attribute is named by us, not by the file."""
    return eval(f"lambda objects: [one.{attribute} for one in objects]")  # type: ignore[no-any-return]


class Shaped(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Stands in for a dict from JSON. If one of a column's objects is such a struct, all are."""

    fields: ClassVar[dict[str, Field]]
    """By key."""


class LineDecoder:
    def __init__(self) -> None:
        self._shape = _Shape(_DEEPEST)
        self._decoder: msgspec.json.Decoder[Any] | None = None
        self._fits = self._misfits = 0

    def decode(self, text: bytes) -> list[Any]:
        """The value of each line, or nothing if the text needs a closer look.

        The objects are `Shaped` only if all their keys and kinds of value came up in dicts before.
        """
        if self._decoder:
            values = _without_repeated_keys(text, self._decoder, self._shape.colons_in)
            if values:
                self._fits += 1
                return values
            self._misfits += 1
        values = _without_repeated_keys(text, _ANY_LINES, _colons_in)
        if self._misfits > 8 + self._fits // 4:
            self._decoder = None  # Each misfit is decoded twice, so to expect a shape does not pay.
            return values
        examples = [one for one in values if not _is_schema(one)]
        if examples:
            self._shape.learn(examples)
            self._decoder = msgspec.json.Decoder(self._shape.type)
        return values


def _is_schema(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"schema"}


def _without_repeated_keys(
    text: bytes, decoder: msgspec.json.Decoder[Any], colons_in: Callable[[list[Any]], int]
) -> list[Any]:
    """msgspec keeps one of two equal keys. The values then have fewer colons than the text."""
    with suppress(ValueError, RecursionError):
        values = decoder.decode_lines(text)
        if colons_in(values) == _colons(text):
            return values
    return []


def _colons_in(values: list[Any]) -> int:
    return _colons(msgspec.json.encode(values))


def _colons(text: bytes) -> int:
    characters = np.frombuffer(text, np.uint8)
    colons = int(np.count_nonzero(characters == ord(":")))
    if b"\\" in text:  # A colon may be written as \u003a.
        escapes = np.flatnonzero(characters[:-5] == ord("\\"))
        for offset, letter in enumerate(b"u003a", 1):
            escapes = escapes[characters[escapes + offset] | _LOWER_CASE == letter]
        colons += len(escapes)
    return colons


class _Shape:
    """What has stood at one place in the lines so far."""

    def __init__(self, depth: int) -> None:
        """Lists and objects that are nested deeper than `depth` may have any shape."""
        self._depth = depth
        self._seen: set[type] = set()
        self._has_colon = False
        self._was_empty = False
        self._items: _Shape | None = None
        self._members: dict[str, _Shape] = {}
        self._optional: set[str] = set()
        self.type: Any = None
        """For msgspec. It admits only the kinds of value that have been seen, and none."""

    def learn(self, values: list[Any]) -> None:
        if self.type is Any:
            return
        self._seen |= types_of(values)
        types = self._seen - {type(None)}
        values = [value for value in values if value is not None]
        if not types:
            self.type = None
        elif types <= {int, float}:
            self.type = int | float | None
        elif types == {bool}:
            self.type = bool | None
        elif types == {str}:
            self._has_colon |= ":" in "".join(values)
            self.type = str | None
        elif types == {list} and self._depth:
            self.type = self._list_type(values)
        elif self._seen == {dict} and self._depth:
            self.type = self._object_type(values)
        else:
            self.type = Any

    def _list_type(self, lists: list[Any]) -> Any:
        """An empty list is no vector, and so is another kind of value than a list of numbers."""
        self._was_empty |= not all(lists)
        items = self._items = self._items or _Shape(self._depth - 1)
        items.learn(flattened(lists))
        if items.type is Any or type(None) in items._seen:
            return Any
        least = msgspec.Meta(min_length=int(not self._was_empty))
        return Annotated[list[items.type], least] | None  # type: ignore[name-defined]

    def _object_type(self, objects: list[dict[str, Any]]) -> Any:
        columns = defaultdict(list)
        for one in objects:
            for key, value in one.items():
                columns[key].append(value)
        keys = [*{**self._members, **columns}]
        if len(keys) > _MOST_KEYS or not all(map(_can_name_a_field, keys)):
            return Any
        is_first = self.type is None
        for key in keys:
            if len(columns[key]) < len(objects) or not (is_first or key in self._members):
                self._optional.add(key)
            depth = self._depth - 1
            if key == "ensembles":
                depth = min(depth, 1)  # Their instances come and go with their components.
            member = self._members.setdefault(key, _Shape(depth))
            member.learn(columns[key])
            if key in self._optional and member._is_struct:
                member.type = Any
        return self._struct()

    def _struct(self) -> type[Shaped]:
        names = {key: f"field{place}" for place, key in enumerate(self._members)}
        declarations, fields = [], {}
        for key, member in self._members.items():
            is_optional = key in self._optional
            default = msgspec.UNSET if is_optional else msgspec.NODEFAULT
            declarations.append((names[key], member.type, default))
            is_known = member.type is not Any and not member._is_struct
            fields[key] = Field(names[key], is_optional, is_known)
        struct: Any = msgspec.defstruct(
            "Shaped",
            declarations,
            bases=(Shaped,),
            namespace={"fields": fields},
            rename={name: key for key, name in names.items()},
            kw_only=True,
        )
        return struct  # type: ignore[no-any-return]

    @property
    def _is_struct(self) -> bool:
        return self.type is not Any and dict in self._seen

    @property
    def _expects_colons(self) -> bool:
        if self._items and self.type is not Any:
            return self._items._expects_colons
        return self.type is Any or self._has_colon or self._is_struct

    def colons_in(self, values: list[Any]) -> int:
        """How many these values have as JSON. It misses those in a text that never had one."""
        if self.type is Any or self._has_colon:
            return _colons_in(values)
        if self._items:
            return self._items.colons_in(flattened(list(filter(None, values))))
        colons = 0
        for key, member in self._members.items():
            given = values
            if key in self._optional or member._expects_colons:
                given = self.type.fields[key].values(values)
            if key in self._optional:
                given = [value for value in given if value is not msgspec.UNSET]
            colons += len(given) * (1 + key.count(":"))
            if member._expects_colons:
                colons += member.colons_in(given)
        return colons


def _can_name_a_field(key: str) -> bool:
    """msgspec takes no name that JSON would escape."""
    return key.isprintable() and '"' not in key and "\\" not in key
