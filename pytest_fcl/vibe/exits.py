"""The ways in which `pytest-vibe` ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from shlex import quote

from pytest_fcl.errors import FclError


class Exit(IntEnum):
    VALID = 0
    NOT_VALID = 1
    USAGE = 2
    PROVIDER = 3
    VERIFIER = 4
    INTERRUPTED = 130


class ProviderError(FclError):
    """The model could not be asked. The text says what to do."""


class ContextFullError(ProviderError):
    """The conversation is too long for the model. The loop answers by shortening it."""


class VerifierError(FclError):
    """The simulator or the verifier failed, so nothing is known about the AM."""


class InputError(FclError):
    """The spec or the simulator has changed, or must change. No run can be resumed after that."""


class BrokenSimulatorError(InputError, VerifierError):
    """The simulator failed."""


@contextmanager
def resumable(how: str) -> Iterator[None]:
    """Say how to resume, after whatever stops the work and allows it."""
    try:
        yield
    except (FclError, KeyboardInterrupt) as error:
        if not isinstance(error, InputError):
            error.add_note(f"Nothing is lost. To go on, {how}")
        raise


@contextmanager
def restartable(last_am: Callable[[], Path | None] = lambda: None) -> Iterator[None]:
    """Say how to go on when the run cannot be resumed."""
    try:
        yield
    except InputError as error:
        am = last_am()
        option = f" with --am {quote(str(am))}" if am else ""
        error.add_note(f"Once the spec and the simulator are right, start a new run{option}.")
        raise


def exit_for(error: FclError) -> Exit:
    if isinstance(error, ProviderError):
        return Exit.PROVIDER
    return Exit.VERIFIER if isinstance(error, VerifierError) else Exit.USAGE
