"""A server's failures: which to wait out, and what to tell of the others."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from pytest_fcl.vibe.exits import ContextFullError, ProviderError
from pytest_fcl.vibe.providers.openai_server import Server

_PAUSES = (1, 2, 4, 8)
_RATE_LIMIT_PAUSES = (1, 4, 16, 45)
"""Most rate limits count by the minute, so these add up to more than one."""
_LONGEST_PAUSE = 60
_BAD_GATEWAY = 502

_FULL_CONTEXT = re.compile(
    r"(?i)context[ _](length|size|window)|maximum (context|model length|prompt length)|n_ctx"
    r"|(prompt|input) is too long|too many (input )?tokens|input token count.* exceeds"
)
_SPENT_QUOTA = re.compile(r"(?i)insufficient_quota|credit balance")
_DAILY_LIMIT = re.compile(r"(?i)per[ _-]?day")
_MINUTE_LIMIT = re.compile(r"(?i)per[ _-]?min")
_PAUSE_IN_BODY = re.compile(r"(?i)(?:retry in|try again in|retryDelay\W+) ?(\d+(?:\.\d+)?)s")


class ServerFailure(Exception):
    """An error that a server sent: with an HTTP status, or inside a reply of status 200."""

    def __init__(self, body: object, status: int | None = None, retry_after: str = "") -> None:
        self.status = status or _status_in(body)
        self.words = next(_messages_in(body), "") or json.dumps(body)
        self.details = str(body)
        self._retry_after = retry_after

    @property
    def is_context_full(self) -> bool:
        if self.status == 413 or "request too large" in self.details.lower():
            return True
        # A rate limit speaks of too many tokens as well.
        is_rate_limit = self.status == 429 or "please wait" in self.details.lower()
        return not is_rate_limit and bool(_FULL_CONTEXT.search(self.details))

    @property
    def is_quota_spent(self) -> bool:
        if self.status == 402 or _SPENT_QUOTA.search(self.details):
            return True
        return bool(_DAILY_LIMIT.search(self.details)) and not _MINUTE_LIMIT.search(self.details)

    def pause(self, retries: int) -> float | None:
        """Seconds to wait, or None if asking again will not help."""
        pauses = _RATE_LIMIT_PAUSES if self.status == 429 else _PAUSES
        may_pass = self.status in (408, 429) or self.status >= 500
        if not may_pass or retries >= len(pauses) or self.is_context_full or self.is_quota_spent:
            return None
        for asked in (self._retry_after, *_PAUSE_IN_BODY.findall(self.details)):
            with suppress(ValueError):
                return float(asked) if 0 <= float(asked) <= _LONGEST_PAUSE else None
        return pauses[retries]

    def explain(self, server: Server, model: str) -> ProviderError:
        said = f"It said: {self.words}"
        if self.is_context_full:
            return ContextFullError(
                f"The prompt does not fit in the context of {model}; "
                f"use a model or a server with a larger one. {said}"
            )
        return ProviderError(f"{server.name} {self._advice(server, model)}. {said}")

    def _advice(self, server: Server, model: str) -> str:
        if self.is_quota_spent:
            return "says that your quota is spent; add credit, wait, or use another key"
        if self.status == 401 or (self.status == 403 and not server.key):
            return f"wants a valid key; {server.key_advice}"
        if self.status == 403:
            return f"does not let this key use `{model}`; {server.key_advice}, and --model"
        if "model_not_found" in self.details or (self.status == 404 and model in self.words):
            return f"has no model `{model}`; check --model"
        if self.status in (404, 405):
            return "has nothing at this address; check --base-url, which often ends in /v1"
        if self.status == 429:
            return "keeps to its rate limit; wait a while, or run fewer loops at a time"
        if self.status >= 500:
            return f"keeps failing (error {self.status}); try again later"
        return f"refused the request (error {self.status}); check --model and the model's settings"


def _status_in(error: object) -> int:
    """OpenRouter gives the HTTP status as the error's `code`."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else _BAD_GATEWAY


def _messages_in(body: object) -> Iterator[str]:
    if isinstance(body, str):
        yield body
    elif isinstance(body, list):
        for entry in body:
            yield from _messages_in(entry)
    elif isinstance(body, dict):
        for name in ("error", "message", "detail"):
            yield from _messages_in(body.get(name))
