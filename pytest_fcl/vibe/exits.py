"""The ways in which `pytest-vibe` ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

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
    """The simulator or pytest failed, so nothing is known about the AM."""


@contextmanager
def resumable(how: str) -> Iterator[None]:
    """Whatever stops the work, say how to go on."""
    try:
        yield
    except (FclError, KeyboardInterrupt) as error:
        error.add_note(f"Nothing is lost. To go on, {how}")
        raise


def exit_for(error: FclError) -> Exit:
    if isinstance(error, ProviderError):
        return Exit.PROVIDER
    return Exit.VERIFIER if isinstance(error, VerifierError) else Exit.USAGE
