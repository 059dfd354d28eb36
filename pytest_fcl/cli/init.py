"""`pytest-fcl init`"""

import os
import re
import shlex
from argparse import Namespace
from pathlib import Path

from pytest_fcl.cli.arguments import Exit
from pytest_fcl.errors import FclError, printable
from pytest_fcl.files import read_text, write_atomically

_TEMPLATES = Path(__file__).with_name("templates") / "init"
_PLACEHOLDER = "NAME"


def run(options: Namespace) -> Exit:
    folder: Path = options.folder
    stem = folder.resolve().name
    name = os.fsencode(stem).decode(errors="replace")
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise FclError(f"`{name}` cannot name a project. Use letters, digits, `_`, `-` and spaces.")

    templates = sorted(path for path in _TEMPLATES.iterdir() if path.is_file())
    files = {folder / one.name.replace(_PLACEHOLDER, stem): one for one in templates}
    if existing := [str(path) for path in files if os.path.lexists(path)]:
        raise FclError(f"Nothing was written, so as not to replace {', '.join(existing)}.")
    for path, template in files.items():
        write_atomically(path, read_text(template).replace(_PLACEHOLDER, name))

    verify = shlex.join(["pytest", "--am=am.py", f"--spec={name}.fcdsl"])
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    listing = "".join(f"  {path}\n" for path in files)
    print(printable(f"Wrote:\n{listing}Verify the AM with:\n  {enter}{verify}"))
    return Exit.DONE
