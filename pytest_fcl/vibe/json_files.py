"""Typed JSON files. They go through `json`, as msgspec refuses file names that are not UTF-8."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically

_T = TypeVar("_T")


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(msgspec.to_builtins(value), indent=2) + "\n")


def read_json(path: Path, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except OSError as error:
        raise FclError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise FclError(f"{path} is damaged: {error}.") from None
