"""Judges a recorded run, with no AM and no simulator."""

from contextlib import suppress
from pathlib import Path

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import FclError, printable
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.trace.jsonl import TraceFile
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.model import Spec
from pytest_fcl.spec.slugs import slug_of
from pytest_fcl.verifier.examples import explain_run
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.judging import judge_runs
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.summary import StateResult, summarise
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.verdicts import StateVerdicts


def recorded_job(spec_path: Path, path: Path) -> Job:
    spec, trace = _read_spec_and_trace(spec_path, path)
    file = TraceFile(path)
    if path.is_file():  # a pipe cannot be read again
        next(file.batches())
    plan = Plan(printable(path.name), slug_of(path.stem, "trace"))
    return Job(spec, [plan], recorded=trace, is_cut_short=(file.schema or trace.schema).cut_short)


def _read_spec_and_trace(spec_path: Path, path: Path) -> tuple[Spec, Trace]:
    """The names come from the architecture if there is one, and else from the trace."""
    spec = None
    with suppress(FclError):  # a mistake that is not for want of names comes back below
        spec = load_spec(spec_path, Schema())
    if spec and spec.architecture:
        return spec, Trace.read(path, spec.schema)
    trace = Trace.read(path)
    return load_spec(spec_path, trace.schema), trace


def verify_recorded(job: Job, plan: Plan) -> StateResult:
    assert job.recorded
    run = Run(
        case=Case(0),
        steps=job.recorded.to_steps() if job.is_cut_short else [],
        lines=[],
        faults=[],
        stopped="exception" if job.is_cut_short else None,
        metrics={},
        output="",
        missing_names=[],
        digest="",
        arcs=set(),
    )
    whole = Tally(frozenset(one.slug for one in job.spec.constraints if one.is_advice))
    whole.add_block(judge_runs(job.spec, [run], job.recorded))
    no_sample = Sample(job.spec, plan, Tally())
    verdicts = StateVerdicts(job, no_sample, whole, explain_run(job, run, whole.examples))
    return StateResult(verdicts.items(), summarise(no_sample, whole))
