"""An AM's file, read once, so that all runs see the same code."""

import re
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from typing import Self

from pytest_fcl import limits
from pytest_fcl.errors import FclError


@dataclass(frozen=True)
class AmFile:
    name: str
    """What messages call it: `generated.py`."""
    source: str = field(repr=False)
    path: Path | None = None
    """Where a debugger finds it."""
    unreadable: str | None = None
    """Why it is not Python text. That is the AM's fault, and shows when it is loaded."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                data = file.read(limits.TEXT_FILE_BYTES + 1)
        except OSError as error:
            raise FclError(f"Cannot read {path}: {error.strerror}.") from None
        if len(data) > limits.TEXT_FILE_BYTES:
            raise FclError(f"{path} is larger than the limit of {limits.TEXT_FILE_BYTES:,} bytes.")
        try:
            return cls(path.name, decode_source(data), path.resolve())
        except (SyntaxError, UnicodeError, LookupError) as error:
            return cls(path.name, data.decode(errors="replace"), path.resolve(), str(error))

    def quote(self, line: int | None) -> str:
        """A line with its place, as messages show it."""
        lines = self.source.split("\n")
        if not line or not 0 < line <= len(lines):
            return ""
        return f"\n  {self.name}:{line}: {lines[line - 1].strip()[:120]}"

    def line_of(self, declaration: str) -> int | None:
        """The last line that starts like `def assign` or `class Manager`."""
        found = list(re.finditer(rf"^[ \t]*(async )?{declaration}\b", self.source, re.MULTILINE))
        return self.source.count("\n", 0, found[-1].start()) + 1 if found else None
