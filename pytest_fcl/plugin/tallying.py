"""Has an initial state's runs made and judged: here, or together with the other xdist workers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_fcl.adaptation.lookup import find_simulator
from pytest_fcl.adaptation.loop import AdaptationLoop
from pytest_fcl.plugin.job import Job
from pytest_fcl.plugin.progress import Progress
from pytest_fcl.plugin.usage import located
from pytest_fcl.report.timeline import make_timeline
from pytest_fcl.verifier.judging import verify_recorded
from pytest_fcl.verifier.plan import Plan
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.tally import Tally

if TYPE_CHECKING:
    from pytest_fcl.plugin.blocks import Blocks

FOLDER_KEY = "fcl_folder"
"""Under this key the xdist workers of this machine get a folder that they share."""


class Tallying:
    def __init__(self, config: pytest.Config, job: Job) -> None:
        self._job = job
        self._worker = getattr(config, "workerinput", {})
        self._illustrate = make_timeline if config.getoption("htmlpath", None) else None
        self._resources = ExitStack()
        config.add_cleanup(self._resources.close)
        self.confinement: Sequence[str] = ()
        if not job.am:
            return
        simulator = find_simulator(job.spec, config.hook.pytest_fcl_simulator)
        loop = AdaptationLoop(job.spec, simulator, job.am, job.settings)
        self.confinement = self._resources.enter_context(loop).confinement
        folder = config.option.fcl_save_traces
        # Whoever steps through one case would meet each breakpoint twice.
        is_debugging = job.settings.in_process and config.option.fcl_case
        traces = located(config, folder) if folder else None
        self._sweep = Sweep(job.spec, loop, traces, self._illustrate, runs_again=not is_debugging)
        is_shown = config.get_verbosity() >= 0 and self._worker.get("workerid", "gw0") == "gw0"
        self._progress = Progress(shown=is_shown)
        self._resources.callback(self._progress.close)

    def tallies(self, plan: Plan) -> tuple[Tally, Tally]:
        """Of the sample, and of all the runs."""
        job = self._job
        if job.recorded:
            return Tally(), verify_recorded(
                job.spec, job.recorded, job.is_cut_short, self._illustrate
            )
        if blocks := self.help_with(plan):
            sample = blocks.merged()
        else:
            sample = self._tally(plan, self._counted(plan))
        self._progress.clear()
        whole = Tally()
        whole.merge(sample)
        if not sample.halted:
            whole.merge(self._tally(plan, plan.cases))
        return sample, whole

    def help_with(self, plan: Plan) -> "Blocks | None":
        """Do the part of the sample that no other worker has taken, if there are others."""
        if FOLDER_KEY not in self._worker or not plan.sample:
            return None
        from pytest_fcl.plugin.blocks import Blocks

        folder = Path(self._worker[FOLDER_KEY]) / plan.slug
        blocks = Blocks(
            folder, plan.sample, self._worker["workercount"], partial(self._tally, plan)
        )
        blocks.work(lambda done: self._progress.show(plan.slug, done, len(plan.sample)))
        return blocks

    def _counted(self, plan: Plan) -> Iterator[int]:
        for done, seed in enumerate(plan.sample):
            self._progress.show(plan.slug, done, len(plan.sample))
            yield seed

    def _tally(self, plan: Plan, seeds: Iterable[int]) -> Tally:
        assert plan.state
        return self._sweep.tally(plan.state, seeds, (plan.sample or plan.cases)[0])
