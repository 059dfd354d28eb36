"""Any program as a model: the conversation on its input, the reply on its output."""

import os
import selectors
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.files import writing
from pytest_fcl.vibe.child import child
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.providers.protocol import Message, Reply, Request
from pytest_fcl.vibe.settings import Model

_CHUNK = 1 << 16


class CommandProvider:
    def __init__(self, command: str, model: Model) -> None:
        if not command.strip():
            raise FclError("The command that stands for the model is empty.")
        if model.settings:
            names = ", ".join(model.settings)
            raise FclError(f"Settings ({names}) do not reach a command; put them in the command.")
        self.origin = f"{model.name}, through a command" if model.name else "a command"
        self._command = command
        self._timeout = model.request_timeout

    def ask(self, request: Request) -> Reply:
        # A file and not a pipe, so that a program which reads only part of it cannot block us.
        with writing(Path(tempfile.gettempdir())), tempfile.TemporaryFile() as conversation:
            conversation.write(_transcript(request.messages).encode())
            conversation.seek(0)
            try:
                return self._run(conversation)
            except subprocess.TimeoutExpired:
                raise ProviderError(
                    f"The command gave no reply in {self._timeout:g} s; raise --request-timeout."
                ) from None

    def _run(self, conversation: IO[bytes]) -> Reply:
        deadline = time.monotonic() + self._timeout
        output, complaint = bytearray(), bytearray()
        pipes = {"stdin": conversation, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with (
            child(["/bin/sh", "-c", self._command], **pipes) as process,
            selectors.DefaultSelector() as selector,
        ):
            assert process.stdout is not None
            assert process.stderr is not None
            selector.register(process.stdout, selectors.EVENT_READ, output)
            selector.register(process.stderr, selectors.EVENT_READ, complaint)
            while selector.get_map():
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired("", self._timeout)
                ready = selector.select(0.2)
                if not ready and process.poll() is not None:
                    break  # something that it left in the background holds a pipe open
                for key, _ in ready:
                    if chunk := os.read(key.fd, _CHUNK):
                        key.data.extend(chunk)
                    else:
                        selector.unregister(key.fileobj)
                del complaint[:-_CHUNK]
                if len(output) > limits.REPLY_BYTES:
                    return Reply("", "too-long")
            status = process.wait(max(deadline - time.monotonic(), 1))
        if status == 0 and output.strip():
            return Reply(output.decode("utf-8-sig", errors="replace"))
        what = f"ended with status {status}" if status else "printed nothing"
        said = (complaint or output).decode(errors="replace").strip().splitlines()[-3:]
        raise ProviderError(
            f"The command {what}; check --llm-command."
            + (f" It said: {' '.join(said)}" if said else "")
        )


def _transcript(messages: list[Message]) -> str:
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n".join(f"=== {each['role']} ===\n{each['content'].strip()}\n" for each in messages)
