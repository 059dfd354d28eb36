"""What the loop asks of a provider, and the hook that supplies one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypedDict

import pluggy

from pytest_fcl.vibe.settings import Model

PROJECT = "pytest_vibe"
"""The pluggy project, and the entry point group in which a package lists its providers."""

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)

Stop = Literal["complete", "cut-off", "refused", "too-long"]

_CHARACTERS_PER_TOKEN = 4


class Message(TypedDict):
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    iteration: int
    messages: list[Message]
    notify: Callable[[str], None]
    """Tells the person who is waiting, for instance of a retry."""
    progress: Callable[[int], None] = lambda characters: None
    """Shows how many characters of the reply have come."""

    @property
    def estimated_tokens(self) -> int:
        return estimate_tokens(sum(len(message["content"]) for message in self.messages))


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Tokens that a provider does not count are estimated."""


class Provider(Protocol):
    @property
    def origin(self) -> str:
        """Where the replies come from, for the screen and the log."""

    def ask(self, request: Request) -> Reply:
        """Raises ProviderError. An experiment calls it from several threads."""


class ProviderHooks:
    @_hookspec(firstresult=True)
    def pytest_vibe_provider(self, model: Model) -> Provider | None:
        """Return the provider for this model, or None to leave it to others."""


def estimate_tokens(characters: int) -> int:
    return characters // _CHARACTERS_PER_TOKEN
