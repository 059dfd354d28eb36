"""Starts the child process for a task, and takes its answer if the inputs are unchanged."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from pytest_fcl.errors import FclError
from pytest_fcl.files import writing
from pytest_fcl.limits import usable_cores
from pytest_fcl.report.model import ErrorKind
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.vibe.child import child
from pytest_fcl.vibe.exits import BrokenSimulatorError, InputError, VerifierError
from pytest_fcl.vibe.json_files import write_json
from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.verification.inputs import InputWatch
from pytest_fcl.vibe.verification.reads import noted_reads
from pytest_fcl.vibe.verification.task import ANSWER, READS, TASK, Answer, Task

ShowDetail = Callable[[str], None]

_COMMAND = (sys.executable, "-P", "-m", "pytest_fcl.vibe.verification")
_OUTPUT_SHOWN = 2000
_EXIT_SECONDS = 5
_ERRORS: dict[ErrorKind, type[FclError]] = {
    "simulator": BrokenSimulatorError,
    "trace": BrokenSimulatorError,
    "internal": VerifierError,
    "spec": InputError,
    "usage": FclError,
}
"""Of several kinds, the first here decides."""


class VerifierProcess:
    def __init__(self, spec: str, keys: Keys, watch: InputWatch) -> None:
        self._spec = spec
        self._keys = keys
        self._watch = watch
        # Fixed hashes make the order of sets repeat. OpenBLAS's idle threads would only burn CPU.
        usual = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
        self._environment = usual | keys.environment()
        self.cores = usable_cores()

    def ask(
        self,
        am: Path,
        timeout: float,
        show: ShowDetail,
        to_verify: Sequence[RunOptions] = (),
        to_measure: RunOptions | None = None,
    ) -> Answer:
        """A fault that is not the AM's is raised."""
        task = Task(
            am=str(am),
            spec=self._spec,
            timeout=timeout,
            cores=self.cores,
            to_verify=list(to_verify),
            to_measure=to_measure,
            kept_runs=self._watch.kept_runs,
        )
        self._watch.require_unchanged()
        with (
            writing(Path(tempfile.gettempdir())),
            tempfile.TemporaryDirectory(prefix="pytest-vibe-", ignore_cleanup_errors=True) as name,
        ):
            folder, start = Path(name), time.time_ns()
            write_json(folder / TASK, task)
            self._run(folder, show)
            self._watch.add(noted_reads(folder / READS) - {am.absolute()}, start)
            data = json.loads((folder / ANSWER).read_bytes())
        self._watch.require_unchanged()
        runs_to_keep = data.pop("runs_to_keep")  # A replay needs them as they are.
        answer = msgspec.convert(self._keys.redact_data(data), Answer)
        if answer.errors:
            message = "\n".join(dict.fromkeys(error.message for error in answer.errors))
            kinds = {error.kind for error in answer.errors}
            gravest = next(kind for kind in _ERRORS if kind in kinds)
            raise _ERRORS[gravest](message)
        if answer.changed_case:
            raise InputError(
                f"The simulator no longer gives the run that it gave for {answer.changed_case}, so "
                "no verdict counts. Look for a change to its data or its libraries."
            )
        self._watch.keep_runs(runs_to_keep)
        return answer

    def _run(self, folder: Path, show: ShowDetail) -> None:
        ours, theirs = os.pipe()
        with (
            os.fdopen(ours, "rb") as progress,
            os.fdopen(theirs, "wb") as their_end,
            (folder / "output").open("w+b") as output,
            child(
                [*_COMMAND, str(folder), str(theirs)],
                env={**self._environment, "TMPDIR": str(folder)},
                pass_fds=[theirs],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            ) as verification,
        ):
            their_end.close()
            while line := progress.readline().strip():
                show(os.fsdecode(line))
            with suppress(subprocess.TimeoutExpired):  # a simulator's thread may keep it alive
                verification.process.wait(_EXIT_SECONDS)
            if not (folder / ANSWER).exists():
                status = verification.process.returncode
                output.seek(max(0, output.tell() - _OUTPUT_SHOWN))
                last_words = output.read().decode(errors="replace").strip()
                problem = f"The verifier ended with status {status} and no verdict"
                raise VerifierError(f"{problem}:\n{last_words}")
