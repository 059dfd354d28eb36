"""Asking the model. The conversation is built from the log, and each reply goes there first."""

import time

from pytest_fcl import limits
from pytest_fcl.files import read_text
from pytest_fcl.vibe.exits import ContextFullError
from pytest_fcl.vibe.extraction import without_thoughts
from pytest_fcl.vibe.keys import HIDDEN, Keys
from pytest_fcl.vibe.observers import Observer
from pytest_fcl.vibe.providers.provider import Message, Provider, Reply, Request, estimate_tokens
from pytest_fcl.vibe.run_log import Receipt, RunLog, require_room


class Conversation:
    def __init__(self, log: RunLog, provider: Provider, keys: Keys, observer: Observer) -> None:
        self._log = log
        self._provider = provider
        self._origin = keys.redact(provider.origin)
        self._keys = keys
        self._observer = observer

    def request(self, iteration: int, follows: list[int]) -> Request:
        messages = [Message(role="user", content=read_text(self._log.prompt))]
        for earlier in follows:
            messages.append(Message(role="assistant", content=self._answer(earlier)))
            messages.append(Message(role="user", content=read_text(self._log.feedback(earlier))))
        return Request(iteration, messages, self._observer.notify, self._show_progress)

    def _show_progress(self, characters: int) -> None:
        self._observer.show_detail(f"{characters:,} characters so far")

    def ask(self, iteration: int, follows: list[int]) -> tuple[str, Receipt]:
        require_room(self._log.folder)
        start, wasted_tokens = time.monotonic(), 0
        while True:
            request = self.request(iteration, follows)
            try:
                reply = self._provider.ask(request)
                if not self._was_cut(request, follows, reply):
                    break
                wasted_tokens += sum(_tokens(request, reply))
            except ContextFullError:
                if not follows:
                    raise
            follows = follows[-1:] if len(follows) > 1 else []
            kept = "the prompt and the last attempt" if follows else "the prompt"
            self._observer.notify(f"The model's context is full; asking again with only {kept}.")
        input_tokens, output_tokens = _tokens(request, reply)
        if 0 < input_tokens < request.estimated_tokens / 2:
            self._observer.notify(
                f"The server read {input_tokens:,} tokens of about {request.estimated_tokens:,}; "
                "if it cuts long prompts, enlarge its context."
            )
        too_long = len(reply.text.encode(errors="replace")) > limits.REPLY_BYTES
        text = "" if too_long else reply.text
        if self._keys.found_in(text):
            self._observer.notify(f"The reply held a key. It stands there as {HIDDEN}.")
        receipt = Receipt(
            origin=self._origin,
            settings=self._log.read_header().model.settings,
            follows=follows,
            stop="too-long" if too_long else reply.stop,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            wasted_tokens=wasted_tokens,
            estimated=None in (reply.input_tokens, reply.output_tokens),
            seconds=round(time.monotonic() - start, 3),
        )
        self._log.write_reply(iteration, self._keys.redact(text), receipt)
        return read_text(self._log.path(iteration, "reply.md")), receipt

    def _was_cut(self, request: Request, follows: list[int], reply: Reply) -> bool:
        """Ollama drops the oldest messages in silence, and the prompt is the first to go.

        It shows in the count of tokens, which then grows far less than the conversation has.
        """
        for iteration in reversed(range(1, request.iteration)):
            earlier = self._log.read_receipt(iteration)
            if earlier.estimated or earlier.origin != self._origin:
                continue
            if not reply.input_tokens or reply.input_tokens == earlier.input_tokens:
                return False  # this server does not count
            if set(earlier.follows) < set(follows):
                shorter = self.request(iteration, earlier.follows)
                added = request.estimated_tokens - shorter.estimated_tokens
                return reply.input_tokens - earlier.input_tokens < added / 3
        return False

    def _answer(self, iteration: int) -> str:
        if iteration == 0:
            return f"```python\n{read_text(self._log.am(0)).rstrip()}\n```"
        reply = read_text(self._log.path(iteration, "reply.md"))
        return without_thoughts(reply).strip() or "(no answer)"  # servers refuse an empty message


def _tokens(request: Request, reply: Reply) -> tuple[int, int]:
    return (
        request.estimated_tokens if reply.input_tokens is None else reply.input_tokens,
        estimate_tokens(len(reply.text)) if reply.output_tokens is None else reply.output_tokens,
    )
