"""Asking the model. The conversation is built from the log, and each reply goes there first."""

import time
from collections.abc import Callable

from pytest_fcl import limits
from pytest_fcl.files import read_text
from pytest_fcl.vibe.exits import ContextFullError
from pytest_fcl.vibe.extraction import without_thoughts
from pytest_fcl.vibe.keys import HIDDEN, Keys
from pytest_fcl.vibe.providers.protocol import Message, Provider, Reply, Request, estimate_tokens
from pytest_fcl.vibe.run_log import Receipt, RunLog, require_room


class Conversation:
    def __init__(
        self, log: RunLog, provider: Provider, keys: Keys, notify: Callable[[str], None]
    ) -> None:
        self._log = log
        self._provider = provider
        self._keys = keys
        self._notify = notify

    def request(self, iteration: int, follows: list[int]) -> Request:
        messages = [Message(role="user", content=read_text(self._log.prompt))]
        for earlier in follows:
            messages.append(Message(role="assistant", content=self._answer(earlier)))
            messages.append(Message(role="user", content=read_text(self._log.feedback(earlier))))
        return Request(iteration, messages, self._notify)

    def ask(self, iteration: int, follows: list[int]) -> tuple[str, Receipt]:
        require_room(self._log.folder)
        request, start = self.request(iteration, follows), time.monotonic()
        try:
            reply = self._provider.ask(request)
        except ContextFullError:
            if not follows:
                raise
            shorter = follows[-1:] if len(follows) > 1 else []
            kept = "the prompt and the last attempt" if shorter else "the prompt"
            self._notify(f"The model's context is full; asking again with only {kept}.")
            return self.ask(iteration, shorter)
        too_long = len(reply.text.encode(errors="replace")) > limits.REPLY_BYTES
        text = "" if too_long else self._keys.redact(reply.text).replace("\r\n", "\n")
        if text and self._keys.found_in(reply.text):
            self._notify(f"The reply held what looks like a key. It stands there as {HIDDEN}.")
        input_tokens, output_tokens = _tokens(request, reply)
        receipt = Receipt(
            origin=self._keys.redact(self._provider.origin),
            settings=self._log.read_header().model.settings,
            follows=follows,
            stop="too-long" if too_long else reply.stop,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            estimated=None in (reply.input_tokens, reply.output_tokens),
            seconds=round(time.monotonic() - start, 3),
        )
        self._log.write_reply(iteration, text, receipt)
        return read_text(self._log.path(iteration, "reply.md")), receipt

    def _answer(self, iteration: int) -> str:
        if iteration == 0:
            return f"```python\n{read_text(self._log.am(0)).rstrip()}\n```"
        reply = read_text(self._log.path(iteration, "reply.md"))
        return without_thoughts(reply).strip() or "(no answer)"  # servers refuse an empty message


def _tokens(request: Request, reply: Reply) -> tuple[int, int]:
    return (
        request.estimated_tokens if reply.input_tokens is None else reply.input_tokens,
        estimate_tokens([reply.text]) if reply.output_tokens is None else reply.output_tokens,
    )
