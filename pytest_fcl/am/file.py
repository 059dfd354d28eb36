"""An AM's file, read once, so that all runs see the same code."""

import re
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from typing import Self

from pytest_fcl.files import read_bytes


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
        data = read_bytes(path)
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
