"""Stops a simulator that neither yields nor returns, whether it computes or waits."""

import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from types import FrameType

_TICKS = 10
"""Time is counted in ticks, so that a machine that was asleep has not used it up."""
_SIGNAL = getattr(signal, "SIGVTALRM", None)
"""pytest-timeout owns SIGALRM."""


class Stuck(BaseException):
    """Raised inside a simulator, past its `except Exception`."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    with closing(Watchdog(seconds)) as watchdog, watchdog.watching():
        watchdog.turn = object()
        try:
            yield
        finally:
            watchdog.turn = None


class Watchdog:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.turn: object = None
        """A new object each time that a simulator gets control, and None while none has it."""
        self._watched = 0
        self._by_signal = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="fcl-watchdog", daemon=True)
        self._thread.start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Simulators run in this thread."""
        self._watched = threading.get_ident()
        self._by_signal = bool(_SIGNAL) and threading.current_thread() is threading.main_thread()
        if not _SIGNAL or not self._by_signal:
            yield
            return
        outer = signal.signal(_SIGNAL, self._raise)
        try:
            yield
        finally:
            signal.signal(_SIGNAL, outer or signal.SIG_DFL)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _watch(self) -> None:
        turn, ticks = None, 0
        while not self._closed.wait(self._seconds / _TICKS):
            if self.turn is None or self.turn is not turn or self._is_in_debugger():
                turn, ticks = self.turn, 0
            ticks += 1
            if ticks > _TICKS:
                self._interrupt()

    def _is_in_debugger(self) -> bool:
        frames = traceback.walk_stack(sys._current_frames().get(self._watched))
        modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
        return any(module in ("bdb", "pdb") or "pydevd" in module for module in modules)

    def _interrupt(self) -> None:
        """Only a signal ends a wait, and Python handles signals only in the main thread."""
        if _SIGNAL and self._by_signal:
            signal.pthread_kill(self._watched, _SIGNAL)
            return
        import ctypes

        thread = ctypes.c_ulong(self._watched)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Stuck))

    def _raise(self, number: int, frame: FrameType | None) -> None:
        if self.turn is not None:
            raise Stuck
