"""What a loop is asked to do. Options, experiment files and the run log share these names."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from pytest_fcl import limits
from pytest_fcl.vibe import defaults

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=limits.TIMEOUT_SECONDS)]
FeedbackForm = Literal["full", "generic", "metrics"]


class Model(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Who is asked, and how."""

    name: str = ""
    """Empty for the provider's default."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The variable that holds the key for that server."""
    llm_command: str | None = None
    replay: str | None = None
    settings: dict[str, Any] = {}
    """Added to each request as they are: `temperature`, `reasoning_effort`, ..."""
    request_timeout: Seconds = defaults.REQUEST_TIMEOUT


class Rules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What decides the course of a loop. A resumed loop keeps all of it."""

    feedback: FeedbackForm = "full"
    requirements: bool = True
    template: str | None = None
    am: str | None = None
    runs: Count | None = None
    """For each initial state, in place of the spec's."""
    timeout: Seconds = limits.AM_CALL_SECONDS
    confirm_runs: int = defaults.CONFIRM_RUNS
    restart: bool = True


class Budget(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a loop may spend. A resumed loop can be given more, or less."""

    iterations: int = defaults.ITERATIONS
    token_budget: Count = defaults.TOKEN_BUDGET
    search: int = defaults.SEARCH_RUNS
    """Runs for each initial state, before an AM is accepted."""
    improve: int = 0
    """Requests after the first valid AM."""


_Settings = TypeVar("_Settings", Model, Rules, Budget)
_SOURCES = ("base_url", "llm_command", "replay")


def override(settings: _Settings, options: Mapping[str, Any]) -> _Settings:
    given = {name: options[name] for name in settings.__struct_fields__ if name in options}
    return replace(settings, **given)


def override_model(model: Model, options: Mapping[str, Any]) -> Model:
    """A source of replies that is given replaces the one that was there."""
    if any(name in options for name in _SOURCES):
        kept = {} if "llm_command" in options else model.settings
        is_same_server = _server_of(options.get("base_url")) == _server_of(model.base_url)
        key = model.api_key_env if is_same_server else None  # it is for that server alone
        model = replace(model, **dict.fromkeys(_SOURCES), settings=kept, api_key_env=key)
    elif "name" in options:
        model = replace(model, replay=None)
    named = ("temperature", "reasoning_effort", "max_tokens")
    settings = {name: options[name] for name in named if name in options}
    settings |= options.get("other_settings", ())
    return replace(override(model, options), settings=model.settings | settings)


def _server_of(url: str | None) -> str:
    """Without the password and the query, which a log does not have."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url or "")
