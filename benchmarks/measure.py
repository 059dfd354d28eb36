"""Timing, and the rows of the table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    ratio: float
    unit: str
    """What the ratio is of."""
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        missed = self.ratio < (self.at_least or 0) or self.ratio > (self.at_most or self.ratio)
        target = f"≥ {self.at_least:g}" if self.at_least else ""
        target = f"≤ {self.at_most:g}" if self.at_most else target
        ratio = f"{self.ratio:.3g} {self.unit}".replace(" ×", "×")
        return f"| {self.work} | {self.measured} | {ratio} | {target}{' (missed)' * missed} |"


def race(*works: Callable[[], object], repeats: int = 7) -> list[float]:
    """The least CPU time of each. They take turns, so that a slow spell hits them all."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        for work, own in zip(works, times, strict=True):
            start = time.process_time()
            work()
            own.append(time.process_time() - start)
    return list(map(min, times))


@dataclass(frozen=True, order=True)
class Cost:
    cpu: float
    """Seconds, child processes included."""
    wall: float
    megabytes: float
    """The peak of the largest process."""


def command(
    folder: Path, *words: str, status: int = 0, repeats: int = 3, autoload: bool = True
) -> Cost:
    """The cheapest of a few runs. The command must end with `status`."""
    unwanted = ("PYTHONDONTWRITEBYTECODE", "PYTEST_", "OPENAI_")
    env = {name: text for name, text in os.environ.items() if not name.startswith(unwanted)}
    env |= {} if autoload else {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    line = [sys.executable, "-S", ROOT / "benchmarks/launcher.py", BIN / words[0], *words[1:]]
    costs = []
    for _ in range(repeats):
        done = subprocess.run(line, cwd=folder, env=env, capture_output=True, text=True)
        ending, *cost = map(float, done.stdout.split())
        if ending != status:
            sys.exit(f"{words} ended with {ending:g}:\n{done.stderr}")
        costs.append(Cost(*cost))
    return min(costs)


def unit_e() -> float:
    """E: the CPU time of pytest with no plugins in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return command(Path(folder), "pytest", status=5, repeats=1, autoload=False).cpu


def in_turns(
    work: Callable[[], float], baseline: Callable[[], float], rounds: int = 7
) -> tuple[float, float]:
    """The round with the median ratio. A shared machine's speed drifts within seconds."""
    pairs = [(work(), baseline()) for _ in range(rounds)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]


def in_e(work: str, measure: Callable[[], float], at_most: float | None = None) -> Row:
    cpu, e = in_turns(measure, unit_e)
    return Row(work, f"{cpu:.2f} s; E {e:.3f} s", cpu / e, "E", at_most=at_most)
