"""Shares the seeds of an initial state among the xdist workers of one machine.

Each worker takes the blocks that are free. A lock dies with its holder, so the block of a worker
that died is taken by the next one that needs it.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_fcl.files import write_atomically
from pytest_fcl.verifier.tally import Tally

_MOST_SEEDS = 200
_BLOCKS_PER_WORKER = 4


class Blocks:
    def __init__(
        self,
        folder: Path,
        seeds: Sequence[int],
        workers: int,
        simulate: Callable[[Sequence[int]], Tally],
    ) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._seeds = seeds
        self._simulate = simulate
        self._size = max(1, min(_MOST_SEEDS, len(seeds) // (workers * _BLOCKS_PER_WORKER)))
        self._starts = range(0, len(seeds), self._size)
        self._halt = folder / "halt"

    def work(self, show_progress: Callable[[int], None]) -> None:
        for start in self._starts:
            if self._halt.exists():
                return
            with suppress(Timeout):
                self._fill(start, wait=False)
            show_progress(start)

    def merged(self) -> Tally:
        """What one process would have tallied, going through the seeds in order."""
        tally = Tally()
        for start in self._starts:
            tally.merge(pickle.loads(self._fill(start, wait=True).read_bytes()))
            if tally.halted:
                break
        return tally

    def _fill(self, start: int, *, wait: bool) -> Path:
        result = self._folder / f"{start}.tally"
        if not result.exists():
            with FileLock(result.with_suffix(".lock"), blocking=wait):
                if not result.exists():
                    tally = self._simulate(self._seeds[start : start + self._size])
                    write_atomically(result, pickle.dumps(tally))
                    if tally.halted:
                        self._halt.touch()
        return result
