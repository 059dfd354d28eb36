"""A server's failures: which to wait out, and what to tell of the others."""

import re

import openai

from pytest_fcl.vibe.exits import ContextFullError, ProviderError
from pytest_fcl.vibe.settings import Model

_PAUSES = (1, 2, 4, 8)
_LONGEST_PAUSE = 60

_FULL_CONTEXT = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length|prompt length)|n_ctx"
    r"|(prompt|input) is too long|too many (input )?tokens|request too large",
    re.IGNORECASE,
)
_SPENT_QUOTA = re.compile(r"insufficient_quota|current quota|credit balance", re.IGNORECASE)


def pause_before_retry(error: openai.APIError, retries: int) -> float | None:
    """Seconds to wait, or None if asking again will not help."""
    if not isinstance(error, openai.APIStatusError):
        return 1 if retries == 0 and not isinstance(error, openai.APITimeoutError) else None
    passing = error.status_code in (408, 429) or error.status_code >= 500
    if not passing or retries >= len(_PAUSES) or _is_full(error) or _is_spent(error):
        return None
    try:
        asked = float(error.response.headers["retry-after"])
    except (KeyError, ValueError):
        return _PAUSES[retries]
    return asked if 0 <= asked <= _LONGEST_PAUSE else None


def explain(error: openai.APIError, server: str, model: Model) -> ProviderError:
    if isinstance(error, openai.APITimeoutError):
        return ProviderError(
            f"{server} did not answer in time; check that it is up, or raise --request-timeout."
        )
    if not isinstance(error, openai.APIStatusError):
        return ProviderError(f"Cannot reach {server}; check that it is up, and --base-url.")
    body = error.body if isinstance(error.body, dict) else {}
    said = f"It said: {body.get('message') or body.get('detail') or error.message}"
    if _is_full(error):
        return ContextFullError(
            f"The prompt does not fit in the context of {model.name}; "
            f"use a model or a server with a larger one. {said}"
        )
    return ProviderError(f"{server} {_advice(error, model)}. {said}")


def _advice(error: openai.APIStatusError, model: Model) -> str:
    status = error.status_code
    if _is_spent(error):
        return "says that your quota is spent; add credit, or use another key"
    if status == 401:
        return "wants a valid key; set OPENAI_API_KEY"
    if status == 404 or error.code == "model_not_found":
        return f"has no model `{model.name}` at this address; check --model and --base-url"
    if status == 403:
        return f"does not let this key use `{model.name}`; check OPENAI_API_KEY and --model"
    if status == 429:
        return "keeps to its rate limit; wait a while, or run fewer loops at a time"
    if status >= 500:
        return f"keeps failing (HTTP {status}); try again later"
    return f"refused the request (HTTP {status}); check --model and the model's settings"


def _is_full(error: openai.APIStatusError) -> bool:
    return error.status_code == 413 or bool(_FULL_CONTEXT.search(str(error.body)))


def _is_spent(error: openai.APIStatusError) -> bool:
    return error.status_code == 402 or bool(_SPENT_QUOTA.search(str(error.body)))
