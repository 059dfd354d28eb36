"""Child processes that never outlive this one."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# Its input ends when we close the pipe or die, by SIGKILL too. It then kills its process group.
_WATCHDOG = ["/bin/sh", "-c", "read line; kill -s KILL 0"]


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Like `Popen`. The child and all that it started are killed when the block ends."""
    watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, env={}, process_group=0)
    with watchdog:
        process = subprocess.Popen(command, process_group=watchdog.pid, **options)
        with process:
            try:
                yield process
            finally:
                watchdog.communicate()
