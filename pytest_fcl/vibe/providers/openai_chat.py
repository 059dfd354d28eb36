"""OpenAI, or any server that speaks its Chat Completions."""

import re
from collections.abc import Iterator
from time import monotonic, sleep
from typing import Any, cast

import openai

from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.providers.openai_failures import PAUSES, ServerFailure
from pytest_fcl.vibe.providers.openai_reply import NoCompletionError, read_reply
from pytest_fcl.vibe.providers.openai_server import Server, is_slow_reply
from pytest_fcl.vibe.providers.provider import Reply, Request
from pytest_fcl.vibe.settings import Model

_Fields = dict[str, Any]
"""All of a request but the model and the messages."""


class OpenAiProvider:
    def __init__(self, model: Model) -> None:
        self._name = model.name or defaults.MODEL
        self._timeout = model.request_timeout
        self._server = Server(model)
        self._client = self._server.client()
        self._has_answered = False
        self.origin = f"{self._name} at {self._server.name}"
        # A gateway gives up on a reply that is silent for long, so it is streamed.
        self._fields: _Fields = {"stream": True, **model.settings}
        if self._fields["stream"]:
            self._fields.setdefault("stream_options", {"include_usage": True})
        if self._server.is_openai and "max_tokens" in self._fields:
            # OpenAI's reasoning models know only the newer name, and many servers only the older.
            self._fields["max_completion_tokens"] = self._fields.pop("max_tokens")

    def ask(self, request: Request) -> Reply:
        server, retries = self._server, 0
        while True:
            fields = self._fields
            try:
                return self._post(request, fields)
            except NoCompletionError as error:
                raise ProviderError(
                    f"{server.name} answered with no chat completion; check that --base-url is "
                    f"its API, which often ends in /v1. It said: {error}"
                ) from None
            except openai.APIConnectionError as error:
                # A server that has never answered is more likely misnamed than busy.
                most_retries = len(PAUSES) if self._has_answered else 1
                if retries >= most_retries or is_slow_reply(error):
                    raise server.explain(error) from None
                pause: float = PAUSES[retries]
            except ServerFailure as failure:
                mended = _as_the_server_wants(fields, failure)
                if mended != fields:
                    self._fields = mended
                    continue
                wanted = failure.pause(retries)
                if wanted is None:
                    raise failure.explain(server, self._name) from None
                pause = wanted
            request.notify(f"{server.name} cannot answer now; trying again in {pause:g} s.")
            sleep(pause)
            retries += 1

    def _post(self, request: Request, fields: _Fields) -> Reply:
        deadline = monotonic() + self._timeout
        try:
            with self._client.chat.completions.with_streaming_response.create(
                model=self._name,
                messages=cast(Any, request.messages),
                extra_body=fields,
                extra_headers=self._server.headers(),
            ) as response:
                self._has_answered = True
                return read_reply(_chunks(response, deadline), request)
        except openai.APIStatusError as error:
            self._has_answered = True
            retry_after = error.response.headers.get("retry-after", "")
            raise ServerFailure(error.body, error.status_code, retry_after) from None


def _chunks(response: openai.APIResponse[Any], deadline: float) -> Iterator[bytes]:
    try:
        for chunk in response.iter_bytes():
            if monotonic() > deadline:  # the client's limit is for each read
                raise TimeoutError
            yield chunk
    except Exception as error:  # the client passes on its HTTP library's errors here
        if monotonic() > deadline:
            raise openai.APITimeoutError(request=response.http_request) from error
        raise openai.APIConnectionError(request=response.http_request) from error


def _as_the_server_wants(fields: _Fields, failure: ServerFailure) -> _Fields:
    """The fields without one that the server refused, if the reply can do without it."""
    if failure.status not in (400, 422) or failure.is_context_full:
        return fields
    mended = dict(fields)
    if "max_tokens" in fields and "max_completion_tokens" in failure.words:
        mended["max_completion_tokens"] = mended.pop("max_tokens")
    elif "stream_options" in fields and "stream_options" in failure.details:
        del mended["stream_options"]
    elif fields["stream"] and re.search(r"(?i)\bstream(ing)?\b", failure.words):
        mended.pop("stream_options", None)
        mended["stream"] = False
    return mended
