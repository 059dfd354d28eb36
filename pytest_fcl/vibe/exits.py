"""The ways in which `pytest-vibe` ends."""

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


def exit_for(error: FclError) -> Exit:
    if isinstance(error, ProviderError):
        return Exit.PROVIDER
    return Exit.VERIFIER if isinstance(error, VerifierError) else Exit.USAGE
