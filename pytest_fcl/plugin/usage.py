"""Values on the command line."""

from contextlib import suppress
from pathlib import Path

import pytest

from pytest_fcl import limits
from pytest_fcl.errors import FclError


def whole_number(what: str, text: str, least: int, most: int) -> int:
    with suppress(ValueError):
        if least <= int(text) <= most:
            return int(text)
    raise FclError(f"{what} must be a whole number from {least:,} to {most:,}, and not `{text}`.")


def seconds(what: str, text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= limits.TIMEOUT_SECONDS:
            return float(text)
    raise FclError(f"{what} must be seconds, above 0 and up to a day, and not `{text}`.")


def located(config: pytest.Config, text: str) -> Path:
    """Absolute, since a user's test may change the working folder."""
    return config.invocation_params.dir / Path(text).expanduser()
