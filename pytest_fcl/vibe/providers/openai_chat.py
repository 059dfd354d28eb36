"""OpenAI, or any server that speaks its Chat Completions."""

import itertools
import os
import time
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

import msgspec
import openai
from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.providers.openai_failures import explain, pause_before_retry
from pytest_fcl.vibe.providers.protocol import Reply, Request, Stop
from pytest_fcl.vibe.settings import Model

_STOPS: dict[str | None, Stop] = {"length": "cut-off", "content_filter": "refused"}
_CONNECT_TIMEOUT = 10


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


def choose_key(base_url: str | None) -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key and not base_url:
        raise ProviderError(
            "OPENAI_API_KEY is not set; set it, or name a model of your own "
            "with --base-url or --llm-command."
        )
    if not (key.isascii() and key.isprintable()):
        raise ProviderError("OPENAI_API_KEY holds characters that no key has; copy it again.")
    return key or "none"  # the client insists on one


class OpenAiProvider:
    def __init__(self, model: Model) -> None:
        base_url = os.environ.get("OPENAI_BASE_URL") if model.base_url is None else model.base_url
        self._model = msgspec.structs.replace(model, name=model.name or defaults.MODEL)
        self._server = "OpenAI" if base_url is None else _host_of(base_url)
        self.origin = f"{self._model.name} at {self._server}"
        self._settings = dict(model.settings)
        if base_url is None and "max_tokens" in self._settings:
            # OpenAI's reasoning models know only the newer name, and many servers only the older.
            self._settings["max_completion_tokens"] = self._settings.pop("max_tokens")
        address, _, query = (base_url or "").partition("?")
        self._client = openai.OpenAI(
            api_key=choose_key(base_url),
            base_url=address or None,
            default_query=dict(parse_qsl(query)),
            timeout=openai.Timeout(model.request_timeout, connect=_CONNECT_TIMEOUT),
            max_retries=0,  # the client would also retry a spent quota, and a paid timeout
        )

    def ask(self, request: Request) -> Reply:
        for retries in itertools.count():
            try:
                body = self._post(request)
                break
            except openai.APIError as error:
                pause = pause_before_retry(error, retries)
                if pause is None:
                    raise explain(error, self._server, self._model) from None
                request.notify(f"{self._server} cannot answer now; trying again in {pause:g} s.")
                time.sleep(pause)
        if body is None:
            return Reply("", "too-long")
        reply = self._read(body)
        if reply.input_tokens and reply.input_tokens < request.estimated_tokens / 2:
            request.notify(
                f"{self._server} read {reply.input_tokens:,} tokens of about "
                f"{request.estimated_tokens:,}; if it cuts conversations, enlarge its context."
            )
        return reply

    def _post(self, request: Request) -> bytearray | None:
        """The response's body, or None if it is past the limit."""
        body, deadline = bytearray(), time.monotonic() + self._model.request_timeout
        with self._client.chat.completions.with_streaming_response.create(
            model=self._model.name,
            messages=cast(Any, request.messages),
            extra_body=self._settings or None,
        ) as response:
            try:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > limits.REPLY_BYTES:
                        return None
                    if time.monotonic() > deadline:  # the client's limit is for each read
                        raise TimeoutError
            except Exception as error:  # the client passes on its HTTP library's errors here
                if time.monotonic() > deadline:
                    raise openai.APITimeoutError(request=response.http_request) from error
                raise openai.APIConnectionError(request=response.http_request) from error
        return body

    def _read(self, body: bytearray) -> Reply:
        text = body.decode(errors="replace")
        try:
            completion = msgspec.json.decode(text, type=_Completion)
        except msgspec.DecodeError:
            completion = _Completion()
        if not completion.choices:
            raise ProviderError(
                f"{self._server} answered with no chat completion; check that --base-url is "
                f"its API, which often ends in /v1. It said: {text}"
            )
        choice, usage = completion.choices[0], completion.usage or _Usage()
        content = choice.message.content or choice.message.refusal or ""
        return Reply(
            content if isinstance(content, str) else "".join(part.text for part in content),
            "refused" if choice.message.refusal else _STOPS.get(choice.finish_reason, "complete"),
            usage.prompt_tokens,
            usage.completion_tokens,
        )


def _host_of(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and parts.hostname and base_url.isprintable():
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise FclError("A base URL looks like http://localhost:8080/v1; check the one you gave.")
