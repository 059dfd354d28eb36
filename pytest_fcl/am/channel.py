"""This side of a connection to the worker."""

import socket
import time
from contextlib import suppress

from pytest_fcl import limits

_CHUNK = 1 << 16


class NoReplyError(Exception):
    def __init__(self, code: str, last_words: bytes = b"") -> None:
        self.code = code
        """`timeout`, `reply-size`, or `ended` if the other side did."""
        self.last_words = last_words.decode(errors="replace")


class Channel:
    def __init__(self, patience: float) -> None:
        """`patience` is the time for one exchange, in seconds."""
        self.near, self.far = socket.socketpair()
        self.far.setblocking(True)  # whatever default timeout this program has set
        self.set_patience(patience)

    def set_patience(self, patience: float) -> None:
        self._patience = patience
        self.near.settimeout(patience)

    def exchange(self, request: bytes) -> bytes | bytearray:
        """The reply, which is one line of JSON."""
        deadline = time.monotonic() + self._patience
        try:
            with suppress(ConnectionError):  # What it wrote before it ended can still be read.
                self.near.sendall(request)
            data = self._receive()
            return data if _is_reply(data) else self._receive_rest(bytearray(data))
        except TimeoutError:
            if time.monotonic() < deadline:
                raise  # It is from a signal handler of the program around us.
            raise NoReplyError("timeout") from None

    def _receive_rest(self, data: bytearray) -> bytearray:
        deadline = time.monotonic() + self._patience
        while not _is_reply(data):
            if time.monotonic() > deadline:
                raise NoReplyError("timeout")
            if len(data) > limits.AM_REPLY_BYTES:
                raise NoReplyError("reply-size")
            more = self._receive()
            if not more:
                raise NoReplyError("ended", bytes(data))
            data += more
        return data

    def _receive(self) -> bytes:
        try:
            return self.near.recv(_CHUNK)
        except ConnectionError:
            return b""

    def close(self) -> None:
        self.far.close()
        self.near.close()


def _is_reply(data: bytes | bytearray) -> bool:
    return data.startswith(b"{") and data.endswith(b"\n")
