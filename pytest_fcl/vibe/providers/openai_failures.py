"""A server's failures: which to wait out, and what to tell of the others."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from pytest_fcl.vibe.exits import ContextFullError, ProviderError
from pytest_fcl.vibe.providers.openai_server import Server

PAUSES = (1, 2, 4, 8)
_RATE_LIMIT_PAUSES = (1, 4, 16, 45)
"""Most rate limits count by the minute, so these add up to more than one."""
_LONGEST_PAUSE = 120
_BAD_GATEWAY = 502

_FULL_CONTEXT = re.compile(
    r"(?i)context[ _](length|size|window)|maximum (context|model length|prompt length)|n_ctx"
    r"|(prompt|input) is too long|too many (input )?tokens|input token count.* exceeds"
    r"|reduce the length of the messages|`inputs` tokens .* must be"
)
_SPENT_QUOTA = re.compile(r"(?i)insufficient_quota|credit balance")
_DAILY_LIMIT = re.compile(r"(?i)per[ _-]?day")
_MINUTE_LIMIT = re.compile(r"(?i)per[ _-]?min")
_PAUSE_IN_BODY = re.compile(
    r"(?i)(?:retry (?:in|after)|try again in|retryDelay\W+) ?(\d+(?:\.\d+)?) ?s"
)
_STATUS_BY_WORDS = {
    429: re.compile(r"(?i)rate.?limit|throttl|please wait|per[ _-]?min"),
    404: re.compile(r"(?i)unexpected endpoint"),
}
_BAD_KEY = re.compile(r"(?i)api.key.(not.valid|invalid|expired)|valid api key")
_NO_MODEL = re.compile(r"model_not_found|DeploymentNotFound")


class ServerFailure(Exception):
    """An error that a server sent: with an HTTP status, or inside a reply of status 200."""

    def __init__(self, body: object, status: int | None = None, retry_after: str = "") -> None:
        self.status = status or _status_in(body)
        self.words = ": ".join(filter(None, _messages_in(body))) or json.dumps(body)
        self.details = str(body)
        self._retry_after = retry_after

    @property
    def is_context_full(self) -> bool:
        if self.status == 413 or "request too large" in self.details.lower():
            return True
        # A rate limit speaks of too many tokens too.
        is_rate_limit = self.status == 429 or "please wait" in self.details.lower()
        return not is_rate_limit and bool(_FULL_CONTEXT.search(self.details))

    @property
    def is_quota_spent(self) -> bool:
        if self.status == 402 or _SPENT_QUOTA.search(self.details):
            return True
        return bool(_DAILY_LIMIT.search(self.details)) and not _MINUTE_LIMIT.search(self.details)

    def pause(self, retries: int) -> float | None:
        """Seconds to wait, or None if asking again will not help."""
        pauses = _RATE_LIMIT_PAUSES if self.status == 429 else PAUSES
        may_pass = self.status in (408, 429) or self.status >= 500
        if not may_pass or retries >= len(pauses) or self.is_context_full or self.is_quota_spent:
            return None
        for asked in (self._retry_after, *_PAUSE_IN_BODY.findall(self.details)):
            with suppress(ValueError):
                seconds = max(0, float(asked))
                return seconds if seconds <= _LONGEST_PAUSE else None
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
        lacks_key = self.status == 403 and not server.key
        if self.status == 401 or lacks_key or _BAD_KEY.search(self.details):
            return f"wants a valid key; {server.key_advice}"
        if self.status == 403:
            return f"does not let this key use `{model}`; {server.key_advice}, and --model"
        if _NO_MODEL.search(self.details) or (self.status == 404 and model in self.words):
            return f"has no model `{model}`; check --model"
        if self.status in (404, 405):
            return "has nothing at this address; check --base-url, which often ends in /v1"
        if self.status == 429:
            return "keeps to its rate limit; wait a while, or run fewer loops at a time"
        if "content_filter" in self.details:
            return "filters out the request; reword the description, or change --model"
        if self.status >= 500:
            return f"keeps failing (error {self.status}); try again later"
        return f"refused the request (error {self.status}); check --model and the model's settings"


def _status_in(error: object) -> int:
    """The status that an error would have had, had it not come inside a reply."""
    if isinstance(error, dict) and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        return int(error["code"])
    for status, words in _STATUS_BY_WORDS.items():
        if words.search(str(error)):
            return status
    return _BAD_GATEWAY


def _messages_in(body: object) -> Iterator[str]:
    if isinstance(body, str):
        yield body
    elif isinstance(body, list):
        for entry in body:
            yield from _messages_in(entry)
    elif isinstance(body, dict):
        # OpenRouter keeps the words of the server behind it in `metadata.raw`.
        for name in ("error", "message", "detail", "metadata", "raw"):
            yield from _messages_in(body.get(name))
