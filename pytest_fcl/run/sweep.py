"""Simulates the seeds of an initial state and has them verified, in batches of bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pytest_fcl.errors import FclError, SimulatorError, TraceError
from pytest_fcl.logic.trace_file import write_trace
from pytest_fcl.run.adaptation_loop import AdaptationLoop
from pytest_fcl.run.record import Run
from pytest_fcl.run.tally import HALTING, Example, Tally
from pytest_fcl.run.verifier import Illustrate, Verifier
from pytest_fcl.spec.draw import draw_parameters
from pytest_fcl.spec.model import InitialState, Spec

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
        """The `repeated_seed` is run twice even if it passes."""
        tally = Tally()
        batch: list[Run] = []
        rows = 0
        try:
            for seed in seeds:
                run = self._run(state, seed)
                tally.count(run)
                self._save(state, run)
                batch.append(run)
                if tally.halted:
                    break
                if seed == repeated_seed:
                    tally.am_varies |= not self._repeats(run)
                if (rows := rows + _rows(run)) > _BATCH_ROWS:
                    self._verify(batch, tally)
                    batch, rows = [], 0
            self._verify(batch, tally)
        except FclError as error:
            tally.error = error
        return tally

    def _run(self, state: InitialState, seed: int) -> Run:
        try:
            return self.loop.run(seed, draw_parameters(state, seed))
        except TraceError as error:  # from the monitor, which knows no seed
            raise TraceError(f"Seed {seed}: {error}") from None

    def _verify(self, batch: list[Run], tally: Tally) -> None:
        verifier = Verifier(self.spec, batch, tally, self.illustrate)
        verifier.verify()
        self._try_again(verifier.new_examples)

    def _try_again(self, examples: list[tuple[Run, Example]]) -> None:
        repeats: dict[int, bool] = {}
        for run, example in examples:
            if run.seed not in repeats:
                repeats[run.seed] = run.stopped in HALTING or self._repeats(run)
            example.repeats = repeats[run.seed]

    def _repeats(self, run: Run) -> bool:
        varying = self.loop.diagnose(run) if self.runs_again else None
        if varying == "simulator":
            raise SimulatorError(
                f"The simulator gave two different runs for seed {run.seed} and the same "
                "assignments. It must draw only from the random generator that it is given, keep "
                "nothing between runs, and depend on neither the time nor the order of a set."
            )
        return varying is None

    def _save(self, state: InitialState, run: Run) -> None:
        if self.trace_folder and run.steps:
            path = self.trace_folder / f"{state.slug}-{run.seed}.jsonl"
            schema = replace(self.spec.schema, cut_short=bool(run.stopped))
            write_trace(path, run.steps, schema)


def _rows(run: Run) -> int:
    sets = (members for step in run.steps for members in step.get("components", {}).values())
    return 1 + len(run.steps) + sum(map(len, sets))
