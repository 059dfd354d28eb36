"""Child processes that never outlive this one."""

import os
import signal
import subprocess
import termios
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

# A shell that kills its process group when its input ends, which happens however we die.
# While that group has the terminal, Ctrl-C reaches only the group, so the shell passes it on to us.
_WATCHDOG = ["/bin/sh", "-c", "trap 'kill -s INT $PPID' INT; read line; kill -s KILL 0"]

_terminal_in_use = threading.Lock()


class Child:
    def __init__(self, process: subprocess.Popen[bytes], group: int, stack: ExitStack) -> None:
        self.process = process
        self.wants_terminal = False
        self.has_terminal = False
        self._group = group
        self._stack = stack

    def lend_terminal_if_wanted(self) -> None:
        """The system stops a background group that reads the terminal, as for a password."""
        with suppress(OSError):  # there is no terminal, or no group any more
            stopped, _ = os.waitpid(self._group, os.WUNTRACED | os.WNOHANG)
            self.wants_terminal |= bool(stopped)
            if self.wants_terminal and not self.has_terminal:
                self._stack.enter_context(_terminal_lent_to(self._group))
                self.has_terminal = True
            if self.wants_terminal:
                os.killpg(self._group, signal.SIGCONT)
                self.wants_terminal = False


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator[Child]:
    """Like `Popen`. The child and all that it started are killed when the block ends."""
    with ExitStack() as stack:
        watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, env={}, process_group=0)
        stack.enter_context(watchdog)
        process = subprocess.Popen(command, process_group=watchdog.pid, **options)
        stack.enter_context(process)
        try:
            yield Child(process, watchdog.pid, stack)
        finally:
            with suppress(OSError):
                os.killpg(watchdog.pid, signal.SIGKILL)


@contextmanager
def _terminal_lent_to(group: int) -> Iterator[None]:
    with open("/dev/tty", "rb", buffering=0) as file:  # noqa: PTH123
        terminal = file.fileno()
        with _terminal_in_use:
            if os.tcgetpgrp(terminal) != os.getpgrp():
                raise BlockingIOError("The terminal is not ours to lend.")
            modes = termios.tcgetattr(terminal)
            os.tcsetpgrp(terminal, group)
        try:
            yield
        finally:
            # We are in the background now, where taking the terminal would stop us.
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
            with suppress(OSError, termios.error):  # it was closed meanwhile
                os.tcsetpgrp(terminal, os.getpgrp())
                termios.tcsetattr(terminal, termios.TCSANOW, modes)
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
