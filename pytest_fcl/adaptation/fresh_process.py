"""Replays runs in fresh processes, to find a simulator that varies only between processes.

The order of a set of strings does, and so does what is drawn on import or kept from earlier runs.
A process costs as much as hundreds of runs, so a pass is remembered for that version of the
simulator's source.
"""

import ast
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from hashlib import blake2b
from importlib import import_module
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.adaptation.driver import Driver
from pytest_fcl.adaptation.home import source_files
from pytest_fcl.adaptation.observer import Observer
from pytest_fcl.adaptation.repeats import replay
from pytest_fcl.adaptation.run import Run
from pytest_fcl.adaptation.simulator_lookup import find_simulator
from pytest_fcl.errors import SimulatorError
from pytest_fcl.spec.specification import Spec

_TRIES = 8
"""A set of two strings has the same order in that many processes once in 128 times."""
_STEPS = 600
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    "from pytest_fcl.adaptation.fresh_process import serve; serve()"
)
_UNORDERED = {"set", "frozenset", "hash", "id", "listdir", "iterdir", "glob"}
_UNSTEADY = re.compile(r"rand|rng|choice|shuffle|sample|time|now|uuid|pid|secrets", re.IGNORECASE)


def check_in_fresh_processes(spec: Spec, driver: Driver, runs: Sequence[Run], first: Run) -> None:
    """`runs` are of one initial state, in the order made. Raises SimulatorError.

    `first` is the first run that the driver made, perhaps of another initial state.
    """
    sources = [file.read_bytes() for file in source_files(driver.simulator)]
    is_suspect = any(map(_may_vary, sources))
    runs = _choose(runs)
    if not runs or not driver.architecture.simulator or (driver.interleaves and not is_suspect):
        return
    state = runs[0].case.state
    if first.steps and first is not runs[0] and not driver.interleaves:
        runs = [first, *runs]
    version = _mark(*sources)
    # A pass says nothing of other initial states, nor one run of what is kept between runs.
    scope = (runs[0].case.state, state, len(runs) > 1, driver.interleaves)
    own = _mark(*sources, repr(scope).encode())
    if sources and _is_marked(own):
        return
    try:
        case = _varying_case(spec, driver, runs, is_suspect and not _is_marked(version))
    except (OSError, subprocess.CalledProcessError):
        return  # It cannot run there, as for want of a fixture. So no pass is remembered.
    if case:
        raise SimulatorError(
            f"The simulator gave another run for seed {case} and the same assignments in a fresh "
            "process. Sort a set of strings before going through it, draw nothing while the "
            "module is imported, and keep nothing between runs."
        )
    if not any(run.stopped for run in runs):
        with suppress(OSError):
            version.parent.mkdir(parents=True, exist_ok=True)
            version.touch()
            own.touch()


def _varying_case(spec: Spec, driver: Driver, runs: list[Run], is_thorough: bool) -> str | None:
    """The fresh processes are compared with each other. This one may differ from them all, as
    when a conftest.py has changed the simulator's settings."""
    request = pickle.dumps(sys.path) + pickle.dumps((spec, runs))
    first = _replay_elsewhere(request, 1)
    if not first or not (is_thorough or any(first)):
        return None
    if any(first):
        for run in runs:
            if replay(driver, run):
                return run.case.name
    for number in range(2, _TRIES + 1):
        other = _replay_elsewhere(request, number) or first
        for run, departure, other_departure in zip(runs, first, other, strict=True):
            if departure != other_departure:
                return run.case.name
    return None


def _replay_elsewhere(request: bytes, number: int) -> list[str] | None:
    """Each run's departure, or None if the simulator is too slow to be replayed."""
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            [sys.executable, "-P", "-c", _START],
            input=request,
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": str(number)},
            timeout=limits.SIMULATOR_REPLAY_SECONDS,
            check=True,
        )
        return pickle.loads(done.stdout)  # type: ignore[no-any-return]
    return None


def serve() -> None:
    """The work of a fresh process. Every other one takes the runs backwards."""
    import_module("numpy.random")  # On first use would be after the seeding.
    spec, runs = pickle.load(sys.stdin.buffer)
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The simulator may print.
    direction = -1 if int(os.environ["PYTHONHASHSEED"]) % 2 else 1
    driver = Driver(spec.architecture, find_simulator(spec), Observer(spec.architecture))
    with closing(driver), answer:
        departures = [_departure(driver, run) for run in runs[::direction]]
        pickle.dump(departures[::direction], answer)


def _departure(driver: Driver, run: Run) -> str:
    try:
        return replay(driver, run)
    except SimulatorError:
        return "error"


def _choose(runs: Sequence[Run]) -> list[Run]:
    """The first, and the last few: they have the most runs before them."""
    started = [run for run in runs if run.steps]
    chosen: list[Run] = []
    steps = len(started[0].steps) if started else 0
    for run in reversed(started[1:]):
        chosen.insert(0, run)
        steps += len(run.steps)
        if steps >= _STEPS:
            break
    return started[:1] + chosen


@lru_cache
def _may_vary(source: bytes) -> bool:
    """Whether it has a set or the like, or reads a clock or chance while it is imported."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return True
    harmless: set[ast.AST] = set()
    for node in ast.walk(module):  # It comes to a node before its parts.
        if _called(node) in ("sorted", "len") and not getattr(node, "keywords", ()):
            harmless.update(ast.iter_child_nodes(node))
        elif isinstance(node, ast.Compare):
            harmless.update(node.comparators)
        elif isinstance(node, ast.BinOp) and _called(node.left) in ("keys", "items"):
            return True
        is_unordered = isinstance(node, ast.Set | ast.SetComp) or _called(node) in _UNORDERED
        if is_unordered and node not in harmless:
            return True
    on_import = [one for one in module.body if not isinstance(one, ast.FunctionDef | ast.ClassDef)]
    calls = (node for one in on_import for node in ast.walk(one) if isinstance(node, ast.Call))
    return any(_UNSTEADY.search(ast.unparse(call.func)) for call in calls)


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def _is_marked(mark: Path) -> bool:
    return os.path.exists(mark)  # noqa: PTH110 - it takes any refusal for "no"


def _mark(*parts: bytes) -> Path:
    """The empty file that says that this version has passed."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    name = blake2b(repr(parts).encode(), digest_size=16).hexdigest()
    return Path(cache, "pytest-fcl", "steady-simulators", name)
