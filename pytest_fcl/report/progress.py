"""Shows how far a long sweep has come."""

import os
import time

_TERMINAL_SECONDS = 0.5
_LOG_SECONDS = 10.0


class Progress:
    def __init__(self, *, shown: bool) -> None:
        # A copy of standard error, taken before pytest captures it.
        self._stream = os.fdopen(os.dup(2), "w", errors="backslashreplace") if shown else None
        self._is_terminal = bool(self._stream and self._stream.isatty())
        self._pause = _TERMINAL_SECONDS if self._is_terminal else _LOG_SECONDS
        self._due = time.monotonic() + self._pause
        self._is_showing = False

    def show(self, state: str, done: int, planned: int, unit: str = "runs") -> None:
        if self._stream and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._pause
            self._write(f"{state}: {done:,} of {planned:,} {unit}")
            self._is_showing = True

    def clear(self) -> None:
        if self._is_showing:
            self._write("")
        self._is_showing = False

    def close(self) -> None:
        self.clear()
        if self._stream:
            self._stream.close()

    def _write(self, text: str) -> None:
        # On a terminal the cursor goes back, so that pytest's own line is written over it.
        line = f"\x1b7 {text}\x1b[K\x1b8" if self._is_terminal else f"\n{text}"
        print(line, end="", file=self._stream, flush=True)
