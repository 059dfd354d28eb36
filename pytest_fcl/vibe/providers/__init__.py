"""Where replies come from. A package adds its own through `pytest_vibe_provider`."""

from pytest_fcl.vibe.exits import ContextFullError, ProviderError
from pytest_fcl.vibe.providers.provider import Provider, Reply, Request, hookimpl
from pytest_fcl.vibe.settings import Model

__all__ = [
    "ContextFullError",
    "Model",
    "Provider",
    "ProviderError",
    "Reply",
    "Request",
    "hookimpl",
]
