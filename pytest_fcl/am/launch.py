"""Starts the worker clean: a new interpreter that inherits nothing it does not need."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import IO

_PACKAGE_HOME = Path(__file__).parents[2]
_START = (
    "import sys; sys.path.append(sys.argv.pop());"
    "from pytest_fcl.am.worker.server import serve; serve()"
)
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "LD_BIND_NOW": "1",  # or else each run would look up the same symbols again
}
_INHERITED = (
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PYTHONHOME",
    "PYTHONDONTWRITEBYTECODE",
)


def launch(control: int, output: IO[bytes]) -> subprocess.Popen[bytes]:
    """`control` goes in as standard input. Its own number may be 1 or 2, in a daemon."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-S", "-P", "-c", _START, str(_PACKAGE_HOME)],
        stdin=control,
        stdout=output,
        stderr=output,
        cwd="/",  # A folder of its own would be left behind when we are killed.
        env=_ENVIRONMENT | inherited,
        # Ctrl-C, or a kill of our process group, must leave it alive to end the run.
        start_new_session=True,
    )


def library_folders() -> list[str]:
    """The installed packages, without the project's folders that are on the path too."""
    folders = [Path(entry) for entry in sys.path]
    folders = [one for one in folders if one.name in ("site-packages", "dist-packages")]
    for name in ("numpy", "landlock"):
        found = find_spec(name)
        if found and found.origin:
            folders.append(Path(found.origin).parents[1])
    return list(dict.fromkeys(str(folder.absolute()) for folder in folders))


def linked_folders(libraries: list[str]) -> list[str]:
    """The unpacked packages in an installer's cache, where it installs them as symbolic links.

    A link to a project's own source is an editable install, and stays out of reach.
    """
    targets = set()
    for library in filter(os.path.isdir, libraries):
        for entry in list(os.scandir(library)):
            if entry.is_symlink():
                targets.add(Path(entry).resolve().parent)
            elif entry.name.endswith(".dist-info") and Path(entry, "METADATA").is_symlink():
                targets.add(Path(entry, "METADATA").resolve().parents[1])
    return sorted(str(folder) for folder in targets if any(folder.glob("*.dist-info")))
