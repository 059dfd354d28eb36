"""Judges recorded runs, one for each file, with no AM and no simulator."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.run import Run
from pytest_fcl.errors import SpecError, TraceError, printable
from pytest_fcl.figures import count
from pytest_fcl.logic.batch.judge import Judgement, judge
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.model import Counterexample
from pytest_fcl.spec.lookup import shown
from pytest_fcl.spec.naming import slug_of
from pytest_fcl.spec.recording import list_recordings, open_recording
from pytest_fcl.spec.specification import Spec
from pytest_fcl.verifier.examples import explain_run
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.judging import judge_runs
from pytest_fcl.verifier.observed_targets import Observations, judged_target
from pytest_fcl.verifier.records import Block, FailureKey
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.summary import StateResult, summarise
from pytest_fcl.verifier.tally import Tally
from pytest_fcl.verifier.verdicts import StateVerdicts

_MAY_BE_EXCERPT = "The end of the file alone caused this. If the run goes on, add --fcl-excerpt."


def recorded_job(spec_path: Path, paths: list[Path], is_excerpt: bool = False) -> Job:
    """A path may be a folder. The first file is read now, to check the spec's names."""
    files, warnings = list_recordings(paths)
    spec, trace, own_warnings = _open(spec_path, files[0])
    if len(paths) == 1:
        given = paths[0].resolve() if paths[0].is_dir() else paths[0]
        name, slug = given.name, slug_of(Path(given.name.removesuffix(".gz")).stem, "trace")
    else:
        name, slug = f"the set of {count(len(files), 'file')}", "traces"
    plan = Plan(
        printable(name),
        slug,
        sample=range(len(files) if len(files) > 1 else 0),
        files=tuple(file.absolute() for file in files),
    )
    warnings += own_warnings
    return Job(spec, [plan], recorded=trace, is_excerpt=is_excerpt, warnings=tuple(warnings))


def _open(spec_path: Path, path: Path) -> tuple[Spec, Trace, list[str]]:
    spec, mistakes, trace, warnings = open_recording(spec_path, path)
    if not trace:
        raise SpecError(*mistakes)
    return spec, trace, warnings


class _JudgedFile(NamedTuple):
    block: Block
    examples: dict[FailureKey, Counterexample]
    observations: dict[str, Observations]
    """By metric."""
    warnings: list[str]


_Map = Callable[[Callable[[int], _JudgedFile], range], Iterable[_JudgedFile]]


def verify_recorded(job: Job, plan: Plan, map_files: _Map = map) -> StateResult:
    """`map_files` may share the files with other processes. Its results come in order."""
    tally = Tally(job.spec.advice_slugs)
    examples: dict[FailureKey, Counterexample] = {}
    observations: dict[str, Observations] = defaultdict(Observations)
    warnings: list[str] = []
    judge_file = partial(_judge_file, job, plan, examples.keys())
    for judged in map_files(judge_file, range(len(plan.files))):
        tally.add_block(judged.block)
        for key, example in judged.examples.items():
            examples.setdefault(key, example)
        for metric, observed in judged.observations.items():
            observations[metric].add(observed)
        warnings += judged.warnings

    sample = Sample(job.spec, plan, tally)
    items = StateVerdicts(job, sample, tally, examples).items()
    for place, target in enumerate(job.spec.targets, len(job.spec.constraints)):
        seen = observations[target.metric]
        if not tally.stops:
            items[place] = judged_target(items[place], target, seen, len(plan.files))
    summary = summarise(sample, tally)
    summary.warnings = warnings
    return StateResult(items, summary)


def _judge_file(
    job: Job, plan: Plan, explained: Collection[FailureKey], number: int
) -> _JudgedFile:
    """Each file has its own reading of the spec, since its columns may differ."""
    file = shown(plan.files[number])
    spec, trace = job.spec, job.recorded
    warnings: list[str] = []
    if number or not trace:  # the job holds the first
        try:
            spec, trace, warnings = _open(spec.path, plan.files[number])
        except SpecError as error:
            raise TraceError(f"{file} does not fit the spec.\n{error}") from None

    run = _run_of(trace, number, job.is_excerpt)
    violated: dict[str, Judgement] = {}
    block = judge_runs(spec, [run], trace, violated=violated)
    [record] = block.records
    if job.is_excerpt:
        record.stopped = None  # what the file does hold is a whole excerpt
    keys = [key for key in record.violations if key not in explained]
    examples = explain_run(replace(job, spec=spec, recorded=trace), run, keys, judged=violated)
    for key, example in examples.items():
        _place(example, trace, file)
        if not run.stopped and _is_only_unfinished(spec, key, trace):
            example.story += f"\n{_MAY_BE_EXCERPT}"

    observations = {target.metric: Observations() for target in spec.targets}
    for metric, observed in observations.items():
        observed.read(metric, trace, file)
    return _JudgedFile(block, examples, observations, warnings)


def _run_of(trace: Trace, number: int, is_excerpt: bool) -> Run:
    is_cut_short = trace.schema.cut_short or is_excerpt
    return Run(
        case=Case(number),
        steps=[],
        lines=[],
        faults=[],
        stopped="exception" if is_cut_short else None,
        metrics=trace.schema.metrics,
        output="",
        missing_names=[],
        digest="",
        arcs=set(),
    )


def _is_only_unfinished(spec: Spec, key: FailureKey, trace: Trace) -> bool:
    """Whether the constraint could still hold, if the run went on beyond the file."""
    formula = next(one.formula for one in spec.constraints if one.slug == key.slug)
    judgement = judge(formula, trace, cut_short=[True])
    return judgement.holds and (formula.share is None or not judgement.coverage.shortfall)


def _place(example: Counterexample, trace: Trace, file: str) -> None:
    """Say where its steps stand in the file."""
    example.file = printable(file)
    if example.steps:
        steps = sorted({min(step, trace.length) for step in example.steps})
        example.places = [printable(trace.locate(step - 1)) for step in steps]
        example.story += f"\nStep {steps[0]} is at {example.places[0]}"
        example.story += f", and step {steps[1]} at {example.places[1]}." if steps[1:] else "."
