"""Whole commands, as users type them, with every installed plugin loaded."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measure import ROOT, Cost, Row, command, in_e, in_turns, unit_e

VALID = (ROOT / "examples/dragon/valid.py").read_text(encoding="utf-8")
FAULTY = (ROOT / "examples/dragon/faulty.py").read_text(encoding="utf-8")
FARM = (ROOT / "examples/farm/valid.py").read_text(encoding="utf-8")
KEEPER = f"{VALID}\nDragonHuntAdaptation.games = 0\n"
BREEDER = """
from dragon import DragonHuntAdaptation

class SmartAdaptation(DragonHuntAdaptation):
    def assign_in_village(self, components, environment, group_ids, step):
        parents = 2 * min(len(components) // 2, environment.farm.wheat // 10)
        for index, villager in enumerate(components):
            environment.assign_group(villager, "spawn farmer" if index < parents else "farm")

    def assign_in_cave(self, components, environment, group_ids, step):
        pass
"""


@contextmanager
def project(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        for file, text in files.items():
            Path(name, file).write_text(text, encoding="utf-8")
        yield Path(name)


def verify(am: str, *options: str, spec: str = "dragon.fcdsl", **settings: int) -> Cost:
    with project({"generated.py": am}) as folder:
        words = ["pytest", "--am=generated.py", f"--spec={spec}", *options]
        return command(folder, *words, **settings)


def loop(iterations: int) -> Cost:
    """The model is `cat`, and its AM is never accepted."""
    with project({"reply.md": f"```python\n{FAULTY}```\n"}) as folder:
        model = f"--llm-command=cat {shlex.quote(str(folder / 'reply.md'))}"
        options = [f"--iterations={iterations}", "--spec=dragon.fcdsl", model]
        return command(folder, "pytest-vibe", *options, status=1, repeats=1)


def audit() -> float:
    with project({"generated.py": VALID}) as folder:
        words = ["pytest-fcl", "audit", "--am=generated.py", "--spec=dragon.fcdsl"]
        return command(folder, *words, repeats=1).cpu


def idle_milliseconds() -> float:
    """The import time of our modules, and of what only they import, in an unrelated pytest run."""
    program = "import pytest, pytest_fcl.plugin; pytest.main(['-q'])"
    with project({}) as folder:
        words = [sys.executable, "-X", "importtime", "-c", program]
        logs = [subprocess.run(words, cwd=folder, capture_output=True, text=True) for _ in range(5)]
    pattern = re.compile(r"\|\s+(\d+) \| pytest_fcl\b")
    return min(sum(map(int, pattern.findall(log.stderr))) for log in logs) / 1000


def rows() -> Iterator[Row]:
    def once(am: str, *options: str, **settings: Any) -> Callable[[], float]:
        return lambda: verify(am, *options, repeats=1, **settings).cpu

    thousand = once(VALID, "--fcl-runs=500")
    yield in_e("Dragon Hunt, 100 games", once(VALID), 4.5)
    yield in_e("Dragon Hunt, 1,000 games", thousand, 12)
    with_numpy = once(f"import numpy\n{VALID}", "--fcl-runs=500")
    yield in_e("The same, with an AM that imports NumPy", with_numpy, 12)
    for work, am, options, most in [
        ("with a failing AM", FAULTY, (), 2),
        ("with `--html`", VALID, ("--html=report.html",), 1.3),
        ("with `--fcl-in-process`", VALID, ("--fcl-in-process",), 1),
        ("with an AM that needs a fork for each run", KEEPER, (), None),
    ]:
        other = once(am, "--fcl-runs=500", *options, status=int(am is FAULTY))
        cpu, plain = in_turns(other, thousand, rounds=3)
        yield Row(f"The same, {work}", f"{cpu:.2f} s", cpu / plain, "× plain", at_most=most)
    yield in_e("Two games that grow to 1,000 villagers", once(BREEDER, "--fcl-runs=1", status=1), 7)
    peak = verify(BREEDER, "--fcl-runs=1", status=1).megabytes
    yield Row("Their peak memory", "", peak, "MB", at_most=300)
    yield in_e("Smart Farm, 30 runs", once(FARM, "--fcl-runs=10", spec="farm.fcdsl"), 18)
    cpu, e = in_turns(audit, unit_e, rounds=3)
    yield Row("An audit of Dragon Hunt", f"{cpu:.2f} s; E {e:.3f} s", cpu / e, "E", at_most=100)
    yield in_e("One more iteration of `pytest-vibe`", lambda: (loop(5).cpu - loop(1).cpu) / 4, 8)
    yield Row(
        "A pytest run that does not use the plugin", "", idle_milliseconds(), "ms", at_most=10
    )

    def sweep(runs: int, *options: str) -> Cost:
        return verify(VALID, "-k=no-warriors", f"--fcl-runs={runs}", *options, repeats=2)

    small, serial, parallel = sweep(1000), sweep(10_000), sweep(10_000, "-n2")
    walls = f"{parallel.wall:.1f} s; serially {serial.wall:.1f} s (wall)"
    ratio = serial.wall / parallel.wall
    yield Row("10,000 games of one state, `-n 2`", walls, ratio, "× serial", at_least=1.6)
    peaks = f"{serial.megabytes:.0f} MB; 1,000 games {small.megabytes:.0f} MB"
    ratio = serial.megabytes / small.megabytes
    yield Row("Their peak memory, serially", peaks, ratio, "× 1,000 games", at_most=1.5)
