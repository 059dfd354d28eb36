"""What an AM prints. It goes to a nameless file, which outlives a run that is killed."""

import os

from pytest_fcl import limits
from pytest_fcl.errors import printable

_KEPT_BYTES = 2000
_BACKLOG_BYTES = 100_000


class Output:
    FILE_BYTES = limits.AM_OUTPUT_BYTES + _BACKLOG_BYTES
    """The system ends a run whose file would grow past this."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._end = b""
        self._size = 0

    def make_room(self, backlog: int = _BACKLOG_BYTES) -> None:
        size = os.lseek(self._descriptor, 0, os.SEEK_END)
        if size > backlog:
            end = os.pread(self._descriptor, _KEPT_BYTES, max(0, size - _KEPT_BYTES))
            os.ftruncate(self._descriptor, 0)
            os.lseek(self._descriptor, 0, os.SEEK_SET)  # The worker shares this position.
            self._end = (self._end + end)[-_KEPT_BYTES:]
            self._size += size

    def take(self) -> str:
        """The end of what was printed since this was last asked."""
        self.make_room(backlog=0)
        text = printable(self._end.decode(errors="replace"))
        is_cut = self._size > _KEPT_BYTES
        self._end, self._size = b"", 0
        return f"[...]\n{text}" if is_cut else text
