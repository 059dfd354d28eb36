"""`pytest-fcl init`"""

import ast
import os
import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from pytest_fcl.cli import Exit
from pytest_fcl.errors import FclError, printable
from pytest_fcl.files import read_text, write_atomically

_TEMPLATES = Path(__file__).with_name("templates")
_PLACEHOLDER = "NAME"
_WORDS = {"true": True, "false": False, "none": None}


def run_init(options: Namespace) -> Exit:
    folder: Path = options.folder
    stem = folder.resolve().name
    name = os.fsencode(stem).decode(errors="replace")
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise FclError(f"`{name}` cannot name a project. Use letters, digits, `_`, `-` and spaces.")

    if options.gymnasium is not None or options.pettingzoo is not None:
        texts = _environment_project(name, options)
    elif options.option:
        raise FclError("--option is for the environment of --gymnasium or --pettingzoo.")
    else:
        texts = _heating_project(name)
    files = {folder / file.replace(_PLACEHOLDER, stem): text for file, text in texts.items()}
    existing = [str(path) for path in files if os.path.lexists(path)]
    if existing:
        raise FclError(f"Nothing was written, so as not to replace {', '.join(existing)}.")
    for path, text in files.items():
        write_atomically(path, text)

    verify = shlex.join(["pytest", "--am=am.py", f"--spec={name}.fcdsl"])
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    listing = "".join(f"  {path}\n" for path in files)
    print(printable(f"Wrote:\n{listing}Verify the AM with:\n  {enter}{verify}"))
    return Exit.DONE


def _heating_project(name: str) -> dict[str, str]:
    templates = sorted(path for path in (_TEMPLATES / "init").iterdir() if path.is_file())
    return {path.name: read_text(path).replace(_PLACEHOLDER, name) for path in templates}


def _environment_project(name: str, options: Namespace) -> dict[str, str]:
    import jinja2

    from pytest_fcl.cli.environments import as_code, from_gymnasium, from_pettingzoo

    # The simulator will be able to import what stands beside it, such as one's own environment.
    sys.path.append(str(options.folder.resolve()))
    arguments = dict(map(_read_option, options.option))
    if options.gymnasium is not None:
        env = from_gymnasium(options.gymnasium, arguments)
    else:
        env = from_pettingzoo(options.pettingzoo, arguments)

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES / "environment"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["code"] = as_code
    passed = ", ".join(f"{key}={as_code(value)}" for key, value in arguments.items())
    texts = {}
    for file in templates.list_templates():
        text = templates.get_template(file).render(name=name, env=env, options=passed)
        texts[file.removesuffix(".jinja")] = text
    return texts


def _read_option(option: str) -> tuple[str, object]:
    """The value is a Python literal, or else a string."""
    key, equals, text = option.partition("=")
    if not equals or not key.isidentifier():
        raise FclError(f"--option takes KEY=VALUE, and not `{option}`.")
    try:
        return key, ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return key, _WORDS.get(text.lower(), text)
