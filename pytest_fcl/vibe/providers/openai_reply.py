"""Reading a chat completion, whether it is streamed or comes whole."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.vibe.providers.openai_failures import ServerFailure
from pytest_fcl.vibe.providers.provider import Reply, Request, Stop, estimate_tokens

_STOPS: dict[str, Stop] = {"length": "cut-off", "content_filter": "refused"}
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
    error: Any = None


def read_reply(chunks: Iterable[bytes], is_stream: bool, request: Request) -> Reply:
    draft = _Draft()
    try:
        if is_stream:
            _read_stream(chunks, draft, request)
        else:
            _read_whole(chunks, draft)
    except _TooLongError:
        characters = max(draft.characters, limits.REPLY_BYTES)
        return Reply("", "too-long", output_tokens=estimate_tokens(characters))
    return draft.reply()


class _Draft:
    def __init__(self) -> None:
        self.has_choice = False
        self.is_finished = False
        self.characters = 0
        """Thinking included."""
        self._texts: list[str] = []
        self._length = 0
        self._stop: Stop = "complete"
        self._usage = _Usage()

    def add(self, text: str) -> None:
        try:
            event = msgspec.json.decode(text, type=_Event)
        except msgspec.DecodeError:
            raise NoCompletionError(text) from None
        if event.error:
            raise ServerFailure(event.error)
        self._usage = event.usage or self._usage
        for choice in event.choices or ():
            if not choice.index:
                self._add_choice(choice)

    def _add_choice(self, choice: _Choice) -> None:
        reason = choice.finish_reason or ""
        if choice.error or reason.startswith("error"):
            raise ServerFailure(choice.error or "The reply ended with an error.")
        message = choice.delta or choice.message or _Message()
        self.has_choice = True
        self.is_finished |= bool(reason)
        self._stop = "refused" if message.refusal else _STOPS.get(reason, self._stop)
        self._texts.append(message.text)
        self._length += len(message.text)
        thinking = str(message.reasoning or message.reasoning_content or "")
        self.characters += len(message.text) + len(thinking)
        if self._length > limits.REPLY_BYTES:
            raise _TooLongError

    def reply(self) -> Reply:
        read, written = self._usage.prompt_tokens, self._usage.completion_tokens
        if read is not None and self._usage.total_tokens:
            # Gemini counts thinking in the total alone.
            written = max(written or 0, self._usage.total_tokens - read)
        if written is None:
            written = estimate_tokens(self.characters)
        return Reply("".join(self._texts), self._stop, read, written)


def _read_whole(chunks: Iterable[bytes], draft: _Draft) -> None:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > _LONGEST_EVENT:
            raise _TooLongError
    text = body.decode(errors="replace")
    draft.add(text)
    if not draft.has_choice:
        raise NoCompletionError(text)


def _read_stream(chunks: Iterable[bytes], draft: _Draft, request: Request) -> None:
    for line in _lines(chunks):
        field, _, value = line.partition(":")
        if field != "data" or not value.strip():
            continue
        if value.strip() == "[DONE]":
            draft.is_finished = True
            break
        draft.add(value)
        request.progress(draft.characters)
    if not (draft.has_choice and draft.is_finished):
        raise ServerFailure("The reply broke off before its end.")


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """The client's own reader would also end a line at U+2028, inside a JSON string."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)
        if len(rest) > _LONGEST_EVENT:
            raise _TooLongError
    if rest.rstrip().endswith((b"}", b"[DONE]")):  # or else it broke off
        yield rest.decode(errors="replace")
