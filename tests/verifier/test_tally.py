"""A tally is the same however its runs were batched."""

from functools import reduce
from itertools import pairwise
from random import Random

import pytest

from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.adaptation.lookup import find_simulator
from pytest_fcl.adaptation.loop import AdaptationLoop
from pytest_fcl.am.file import AmFile
from pytest_fcl.spec.load import load_spec
from pytest_fcl.verifier import sweep
from pytest_fcl.verifier.tally import Measure, Tally
from tests.plugin import lamps

SPEC = lamps.STATE + "  steps: 2..9\n  lamps: 1..3\n" + lamps.GETS_LIT + lamps.NO_SPARE
SOURCE = lamps.am(
    'random.choices(["lit", "dark", "spare", "odd"], [9, 9, 1, 1])[0]',
    "assert random.random() < 0.97",
)
SEEDS = range(60)


@pytest.fixture
def tally_of(tmp_path):
    def make(seeds, source=SOURCE):
        lamps.write(tmp_path, source, SPEC)
        spec = load_spec(tmp_path / "lamps.fcdsl")
        am = AmFile.read(tmp_path / "generated.py")
        with AdaptationLoop(
            spec, find_simulator(spec, None), am, Settings(in_process=True)
        ) as loop:
            return sweep.Sweep(spec, loop, None, None).tally(spec.states[0], seeds, 0)

    return make


def test_neither_batches_nor_blocks_show(tally_of, monkeypatch):
    whole = tally_of(SEEDS)
    assert whole.stops["exception"]
    assert all(whole.of(slug).failed_runs for slug in ("gets-lit", "no-spare", "known-groups"))

    merged = Tally()
    for start, end in pairwise([0, *sorted(Random(1).sample(SEEDS[1:], 6)), len(SEEDS)]):
        merged.merge(tally_of(SEEDS[start:end]))
    assert merged == whole
    monkeypatch.setattr(sweep, "_BATCH_ROWS", 50)
    assert tally_of(SEEDS) == whole


def test_the_example_is_on_the_shortest_failing_run_and_few_seeds_are_kept(tally_of):
    findings = tally_of(SEEDS, lamps.am('"dark"')).of("gets-lit")
    assert findings.examples["constraint"].parameters["steps"] == 2
    assert (findings.failed_runs, findings.failed_seeds) == (60, list(range(10)))


def test_means_are_exact_and_extremes_name_their_first_seed():
    def over(*values):
        return reduce(Measure.plus, (Measure.of(one, seed) for seed, one in enumerate(values)))

    assert over(1e16, 1.0, -1e16, 1.0).statistic("mean") == 0.5
    assert over(0.1, 0.1, 0.1).statistic("mean") == 0.1
    assert (over(2, 5, 5, 1, 1).least, over(2, 5, 5, 1, 1).most) == ((1, 3), (5, 1))
