"""`pytest-vibe`"""

import io
import os
import signal
import sys
from collections.abc import Sequence

from pytest_fcl.errors import FclError, printable
from pytest_fcl.vibe.exits import Exit, exit_for
from pytest_fcl.vibe.options import parse


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        if os.name != "posix":
            raise FclError("pytest-vibe needs Linux, macOS or WSL.")
        if "experiment" in options:
            from pytest_fcl.vibe.experiment.experiment_command import run
        else:
            from pytest_fcl.vibe.command import run
        return run(options)
    except FclError as error:
        _complain(str(error), error)
        return exit_for(error)
    except KeyboardInterrupt as interrupt:
        _complain("Interrupted.", interrupt)
        return Exit.INTERRUPTED
    except BrokenPipeError:  # nobody reads the output any more, and Python would try again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, usual)


def _complain(message: str, cause: BaseException) -> None:
    print(printable("\n".join([message, *getattr(cause, "__notes__", ())])), file=sys.stderr)
