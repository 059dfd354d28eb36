"""`pytest-fcl prompt`"""

import sys
from argparse import Namespace

from pytest_fcl.cli import Exit
from pytest_fcl.errors import printable
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import choose_spec
from pytest_fcl.vibe.prompt import render_prompt


def run(options: Namespace) -> Exit:
    spec = load_spec(choose_spec(options.spec))
    for warning in spec.warnings:
        print(warning, file=sys.stderr)
    print(printable(render_prompt(spec, not options.no_requirements, options.template)), end="")
    return Exit.DONE
