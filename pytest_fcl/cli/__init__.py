"""`pytest-fcl`: tools for a spec's author. A command's module is imported only when it is run."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pytest_fcl.cli.arguments import Exit, parse
from pytest_fcl.errors import FclError, SpecError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    options = parse(arguments)
    try:
        status: int = import_module(f"{__name__}.{options.command}").run(options)
        sys.stdout.flush()
    except FclError as error:
        print(printable(str(error)), file=sys.stderr)
        return Exit.MISTAKES if isinstance(error, SpecError) else Exit.USAGE
    except OSError as error:
        # Whatever could not be printed would fail once more when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print(printable(f"{error.filename or 'Output'}: {error.strerror}."), file=sys.stderr)
        return Exit.USAGE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    return status
