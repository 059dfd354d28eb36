"""Any program as a model: the conversation on its input, the reply on its output."""

import os
import selectors
import subprocess
import tempfile
import time
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.files import writing
from pytest_fcl.vibe.child import Child, child
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.providers.provider import Message, Reply, Request, estimate_tokens
from pytest_fcl.vibe.settings import Model

_CHUNK = 1 << 16
_POLL_SECONDS = 0.05
_ENDS_OF_QUESTIONS = (":", "?", ">", "]", ")")


class CommandProvider:
    def __init__(self, command: str, model: Model) -> None:
        if not command.strip():
            raise FclError("The command that stands for the model is empty.")
        if model.settings:
            names = ", ".join(model.settings)
            raise FclError(f"Settings ({names}) do not reach a command; put them in the command.")
        self.origin = f"{model.name or 'a model'}, through --llm-command"
        self._command = command
        self._timeout = model.request_timeout

    def ask(self, request: Request) -> Reply:
        # A file and not a pipe, so that a program which reads only part of it cannot block us.
        with writing(Path(tempfile.gettempdir())), tempfile.TemporaryFile() as conversation:
            conversation.write(_transcript(request.messages).encode())
            conversation.seek(0)
            pipes = {"stdin": conversation, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with child(["/bin/sh", "-c", self._command], **pipes) as command:
                output, complaint = self._read(command, request)
                status = command.process.poll()
        if len(output) > limits.REPLY_BYTES:
            return Reply("", "too-long", output_tokens=estimate_tokens(len(output)))
        if status == 0 and output.strip():
            return Reply(output.decode("utf-8-sig", errors="replace"))
        what = f"ended with status {status}" if status else "printed nothing"
        last_lines = _last_lines(complaint or output, 3)
        said = f" It said: {last_lines}" if last_lines else ""
        raise ProviderError(f"The command {what}; check --llm-command.{said}")

    def _read(self, command: Child, request: Request) -> tuple[bytearray, bytearray]:
        """Its output and the end of its errors, once it has ended or has printed too much."""
        deadline = time.monotonic() + self._timeout
        process, output, complaint = command.process, bytearray(), bytearray()
        shown = ""
        assert process.stdout is not None
        assert process.stderr is not None
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, output)
            selector.register(process.stderr, selectors.EVENT_READ, complaint)
            while len(output) <= limits.REPLY_BYTES:
                if time.monotonic() > deadline:
                    raise ProviderError(self._why_late(command))
                command.lend_terminal_if_wanted()
                has_ended = process.poll() is not None
                # Something that it left in the background may hold a pipe open.
                ready = selector.select(_POLL_SECONDS)
                if has_ended and not ready:
                    break
                for key, _ in ready:
                    chunk = os.read(key.fd, _CHUNK)
                    key.data.extend(chunk)
                    if not chunk:
                        selector.unregister(key.fileobj)
                del complaint[:-_CHUNK]
                # A program that reads the terminal may have put its question among its errors.
                question = _last_lines(complaint, 1) if command.has_terminal else ""
                if question != shown and question.endswith(_ENDS_OF_QUESTIONS):
                    request.notify(f"The command asks: {question}")
                    shown = question
        return output, complaint

    def _why_late(self, command: Child) -> str:
        late = f"The command gave no reply in {self._timeout:g} s"
        if command.wants_terminal:
            return f"{late}. It waits for the terminal, so run pytest-vibe in the foreground."
        return f"{late}; raise --request-timeout."


def _last_lines(printed: bytearray, count: int) -> str:
    return " ".join(printed.decode(errors="replace").strip().splitlines()[-count:])


def _transcript(messages: list[Message]) -> str:
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n".join(f"=== {each['role']} ===\n{each['content'].strip()}\n" for each in messages)
