"""Making a fault fit to be shown."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_fcl.errors import FclError, SpecError
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.keys import HIDDEN, Keys
from pytest_fcl.vibe.settings import Model

_LONGEST_SENTENCE = 500


@contextmanager
def without_keys(keys: Keys) -> Iterator[None]:
    """Servers and commands echo keys. Cutting comes after hiding, or it would leave half a key."""
    try:
        yield
    except SpecError:
        raise
    except FclError as error:
        message = keys.redact(str(error))
        if isinstance(error, ProviderError):
            message = " ".join(message.split())
            message = message[:_LONGEST_SENTENCE] + " ..." * (len(message) > _LONGEST_SENTENCE)
        error.args = (message,)
        raise


@contextmanager
def resumable(how: str) -> Iterator[None]:
    """Whatever stops the work, say how to go on."""
    try:
        yield
    except (FclError, KeyboardInterrupt) as fault:
        fault.add_note(f"Nothing is lost. To go on, {how}")
        raise


def hidden_option(logged: Model) -> str | None:
    """The option that a resumed run needs again, because the log could not hold it."""
    values = {
        "--llm-command": logged.llm_command,
        "--base-url": logged.base_url,
        "--setting": str(logged.settings),
    }
    return next((option for option, value in values.items() if HIDDEN in (value or "")), None)
