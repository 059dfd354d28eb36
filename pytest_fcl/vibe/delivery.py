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


def deliver(am: Path, out: Path, run_folder: Path) -> Path | None:
    """Returns where the file that was replaced is kept."""
    kept = None
    with writing(out):
        new = am.read_bytes()
        if out.is_file() and (old := out.read_bytes()) != new:
            kept = run_folder / "replaced" / hashlib.sha256(old).hexdigest()[:8] / out.name
            write_atomically(kept, old)
    write_atomically(out, new)
    return kept
