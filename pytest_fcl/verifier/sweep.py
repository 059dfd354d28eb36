"""Simulates the seeds of an initial state and has them verified, in batches of bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pytest_fcl.adaptation.case import case_of
from pytest_fcl.adaptation.loop import AdaptationLoop
from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import FclError, SimulatorError, TraceError
from pytest_fcl.logic.trace.jsonl import write_trace
from pytest_fcl.spec.model import InitialState, Spec
from pytest_fcl.verifier.judging import Illustrate, Verifier
from pytest_fcl.verifier.tally import HALTING, Example, Tally

_BATCH_ROWS = 30_000
"""Steps and component-steps: enough to hide the cost of a judgement, and a few megabytes."""


@dataclass(frozen=True)
class Sweep:
    spec: Spec
    loop: AdaptationLoop
    trace_folder: Path | None
    illustrate: Illustrate | None
    runs_again: bool = True
    """Whether some runs are made twice, to see that they repeat."""

    def tally(self, state: InitialState, seeds: Iterable[int], repeated_seed: int) -> Tally:
        """The `repeated_seed` is run twice even if it passes, and the worse of the two counts."""
        tally = Tally()
        batch: list[Run] = []
        rows = 0
        try:
            for seed in seeds:
                run = self._run(state, seed)
                if seed == repeated_seed and (variant := self._variant(run)):
                    tally.am_varies = True
                    run = max(run, variant, key=self._gravity)
                tally.count(run)
                self._save(state, run)
                batch.append(run)
                if tally.halted:
                    break
                if (rows := rows + _rows(run)) > _BATCH_ROWS:
                    self._verify(batch, tally)
                    batch, rows = [], 0
            self._verify(batch, tally)
        except FclError as error:
            tally.error = error
        return tally

    def _run(self, state: InitialState, seed: int) -> Run:
        try:
            return self.loop.run(case_of(state, seed))
        except TraceError as error:  # from the monitor, which knows no seed
            raise TraceError(f"Seed {seed}: {error}") from None

    def _verify(self, batch: list[Run], tally: Tally) -> None:
        verifier = Verifier(self.spec, batch, tally, self.illustrate)
        verifier.verify()
        self._try_again(verifier.new_examples)

    def _try_again(self, examples: list[tuple[Run, Example]]) -> None:
        repeats: dict[int, bool] = {}
        for run, example in examples:
            if run.case.seed not in repeats:
                repeats[run.case.seed] = not self._variant(run)
            example.repeats = repeats[run.case.seed]

    def _gravity(self, run: Run) -> tuple[int, int]:
        """How many constraints it breaks: of those that every run must meet, and of all."""
        tally = Tally()
        Verifier(self.spec, [run], tally, None).verify()
        broken = {slug for slug, findings in tally.findings.items() if findings.failed_runs}
        shares = {one.slug for one in self.spec.constraints if one.share is not None}
        return len(broken - shares), len(broken)

    def _variant(self, run: Run) -> Run | None:
        """The same seed's run again, if the AM then acts differently."""
        if not self.runs_again or run.stopped in HALTING:
            return None
        again = self.loop.run(run.case)
        varying = self.loop.diagnose(run, again)
        if varying == "simulator":
            raise SimulatorError(
                f"The simulator gave two different runs for seed {run.case.seed} and the same "
                "assignments. It must draw only from the random generator that it is given, keep "
                "nothing between runs, and depend on neither the time nor the order of a set."
            )
        return again if varying else None

    def _save(self, state: InitialState, run: Run) -> None:
        if self.trace_folder and run.steps:
            path = self.trace_folder / f"{state.slug}-{run.case.seed}.jsonl"
            schema = replace(self.spec.schema, cut_short=bool(run.stopped))
            write_trace(path, run.steps, schema)


def _rows(run: Run) -> int:
    sets = (members for step in run.steps for members in step.get("components", {}).values())
    return 1 + len(run.steps) + sum(map(len, sets))
