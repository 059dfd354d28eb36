"""Shows how far a long sweep has come."""

import os
import time

_TERMINAL_SECONDS = 0.5
_LOG_SECONDS = 10.0


class Pace:
    """Words how many runs are made, and how long the rest will take."""

    def __init__(self) -> None:
        self._start = self._counted = time.monotonic()
        self._state, self._unit = "", ""
        self._done = self._planned = 0

    def note(self, state: str, done: int, planned: int, unit: str = "runs") -> None:
        self._counted = time.monotonic()
        if not done:
            self._start = self._counted
        self._state, self._done, self._planned, self._unit = state, done, planned, unit

    def count_run(self) -> None:
        self._counted = time.monotonic()
        self._done = min(self._done + 1, self._planned)

    def __str__(self) -> str:
        now = time.monotonic()
        text = f"{self._state}: {self._done:,} of {self._planned:,} {self._unit}"
        text += f" in {_duration(now - self._start)}"
        each = (self._counted - self._start) / (self._done + 1)  # The first run is made twice.
        left = self._counted + each * (self._planned - self._done) - now
        return f"{text}, about {_duration(left)} left" if left >= _LOG_SECONDS else text


class Progress:
    def __init__(self, *, shown: bool) -> None:
        self.pace = Pace()
        # A copy of standard error, taken before pytest captures it.
        self._stream = os.fdopen(os.dup(2), "w", errors="backslashreplace") if shown else None
        self._is_terminal = bool(self._stream and self._stream.isatty())
        self._pause = _TERMINAL_SECONDS if self._is_terminal else _LOG_SECONDS
        self._due = time.monotonic() + self._pause
        self._is_showing = False

    def show(self, state: str, done: int, planned: int, unit: str = "runs") -> None:
        self.pace.note(state, done, planned, unit)
        self.refresh()

    def refresh(self) -> None:
        if self._stream and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._pause
            self._write(str(self.pace))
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


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"
