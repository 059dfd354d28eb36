"""YAML files read into Structs, with nothing guessed and every mistake at its place."""

import os
import re
from functools import lru_cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
import yaml

from pytest_fcl import limits
from pytest_fcl.errors import Mistake, Source, Span, SpecError, did_you_mean
from pytest_fcl.files import read_text

T = TypeVar("T")

# PyYAML would read `no` as false, `010` as 8, `1:30` as 90 and `1e-3` as a string. Here they are
# what JSON makes of them, or else strings, so a field of another type refuses them.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FALSE_SPACE = re.compile(r"^[ -]*(\w+:)?\xa0", re.MULTILINE)


def read_yaml(path: str | os.PathLike[str], kind: type[T]) -> T:
    """`kind` is a `msgspec.Struct`. Raises SpecError, or FclError if the file cannot be read."""
    source = Source(str(path), read_text(Path(path)))
    return cast(T, _Reader(source).read(_composed(source), kind))


@lru_cache(maxsize=4)
def _composed(source: Source) -> yaml.Node:
    """A simulator reads its file in every run, and parsing is the slow part."""
    return _Reader(source).compose()


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source

    def compose(self) -> yaml.Node:
        gap = _FALSE_SPACE.search(self._source.text)
        if gap:
            raise self._refusal(gap.end() - 1, "YAML needs a plain space here, not a no-break one.")
        try:
            self._check_events()
            root: yaml.Node | None = yaml.compose(self._source.text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            place = error.problem_mark.index if error.problem_mark else 0
            problem = ", ".join(filter(None, (error.context, error.problem)))
            raise self._refusal(place, f"This is not valid YAML: {problem}.") from None
        except yaml.reader.ReaderError as error:
            raise self._refusal(error.position, "YAML does not allow this character.") from None
        if root is None:
            raise self._refusal(0, "The file is empty.")
        return root

    def _check_events(self) -> None:
        depth = 0
        for event in yaml.parse(self._source.text, yaml.BaseLoader):
            place = event.start_mark.index if event.start_mark else 0
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.YAML_DEPTH:
                message = f"This is nested deeper than the limit of {limits.YAML_DEPTH}."
                raise self._refusal(place, message)
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
                message = "Aliases and tags are not read. Write the plain value."
                raise self._refusal(place, message)

    def read(self, node: yaml.Node, kind: Any) -> Any:
        """Converts from the leaves up, so that a mistake is met at its own node."""
        value: Any
        if isinstance(node, yaml.MappingNode):
            value = self._mapping(node, kind)
        elif isinstance(node, yaml.SequenceNode):
            item_kind, *_ = _arguments(kind, list) or [Any]
            value = [self.read(item, item_kind) for item in node.value]
        else:
            value = _scalar(node)
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            words = _arguments(kind, Literal)
            raise self._refusal(node, f"{error}.{did_you_mean(str(value), words)}") from None

    def _mapping(self, node: yaml.MappingNode, kind: Any) -> dict[str, Any]:
        fields, other = None, Any
        for choice in _choices(kind):
            if get_origin(choice) is dict:
                other = get_args(choice)[1]
            elif isinstance(choice, type) and issubclass(choice, msgspec.Struct):
                fields = {one.encode_name: one.type for one in msgspec.structs.fields(choice)}
        mapping = {}
        for key, value in node.value:
            name = key.value
            if not isinstance(name, str):
                raise self._refusal(key, "A key must be a name.")
            if name in mapping:
                raise self._refusal(key, f"The key `{name}` is given twice.")
            if fields is not None and name not in fields:
                raise self._refusal(key, f"Unknown key `{name}`.{did_you_mean(name, fields)}")
            mapping[name] = self.read(value, fields[name] if fields else other)
        return mapping

    def _refusal(self, place: yaml.Node | int, message: str) -> SpecError:
        if isinstance(place, int):
            span = Span(self._source, place, place + 1)
        else:
            span = Span(self._source, place.start_mark.index, place.end_mark.index)
        return SpecError(Mistake(span, message))


def _choices(kind: Any) -> list[Any]:
    """The members of a union, without their annotations."""
    if get_origin(kind) is Annotated:
        return _choices(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [choice for one in get_args(kind) for choice in _choices(one)]
    return [kind]


def _arguments(kind: Any, generic: object) -> list[Any]:
    """What stands in the brackets of each `list[...]` or `Literal[...]` among the choices."""
    chosen = [choice for choice in _choices(kind) if get_origin(choice) is generic]
    return [argument for choice in chosen for argument in get_args(choice)]


def _scalar(node: Any) -> object:
    text: str = node.value
    if node.style:
        return text
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text.lower(), text)
