"""Reading and writing users' files, with failures as one sentence."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.errors import FclError


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise FclError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limits.TEXT_FILE_BYTES:
        raise FclError(f"{path} is larger than the limit of {limits.TEXT_FILE_BYTES:,} bytes.")
    return data


def read_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FclError(f"{path}:{line}: This is not UTF-8 text. Save the file as UTF-8.") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or an unwritable folder into our own error."""
    try:
        yield
    except OSError as error:
        raise FclError(f"Cannot write {path}: {error.strerror}.") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, whenever this process dies."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with writing(path):
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a device or a pipe must not be replaced
            return
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
