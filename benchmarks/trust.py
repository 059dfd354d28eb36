"""How often the search finds a rare failure, and how often a share is wrongly accepted."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

import hypothesis
from hypothesis import strategies

from benchmarks.measure import ROOT, Row, command, in_turns
from benchmarks.rare_failures import PROBLEMS, QUEUE, Problem
from pytest_fcl import verify
from pytest_fcl.report.model import Counterexample
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.specification import Spec
from pytest_fcl.verifier.job import plan_states
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.tally import Failures, Tally

BUDGET = 1_000
TRIES = 20
HYPOTHESIS_TRIES = 5
SHARE_TRIES = 2_000


def rows() -> Iterator[Row]:
    for problem in PROBLEMS:
        yield _search_row(problem)
    yield _estimate_row()
    yield from _share_rows()
    yield _cost_row()


def _finds(problem: Problem, budget: int, tries: int) -> list[Counterexample]:
    """One plain seed goes before each search, and the search gets the rest of the budget."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        problem.write(folder)
        am, spec = folder / "am.py", folder / "plant.fcdsl"
        reports = [verify(am, spec, runs=1, seed=seed, search=budget - 1) for seed in range(tries)]
    assert not any(report.errors for report in reports)
    return [report.failures[0].violations[0] for report in reports if report.failures]


def _search_row(problem: Problem) -> Row:
    runs = [found.searched_runs or 1 for found in _finds(problem, BUDGET, TRIES)]
    by_hypothesis = sum(_hypothesis_finds(problem, seed) for seed in range(HYPOTHESIS_TRIES))
    measured = (
        f"{len(runs)} of {TRIES}, at a median of {statistics.median(runs or [0]):.0f} runs; "
        f"Hypothesis {by_hypothesis} of {HYPOTHESIS_TRIES}; "
        f"plain seeds {1 - (1 - problem.rate) ** BUDGET:.0%}"
    )
    work = f"{problem.name}, 1 run in {round(1 / problem.rate, -2):,.0f}"
    return Row(work, measured, 100 * len(runs) / TRIES, "% found", at_least=90)


def _hypothesis_finds(problem: Problem, seed: int) -> bool:
    names: dict = {}
    exec(problem.simulator, names)
    sweeps = {
        name: (strategies.integers if isinstance(low, int) else strategies.floats)(low, high)
        for name, (low, high) in problem.sweeps.items()
    }

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=BUDGET,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.randoms(), strategies.fixed_dictionaries(sweeps))
    def never_fails(random: Random, parameters: dict) -> None:
        levels = [state["plant"]["level"] for state in names["simulate"](random, **parameters)]
        danger = problem.danger(levels)
        hypothesis.target(danger)
        assert danger < 0

    with suppress(AssertionError):
        never_fails()
        return False
    return True


def _estimate_row() -> Row:
    estimates = [found.rarity or 0 for found in _finds(QUEUE, 4_000, 5)]
    worst = max(max(one / QUEUE.rate, QUEUE.rate / (one or 1e-30)) for one in estimates)
    measured = f"{min(estimates):.1e} to {max(estimates):.1e}; exactly {QUEUE.rate:.1e}"
    return Row("A queue's rate, 5 estimates from 4,000 runs", measured, worst, "× off", at_most=3)


def _share_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        QUEUE.write(Path(folder))
        file = Path(folder, "plant.fcdsl")
        file.write_text(file.read_text().replace('"Safe."', '"Safe." in 90% of runs'))
        spec = load_spec(file)
    under = [_runs_to_accept(spec, 0.899, seed) for seed in range(SHARE_TRIES)]
    above = [_runs_to_accept(spec, 0.97, seed) for seed in range(SHARE_TRIES)]
    accepted = sum(map(bool, under)) / SHARE_TRIES
    soon = sum(0 < runs <= 300 for runs in above) / SHARE_TRIES
    tries = f"{SHARE_TRIES:,} tries"
    yield Row("`in 90% of runs`, at a true 89.9%", tries, 100 * accepted, "% pass", at_most=5)
    yield Row("The same at 97%, within 300 runs", tries, 100 * soon, "% pass", at_least=90)


def _runs_to_accept(spec: Spec, rate: float, seed: int) -> int:
    """0 if it is not accepted. The verifier's own sample decides, on runs that are coin flips."""
    random, failures = Random(seed), Failures()
    tally = Tally(used_chance=True, failures={"safe": failures})
    sample = Sample(spec, plan_states(spec.states, RunOptions())[0], tally)
    for seeds in sample.batches():
        tally.runs += len(seeds)
        failures.runs += sum(random.random() >= rate for _ in seeds)
    return tally.runs if sample.decide(spec.constraints[0]) == "met" else 0


def _cost_row() -> Row:
    def cost(*options: str) -> float:
        am = "--am=examples/dragon/valid.py"
        return command(ROOT, "pytest", am, "--spec=dragon.fcdsl", *options, repeats=1).cpu

    searched, plain = in_turns(
        lambda: cost("--fcl-runs=1", "--fcl-search=999"), lambda: cost("--fcl-runs=1000"), rounds=3
    )
    measured = f"{searched:.2f} s; plain {plain:.2f} s"
    return Row("2,000 searched games", measured, searched / plain, "× plain", at_most=2)
