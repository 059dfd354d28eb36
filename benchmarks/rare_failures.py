"""Small systems with a rare failure whose exact rate is known. The search was not tuned to them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent, indent

ADSL = """
simulator "simulator.py"
component Unit
component Plant
  attribute level type number
  attribute noise type number
ensemble On name "on"
beyond-control Plant plant
periodically assign Unit[] into ensembles On as assign
am_interface Smart(base.Base)
"""
SIMULATOR = """
def simulate(random, heat=0, load=0, fans=0):
    level = noise = 0
    for step in range({steps} + 1):
        yield {{"Units": [{{"id": "unit"}}], "plant": {{"level": level, "noise": noise}}}}
{step}
"""
AM = """
from base import Base

class Smart(Base):
    rushes = 0

    def assign(self, components, environment, group_ids, step):
{check}
        environment.assign_group(components[0], "on")
"""


@dataclass(frozen=True)
class Problem:
    name: str
    steps: int
    step: str
    """The simulator's code for one step."""
    formula: str
    rate: float
    danger: Callable[[list[float]], float]
    """What a user would write for Hypothesis. The run fails if this is 0 or more."""
    sweeps: dict[str, tuple[float, float]] = field(default_factory=dict)
    check: str = "pass"
    """The AM's code that may crash."""

    @property
    def simulator(self) -> str:
        return SIMULATOR.format(steps=self.steps, step=indent(dedent(self.step), " " * 8))

    def write(self, folder: Path) -> None:
        sweeps = "".join(f"  {name}: {low}..{high}\n" for name, (low, high) in self.sweeps.items())
        files = {
            "plant.adsl": ADSL,
            "plant.fcdsl": f'initial state "Any"\n{sweeps}constraint "Safe."\n  {self.formula}\n',
            "simulator.py": self.simulator,
            "am.py": AM.format(check=indent(dedent(self.check), " " * 8)),
        }
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")


def _chance_to_reach(start: Hashable, steps: int, moves: Callable, is_failure: Callable) -> float:
    """Of a Markov chain. `moves` gives the next states, each with its chance."""
    alive, failed = {start: 1.0}, 0.0
    for _ in range(steps):
        following: dict[Hashable, float] = defaultdict(float)
        for state, chance in alive.items():
            for reached, part in moves(state):
                following[reached] += chance * part
        alive = {state: chance for state, chance in following.items() if not is_failure(state)}
        failed += sum(chance for state, chance in following.items() if is_failure(state))
    return failed


def _most_in_window(flags: list[bool], length: int) -> int:
    return max(sum(flags[start : start + length]) for start in range(len(flags)))


QUEUE = Problem(
    "A queue that overflows",
    48,
    "level = level + 1 if random.random() < 0.35 else max(0, level - 1)",
    "plant.level < 16",
    _chance_to_reach(0, 48, lambda n: [(n + 1, 0.35), (max(0, n - 1), 0.65)], lambda n: n >= 16),
    lambda levels: max(levels) - 16,
)
PROBLEMS = [
    Problem(
        "A slow drift",
        150,
        "noise = random.uniform(0, 5); level += random.choice([-1, 0, 1])",
        "plant.level > -39",
        _chance_to_reach(
            0, 150, lambda n: [(n + d, 1 / 3) for d in (-1, 0, 1)], lambda n: n <= -39
        ),
        lambda levels: -39 - min(levels),
    ),
    Problem(
        "A counting window",
        80,
        "noise = random.gauss(0, 1); level = int(random.random() > 0.935)",
        "not within(7, -12) plant.level == 1",
        _chance_to_reach(
            (0,) * 12,
            79,
            lambda last: [((*last[1:], 1), 0.065), ((*last[1:], 0), 0.935)],
            lambda last: sum(last) >= 7,
        ),
        lambda levels: _most_in_window([level == 1 for level in levels[:-1]], 12) - 7,
    ),
    Problem(
        "A single rare draw",
        40,
        """
        noise = sum(random.random() for _ in range(6))
        level = sum(random.expovariate(1) > 14.3 for machine in range(4))
        """,
        "plant.level == 0",
        1 - (1 - math.exp(-14.3)) ** 160,
        lambda levels: max(levels) - 1,
    ),
    Problem(
        "A corner of three swept parameters",
        12,
        "noise = random.random(); level = int(heat > 38 and load < 0.04 and fans <= 5)",
        "plant.level == 0",
        0.05 * 0.04 * 0.05,
        lambda levels: max(levels) - 1,
        sweeps={"heat": (0.0, 40.0), "load": (0.0, 1.0), "fans": (1, 100)},
    ),
    Problem(
        "A crash in a rare branch",
        50,
        "noise = random.random(); level = random.randint(1, 1000)",
        "|On| == 1",
        _chance_to_reach(0, 50, lambda n: [(n + 1, 0.013), (0, 0.987)], lambda n: n == 3),
        lambda levels: _most_in_window([level > 987 for level in levels], 3) - 3,
        check="""
        if environment.plant.level > 987:
            self.rushes += 1
            if self.rushes > 1:
                reserve = 10 / (3 - self.rushes)
        else:
            self.rushes = 0
        """,
    ),
]
