"""Holds a simulator to giving the same run for a case in any process, after any other runs.

The order of a set of strings differs between processes, and so does what is drawn on import or kept
from earlier runs. Unless a simulator's code shows that it has none of these, all its runs are
replayed, backwards, in a fresh process with a fixed order of sets. So a command always gives the
same verdict, or else the simulator's error.
"""

import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from typing import NoReturn

from pytest_fcl.adaptation.driver import Driver
from pytest_fcl.adaptation.fresh_process import FreshProcess
from pytest_fcl.adaptation.run import Run
from pytest_fcl.adaptation.script import Departure, Script, replay, script_of
from pytest_fcl.adaptation.unsteady_source import is_unsteady
from pytest_fcl.errors import SimulatorError
from pytest_fcl.spec.specification import Spec

_MORE_HASH_SEEDS = range(2, 9)
"""A set of two strings has the same order in eight processes once in 128 times."""
_SECONDS_FOR_MORE = 30
_ONE_ORDER = (
    "warning: The simulator does not run alike outside this session, so only one order of its sets "
    "was tried. Sort a set of strings before going through it, or set PYTHONHASHSEED."
)


class Steadiness:
    """Owns a process, until it is closed."""

    def __init__(self, spec: Spec, driver: Driver) -> None:
        self._spec = spec
        self._driver = driver
        self._sources = [file.read_bytes() for file in driver.source_files]
        self.is_suspect = any(map(is_unsteady, self._sources))
        """Its source has something that may differ between processes."""
        self._must_stay_here = False
        """Its runs must be replayed in this process, as when a conftest.py changes its settings."""
        self._process: FreshProcess | None = None
        self._first_run: Run | None = None
        self._compared_states: set[str] = set()

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    @property
    def warnings(self) -> set[str]:
        is_order_fixed = os.environ.get("PYTHONHASHSEED", "").isdecimal()
        if self._must_stay_here and self.is_suspect and not is_order_fixed:
            return {_ONE_ORDER}
        return set()

    def check(self, runs: Sequence[Run]) -> None:
        """`runs` are of one initial state, in the order made. Raises SimulatorError."""
        runs = [run for run in runs if run.steps]
        if not runs:
            return
        if self._first_run is None:
            self._first_run = runs[0]
        else:  # It is replayed last, and so meets all that later runs have left behind.
            runs = [self._first_run, *runs]
        if self._driver.interleaves and not self.is_suspect:
            return
        scripts = [script_of(run, self._driver) for run in reversed(runs)]
        if not self._must_stay_here:
            self._check_elsewhere(scripts)
        if self._must_stay_here:
            self.close()
            self._check_here(scripts)

    def _check_elsewhere(self, scripts: list[Script]) -> None:
        self._process = self._process or FreshProcess(self._spec, hash_seed=1)
        departures = self._process.replay(scripts)
        if departures is None:
            self._must_stay_here = True
            return
        state = scripts[0].state
        if any(departures) or (self.is_suspect and state not in self._compared_states):
            self._compare_more_processes(scripts, departures)
            self._compared_states.add(state)
        self._must_stay_here = any(departures)

    def _check_here(self, scripts: list[Script]) -> None:
        for script in scripts:
            if replay(script, self._driver):
                _refuse(script)

    def _compare_more_processes(
        self, scripts: list[Script], departures: list[Departure | None]
    ) -> None:
        """They must agree with each other. That costs much, so a pass is remembered."""
        departing = [one.case for one, how in zip(scripts, departures, strict=True) if how]
        # A pass holds for one initial state. A single run cannot show what runs pass on to others.
        mark = _mark(self._sources, scripts[0].state, len(scripts) > 1, departing)
        if self._sources and os.path.exists(mark):  # noqa: PTH110 - `Path.exists` may raise
            return
        deadline = time.monotonic() + _SECONDS_FOR_MORE
        pairs = list(zip(scripts, departures, strict=True))
        for hash_seed in _MORE_HASH_SEEDS:
            pairs.reverse()
            # A conftest.py may have imported it here before we could seed its draws.
            import_seed = hash_seed if departing else 0
            with closing(FreshProcess(self._spec, hash_seed, import_seed)) as process:
                others = process.replay([script for script, _ in pairs]) or ()
            for (script, departure), other in zip(pairs, others, strict=False):
                if other != departure:
                    _refuse(script)
            if time.monotonic() > deadline:
                break
        if all(len(script.checksums) > len(script.moves) for script in scripts):  # whole runs
            with suppress(OSError):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def _refuse(script: Script) -> NoReturn:
    raise SimulatorError(
        f"The simulator gave another run for seed {script.case} and the same assignments in a "
        "fresh process, or after other runs. Sort a set of strings before going through it, draw "
        "nothing while the module is imported, and keep nothing between runs."
    )


def _mark(*version: object) -> Path:
    """The empty file that says that this version has passed."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    name = blake2b(repr(version).encode(), digest_size=16).hexdigest()
    return Path(cache, "pytest-fcl", "steady-simulators", name)
