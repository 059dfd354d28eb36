"""The loop's child process: it reads a task, calls the verifier, and writes the answer."""

import dataclasses
import gc
import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_fcl.collector import collect_rarely
from pytest_fcl.report.model import Error, Report, error_of
from pytest_fcl.spec.lookup import add_pytest_paths
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.vibe.json_files import read_json, write_json
from pytest_fcl.vibe.measurement import Measurement
from pytest_fcl.vibe.reads import note_reads

TASK, ANSWER, READS = "task.json", "answer.json", "reads"


class Task(Struct, kw_only=True):
    am: str
    spec: str
    timeout: float
    cores: int
    to_verify: list[RunOptions] = []
    """In turn, for as long as the AM is valid."""
    to_measure: RunOptions | None = None
    """In place of those."""
    kept_runs: list[str] = []
    """Those of earlier verifications."""


class Answer(Struct, kw_only=True):
    reports: list[Report] = []
    measurement: Measurement | None = None
    """None if its runs broke a constraint. The last report then tells how."""
    errors: list[Error] = []
    runs_to_keep: list[str] = []
    changed_case: str | None = None
    """That of a kept run which now goes another way."""


def carry_out(task: Task, reads: Path, progress: int) -> Answer:
    """`progress` is a file descriptor."""
    # The parent needs only the types above, and these take long to import.
    from pytest_fcl.adaptation.controller import Settings
    from pytest_fcl.verifier.executors import GrowingWorkers
    from pytest_fcl.verifier.job import Job, make_job
    from pytest_fcl.verifier.verify import verify_on
    from pytest_fcl.verifier.workers import Recorder
    from pytest_fcl.vibe.kept_runs import changed_case, runs_to_keep
    from pytest_fcl.vibe.measuring import measurement_of, without_shares_and_targets

    watch_reads = partial(note_reads, reads)

    def job_of(seeds: RunOptions, measure_arcs: bool) -> Job:
        job = make_job(task.am, task.spec, seeds)
        settings = Settings(timeout=task.timeout, measure_arcs=measure_arcs)
        return dataclasses.replace(job, settings=settings, draws_timelines=True)

    def show_progress(what: str, done: int, planned: int) -> None:
        os.write(progress, os.fsencode(f"{what}, {done:,} of {planned:,} runs\n"))

    def verify(job: Job) -> Report:
        with closing(Recorder(GrowingWorkers(job, task.cores, watch_reads))) as recorder:
            report = verify_on(job, recorder, show_progress)
            answer.errors = report.errors
            if report.errors:
                return report
            is_first = not task.kept_runs and not answer.runs_to_keep
            answer.runs_to_keep += runs_to_keep(recorder.records, recorder, is_first)
            if report.failures:
                return report
            answer.changed_case = answer.changed_case or changed_case(task.kept_runs, recorder)
            if task.to_measure:
                answer.measurement = measurement_of(job, recorder)
            return report

    answer = Answer()
    if task.to_measure:
        report = verify(without_shares_and_targets(job_of(task.to_measure, measure_arcs=False)))
        if not answer.measurement:
            answer.reports.append(report)
    for seeds in task.to_verify:
        # The search costs the most, and is wasted on an AM that fails in any initial state.
        report = verify(job_of(replace(seeds, search=0), measure_arcs=True))
        if report.valid and seeds.search:
            report = verify(job_of(seeds, measure_arcs=True))
        answer.reports.append(report)
        if not report.valid:
            break
    return answer


def main(folder: Path, progress: int) -> None:
    collect_rarely()
    os.set_inheritable(progress, False)
    note_reads(folder / READS)
    try:
        add_pytest_paths()
        answer = carry_out(read_json(folder / TASK, Task), folder / READS, progress)
    except Exception as exception:
        answer = Answer(errors=[error_of(exception)])
    write_json(folder / ANSWER, answer)
    os.write(progress, b"\n")
    gc.freeze()  # or the collector would walk all that imports have made, just before the end


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
