"""`pytest-fcl prompt` and `pytest-fcl base`: what the writer of an AM starts from."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from pytest_fcl.am.base_class import base_class_source
from pytest_fcl.cli import Exit
from pytest_fcl.errors import FclError, printable
from pytest_fcl.files import read_text, write_atomically
from pytest_fcl.spec.load import is_architecture, load_architecture, load_spec
from pytest_fcl.spec.lookup import choose_spec, shown


def run_prompt(options: Namespace) -> Exit:
    from pytest_fcl.vibe.prompt import render_prompt  # slow to import

    spec = load_spec(choose_spec(options.spec))
    for warning in spec.warnings:
        print(warning, file=sys.stderr)
    print(printable(render_prompt(spec, not options.no_requirements, options.template)), end="")
    return Exit.DONE


def run_base(options: Namespace) -> Exit:
    path = choose_spec(options.spec)
    if is_architecture(path):
        architecture = load_architecture(path)
    else:
        spec = load_spec(path)
        if not spec.architecture:
            raise FclError(f"{shown(path)} has no architecture, and a base class is made from one.")
        architecture = spec.architecture
    source = base_class_source(architecture, typed=True)
    if options.out == Path("-"):
        print(source, end="")
        return Exit.DONE

    out = options.out or Path(*architecture.interface.base_modules[0].split(".")).with_suffix(".py")
    if os.path.lexists(out) and _first_line(read_text(out)) != _first_line(source):
        raise FclError(f"{out} was not written by this command, so it is kept. Use --out.")
    write_atomically(out, source)
    print(printable(f"Wrote {out}, with the class {architecture.interface.base_name}."))
    return Exit.DONE


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
