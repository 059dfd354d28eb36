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
        return Request(iteration, messages, self._notify, self._show_progress)

    def _notify(self, text: str) -> None:
        self._observer.notify(self._keys.redact(text))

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
                if not follows:
                    raise ContextFullError(
                        f"The server read only {reply.input_tokens:,} tokens of the prompt. "
                        "Enlarge its context; for Ollama, that is OLLAMA_CONTEXT_LENGTH."
                    )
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
        """Ollama drops the start of a long conversation in silence, and with it the task.

        The count of tokens then stops at the context's size, or grows less than the conversation.
        """
        read = reply.input_tokens
        if not read:
            return False
        if _is_context_size(read) and read < 0.9 * request.estimated_tokens:
            return True
        counted = self._counted_before(request.iteration)
        if all(earlier.input_tokens == read for earlier in counted):
            return False  # This server always gives one figure.
        for earlier in reversed(counted):
            if set(earlier.follows) < set(follows):
                shorter = self.request(request.iteration, earlier.follows)
                added = request.estimated_tokens - shorter.estimated_tokens
                return read - earlier.input_tokens < added / 3
        return False

    def _counted_before(self, iteration: int) -> list[Receipt]:
        """The earlier replies whose tokens this server counted."""
        receipts = map(self._log.read_receipt, range(1, iteration))
        return [one for one in receipts if one.origin == self._origin and not one.estimated]

    def _answer(self, iteration: int) -> str:
        if iteration == 0:
            return f"```python\n{read_text(self._log.am(0)).rstrip()}\n```"
        reply = read_text(self._log.path(iteration, "reply.md"))
        return without_thoughts(reply).strip() or "(no answer)"  # servers refuse an empty message


def _is_context_size(tokens: int) -> bool:
    """A power of two, give or take the few tokens that a server keeps for itself."""
    return any(abs(tokens - 2**power) <= 4 for power in range(11, 21))


def _tokens(request: Request, reply: Reply) -> tuple[int, int]:
    """Those read and those written, estimated where the provider did not count."""
    read, written = reply.input_tokens, reply.output_tokens
    if read is None:
        read = request.estimated_tokens
    if written is None:
        written = estimate_tokens(len(reply.text))
    return read, written
