"""Each interface on a job and on one ten times as large. Cost must not outgrow the job."""

import json
import shlex
import tracemalloc
from collections.abc import Callable, Iterator

from benchmarks.commands import FAULTY, VALID, project, verify
from benchmarks.measure import ROOT, Cost, Row, command, in_e, race
from benchmarks.offline import QUANTIFIED, churning_steps
from pytest_fcl import Trace, check

PAIRS = "forall a in Ask: exists b in Serve: within(1, 5) a.hp == b.hp"


def lint(constraints: int) -> Cost:
    lines = [f'architecture "{ROOT / "specs/dragon.adsl"}"', 'initial state "S"', "random_seed: 1"]
    for n in range(constraints):
        lines += [f'constraint "Rule {n}."', f"Strong = {{v in Villagers | v.hp > {n % 5}}}"]
        lines += [f"forall v in Strong: v in GoToCave implies within(1, {n + 1}) v in Attack"]
    with project({"big.fcdsl": "\n".join(lines)}) as folder:
        return command(folder, "pytest-fcl", "lint", "big.fcdsl")


def recorded(megabytes: int) -> Cost:
    steps = churning_steps(200, 153 * megabytes)
    log, spec = "\n".join(map(json.dumps, steps)), f'constraint "Served."\n{QUANTIFIED}'
    with project({"log.jsonl": log, "log.fcdsl": spec}) as folder:
        return command(folder, "pytest", "--spec=log.fcdsl", "--fcl-trace=log.jsonl", status=1)


def html(games: int) -> Cost:
    return verify(FAULTY, f"--fcl-runs={games // 2}", "--html=report.html", status=1)


def experiment(loops: int) -> Cost:
    plan = f"spec: dragon.fcdsl\nmodels: [cat]\nrepeats: {loops}\nruns: 1\nconfirm_runs: 0\n"
    plan += "search: 0\nevaluation_runs: 10\nfeedback: [full]\n"
    with project({"plan.yaml": plan, "reply.md": f"```python\n{VALID}```\n"}) as folder:
        model = f"--llm-command=cat {shlex.quote(str(folder / 'reply.md'))}"
        return command(folder, "pytest-vibe", "experiment", "plan.yaml", model, repeats=1)


def checking(formula: str, components: int, turnover: float) -> Callable[[int], Cost]:
    def cost(length: int) -> Cost:
        steps = churning_steps(components, length, turnover)

        def work() -> object:
            return check(formula, Trace.from_steps(steps)).violations[:5]

        [cpu] = race(work, repeats=5)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return Cost(cpu, cpu, peak / 2**20)

    return cost


JOBS: list[tuple[str, Callable[[int], Cost], int]] = [
    ("`lint`, {:,} constraints", lint, 500),
    ("`--fcl-trace`, {:,} MB", recorded, 100),
    ("`--html`, a failing AM, {:,} games", html, 1000),
    ("An experiment of {:,} loops", experiment, 60),
    (
        "`check`, {:,} steps of 20 components that live two steps",
        checking(QUANTIFIED, 20, 0.5),
        50_000,
    ),
    ("`check`, two quantifiers, {:,} steps of 300 components", checking(PAIRS, 300, 0.01), 1000),
]


def rows() -> Iterator[Row]:
    for work, cost, size in JOBS:
        small, large = cost(size // 10), cost(size)
        measured = "; a tenth ".join(f"{c.cpu:.2f} s, {c.megabytes:.0f} MB" for c in (large, small))
        ratio = max(large.cpu / small.cpu, large.megabytes / small.megabytes)
        yield Row(work.format(size), measured, ratio, "× a tenth", at_most=10)
    for tool in ("pytest-fcl", "pytest-vibe"):
        yield in_e(f"`{tool} --help`", lambda t=tool: command(ROOT, t, "--help", repeats=1).cpu)
