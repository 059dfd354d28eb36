"""Reading a chat completion, whether it is streamed or comes whole."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.vibe.providers.openai_failures import ServerFailure
from pytest_fcl.vibe.providers.provider import Reply, Request, Stop, estimate_tokens

# Servers add finish reasons of their own to OpenAI's.
_FAILED = re.compile(r"(?i)error|abort|insufficient_system_resource|malformed|^other$")
_CUT_OFF = re.compile(r"(?i)length|max_tokens|context_window")
_REFUSED = re.compile(r"(?i)content_filter|refusal|safety|recitation|prohibited|blocklist|spii")

_STREAM_STARTS = (":", "data:", "event:", "error:", "id:", "retry:")
_BROKE_OFF = "The reply broke off before its end."
_LONGEST_EVENT = 8 * limits.REPLY_BYTES
"""JSON can spell a byte of the reply in six."""


class NoCompletionError(Exception):
    """The server is no chat server. The text is what it sent."""


class _TooLongError(Exception):
    pass


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or self.refusal or ""


class _Choice(Struct):
    index: int | None = 0
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Event(Struct):
    """A whole completion, or one piece of a streamed one."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    object: Any = None
    error: Any = None


def read_reply(chunks: Iterable[bytes], request: Request) -> Reply:
    """The body tells whether it is a stream, as servers and gateways mislabel it."""
    draft = _Draft()
    try:
        lines = filter(str.strip, _lines(chunks))
        first = next(lines, "")
        if first.startswith(_STREAM_STARTS):
            _read_stream(chain([first], lines), draft, request)
        else:
            _read_whole(chain([first], lines), draft)
    except _TooLongError:
        characters = max(draft.characters, limits.REPLY_BYTES)
        return Reply("", "too-long", output_tokens=estimate_tokens(characters))
    return draft.reply()


class _Draft:
    def __init__(self) -> None:
        self.characters = 0
        """Thinking included."""
        self.finish_reason = ""
        self._texts: list[str] = []
        self._length = 0
        self._is_refusal = False
        self._usage = _Usage()

    def add(self, event: _Event) -> None:
        self._usage = event.usage or self._usage
        for choice in event.choices or ():
            if not choice.index:
                self._add_choice(choice)

    def _add_choice(self, choice: _Choice) -> None:
        self.finish_reason = choice.finish_reason or self.finish_reason
        if choice.error:
            raise ServerFailure(choice.error)
        if _FAILED.search(self.finish_reason):
            raise ServerFailure(f"The reply ended with an error ({self.finish_reason}).")
        message = choice.delta or choice.message or _Message()
        self._is_refusal |= bool(message.refusal)
        self._texts.append(message.text)
        self._length += len(message.text)
        thinking = str(message.reasoning or message.reasoning_content or "")
        self.characters += len(message.text) + len(thinking)
        if self._length > limits.REPLY_BYTES:
            raise _TooLongError

    def reply(self) -> Reply:
        stop = self._stop()
        read, written = self._usage.prompt_tokens, self._usage.completion_tokens
        if read is not None and self._usage.total_tokens:
            # Gemini counts thinking in the total alone.
            written = max(written or 0, self._usage.total_tokens - read)
        if not self.characters:
            if stop == "complete" and not written:
                raise ServerFailure("The reply was empty.")
            if stop == "cut-off" and written in (0, 1):
                raise ServerFailure("The context window had no room for a reply.")
        if written is None:
            written = estimate_tokens(self.characters)
        # JSON spells an emoji in two halves, and a stream may part them.
        text = "".join(self._texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return Reply(text, stop, read, written)

    def _stop(self) -> Stop:
        if self._is_refusal or _REFUSED.search(self.finish_reason):
            return "refused"
        return "cut-off" if _CUT_OFF.search(self.finish_reason) else "complete"


def _read_whole(lines: Iterable[str], draft: _Draft) -> None:
    body = io.StringIO()
    for line in lines:
        body.write(line)
        if body.tell() > _LONGEST_EVENT:
            raise _TooLongError
    event = _event_in(body.getvalue())
    if event.choices is None:
        raise NoCompletionError(body.getvalue())
    draft.add(event)


def _read_stream(lines: Iterable[str], draft: _Draft, request: Request) -> None:
    is_error = False
    for line in lines:
        field, _, value = line.partition(":")
        value = value.strip()
        if field == "event":
            is_error = value == "error"
        if field not in ("data", "error") or not value:
            continue
        if value == "[DONE]":
            return
        draft.add(_event_in(value, is_error or field == "error"))  # llama.cpp has its own field
        request.progress(draft.characters)
    if not draft.finish_reason:
        raise ServerFailure(_BROKE_OFF)


def _event_in(text: str, is_error: bool = False) -> _Event:
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        if is_error:
            raise ServerFailure(text) from None
        if text.lstrip()[:1] in ("", "{", "["):
            raise ServerFailure(_BROKE_OFF) from None
        raise NoCompletionError(text) from None
    if isinstance(body, list) and len(body) == 1:  # as Gemini wraps its errors
        (body,) = body
    try:
        event = msgspec.convert(body, _Event, strict=False)
    except msgspec.ValidationError:
        raise NoCompletionError(text) from None
    if is_error or event.error or event.object == "error":
        raise ServerFailure(event.error or body)
    return event


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """The client's own reader would also end a line at U+2028, inside a JSON string."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.decode("utf-8-sig", "replace") + "\n" for line in lines)
        if len(rest) > _LONGEST_EVENT:
            raise _TooLongError
    yield rest.decode("utf-8-sig", "replace")
