"""`pytest-vibe`. An option that is not given is absent, so a resumed run can fill it in."""

import argparse
import io
import json
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pytest_fcl import limits
from pytest_fcl.errors import FclError, printable
from pytest_fcl.figures import seconds, whole_number
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.exits import Exit, exit_for

_EXIT_CODES = """\
exit codes: 0 valid, 1 not valid, 2 bad spec, usage or folder, 3 provider failure,
4 simulator or internal error, 130 interrupted

`pytest-vibe experiment --help` tells how to run many loops from a file."""

_LEAST = {
    "iterations": 0,
    "token_budget": 1,
    "runs": 1,
    "confirm_runs": 0,
    "search": 0,
    "improve": 0,
    "parallel": 1,
    "max_tokens": 1,
}
"""The options that are whole numbers."""
_MOST = 10**12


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
            from pytest_fcl.vibe.session import run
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


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    if arguments and arguments[0] == "experiment":
        parser, arguments = _experiment_parser(), arguments[1:]
    else:
        parser = _loop_parser()
    options = vars(parser.parse_args(arguments))
    for name, text in options.items():
        option = f"--{name.replace('_', '-')}"
        if name in _LEAST:
            options[name] = whole_number(option, text, _LEAST[name], _MOST)
        elif name.endswith("timeout"):
            options[name] = seconds(option, text)
    return options


def _loop_parser() -> argparse.ArgumentParser:
    parser = _parser("pytest-vibe", "Have a model write an AM, and mend it until it is valid.")
    parser.epilog = _EXIT_CODES
    add = parser.add_argument
    add("--spec", metavar="FILE", help="default: pytest's fcl_spec, or the only one in . or specs")
    add("--am", metavar="FILE", help="start from this AM, and ask the model only if it fails")
    add("--out", metavar="FILE", help=f"where a valid AM goes (default: {defaults.OUT})")
    add("--note", metavar="TEXT", help="where the replies come from; a replay shows it")

    add = parser.add_argument_group("the loop").add_argument
    add("--iterations", metavar="N", help=f"default: {defaults.ITERATIONS}")
    add("--improve", metavar="N", help="ask N more times, for an AM that is better by the goal")
    add("--token-budget", metavar="N", help=f"default: {defaults.TOKEN_BUDGET}")
    add("--feedback", choices=["full", "generic", "metrics"], help="default: full")
    add("--template", metavar="FILE", help="a Jinja template for the prompt")
    add("--no-requirements", dest="requirements", action="store_false", help="leave them unsaid")
    add("--no-restart", dest="restart", action="store_false", help="stay on at a dead end")

    add = parser.add_argument_group("verification").add_argument
    add("--runs", metavar="N", help="for each initial state (default: the spec's)")
    add(
        "--confirm-runs",
        metavar="N",
        help=f"fresh seeds for each initial state (default: {defaults.CONFIRM_RUNS})",
    )
    add("--no-confirm", dest="confirm_runs", action="store_const", const=0, help="no fresh seeds")
    add(
        "--search",
        metavar="N",
        help=f"runs that hunt for violations, for each state (default: {defaults.SEARCH_RUNS})",
    )
    add("--no-search", dest="search", action="store_const", const=0, help="accept without them")
    add(
        "--timeout",
        metavar="SECONDS",
        help="the AM's time for one call; a longer one gives a slow run more too "
        f"(default: {limits.AM_CALL_SECONDS:g})",
    )
    _add_model(parser)
    return parser


def _experiment_parser() -> argparse.ArgumentParser:
    parser = _parser("pytest-vibe experiment", "Run models x feedback forms x prompts x repeats.")
    parser.epilog = "--model stands in for the file's models. The other model options apply to all."
    add = parser.add_argument
    add("experiment", metavar="FILE.yaml")
    add("--dry-run", action="store_true", help="only say how many requests it may make")
    add("--parallel", metavar="N", help="loops at a time, in place of the file's")
    _add_model(parser)
    return parser


def _parser(program: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        description=description,
        argument_default=argparse.SUPPRESS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--resume", nargs="?", const="", metavar="FOLDER", help="go on (default: the latest run)")
    add("--runs-folder", metavar="FOLDER", help=f"for the logs (default: {defaults.RUNS_FOLDER})")
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    add = group.add_mutually_exclusive_group().add_argument
    add("--base-url", metavar="URL", help="a server with OpenAI's API (default: OpenAI)")
    add("--llm-command", metavar="CMD", help="reads the conversation, and prints the reply")
    add("--replay", metavar="FOLDER", help="take the replies from a saved run")
    add = group.add_argument
    add("--model", dest="name", metavar="NAME", help=f"default: {defaults.MODEL}")
    add("--api-key-env", metavar="NAME", help="the variable that holds the key for --base-url")
    add("--temperature", type=_number, metavar="T")
    add("--reasoning-effort", metavar="LEVEL")
    add("--max-tokens", metavar="N", help="for one reply")
    add(
        "--setting",
        dest="other_settings",
        type=_setting,
        action="append",
        metavar="NAME=VALUE",
        help="any other field of the request; repeatable",
    )
    add("--request-timeout", metavar="SECONDS", help=f"default: {defaults.REQUEST_TIMEOUT:g}")


def _number(text: str) -> float:
    with suppress(ValueError):
        number = float(text)
        if math.isfinite(number):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 0.5")


def _setting(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    try:
        return name, json.loads(value, parse_constant=str)
    except ValueError:
        return name, value
