"""Writing the valid AM, without losing a file that was there."""

import hashlib
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.vibe.run_log import require_room


def require_writable(out: Path, inputs: Iterable[Path]) -> None:
    with writing(out):
        if out.exists() and any(map(out.samefile, inputs)):
            raise FclError(f"The AM would replace {out}. Give --out a name of its own.")
        if out.is_dir():
            raise FclError(f"Cannot write {out}: it is a folder.")
        if out.exists() and not out.is_file():
            return  # a device, such as /dev/null
        folder = next(parent for parent in out.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
        require_room(folder)


class Delivery:
    def __init__(self, out: Path, run_folder: Path) -> None:
        self.out = out
        self._run_folder = run_folder
        self.delivered: bytes | None = None
        self.replaced: Path | None = None
        """Where the file that was there is kept."""
        self._before: bytes | None = None

    def deliver(self, source: str) -> None:
        new, old = source.encode(), self._read()
        if old is None or old != self.delivered:
            self._before = old
        if old is not None and old not in (new, self.delivered):
            digest = hashlib.sha256(old).hexdigest()[:8]
            self.replaced = self._run_folder / "replaced" / digest / self.out.name
            write_atomically(self.replaced, old)
        if old != new:
            write_atomically(self.out, new)
        self.delivered = new

    def withdraw(self) -> None:
        """Put back what was there, as the delivered AM has failed since."""
        if self.delivered in (None, self._before):
            return
        if self._read() == self.delivered:  # otherwise somebody has edited it
            if self._before is None:
                with writing(self.out):
                    self.out.resolve().unlink()
            else:
                write_atomically(self.out, self._before)
        self.delivered = self.replaced = None

    def holds(self, source: str) -> bool:
        return self._read() == source.encode()

    def _read(self) -> bytes | None:
        with writing(self.out):
            return self.out.read_bytes() if self.out.is_file() else None
