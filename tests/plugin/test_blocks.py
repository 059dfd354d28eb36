from collections import Counter

from filelock import FileLock

from pytest_fcl.plugin.blocks import Blocks
from pytest_fcl.verifier.tally import Tally


def worker(folder, done, halting_seed=None):
    def simulate(seeds):
        done.extend(seeds)
        return Tally(runs=len(seeds), stops=Counter(timeout=int(halting_seed in seeds)))

    return Blocks(folder, range(40), 2, simulate)


def test_a_block_that_was_claimed_and_never_finished_is_made_up_for(tmp_path):
    first, second = [], []
    with FileLock(tmp_path / "10.lock"):
        worker(tmp_path, first).work(lambda _: None)
    assert first == [*range(10), *range(15, 40)]
    assert worker(tmp_path, second).merged().runs == 40
    assert second == [*range(10, 15)]


def test_blocks_after_a_halt_do_not_count_even_if_they_were_done(tmp_path):
    with FileLock(tmp_path / "10.lock"):
        worker(tmp_path, []).work(lambda _: None)
    assert worker(tmp_path, [], halting_seed=12).merged().runs == 15
