"""Explains the failures of one run, as the counterexamples of a report."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from pytest_fcl.adaptation.run import Fault, Run
from pytest_fcl.errors import printable
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.messages import end_of, tell_quotes
from pytest_fcl.report.model import Counterexample, Quote
from pytest_fcl.report.timeline import make_timeline
from pytest_fcl.spec.model import Constraint
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.quotes import doubts_about, name_doubt, quotes_for
from pytest_fcl.verifier.records import VIOLATED, FailureKey

_VARIES = (
    "This run does not repeat: the AM acted differently when it was given the same seed again. "
    "It must not depend on the time, or on a random generator that it makes without a seed."
)


Repeat: TypeAlias = Callable[[Collection[int]], tuple[Run, bool]]
"""Makes the run again with these steps followed, and tells whether the AM acted as before."""


def explain_run(
    job: Job, run: Run, keys: Iterable[FailureKey], repeat: Repeat | None = None
) -> dict[FailureKey, Counterexample]:
    trace = job.recorded
    if run.steps and not trace:
        trace = Trace.from_runs([run.steps], job.spec.schema)
    constraints = {constraint.slug: constraint for constraint in job.spec.constraints}
    failures = {key: _failure(constraints.get(key.slug), key, run, trace) for key in keys}
    doubts = {key: doubts_about(one, run, job.spec.schema) for key, one in failures.items()}
    again, repeats = run, True
    if repeat:
        again, repeats = repeat({doubt.step for own in doubts.values() for doubt in own})
    examples = {}
    for key, failure in failures.items():
        example = examples[key] = _counterexample(job, run, key, failure)
        if job.am and repeats and (quotes := quotes_for(doubts[key], again, job.am)):
            _quote(example, quotes, name_doubt(doubts[key][0]), job.am.name)
        if failure.steps:
            example.story += _tell_fallback(run, failure.steps)
        if not repeats:
            example.story += f"\n{_VARIES}"
        if job.draws_timelines and trace and failure.steps:
            formula = constraints[key.slug].formula if key.slug in constraints else None
            example.timeline = make_timeline(trace, 0, failure, formula)
    return examples


def _failure(
    constraint: Constraint | None, key: FailureKey, run: Run, trace: Trace | None
) -> Violation | Fault:
    if not constraint:
        return next(one for one in run.faults if (one.constraint, one.code) == key)
    assert trace
    return _first_violation(constraint, run, trace)


def _quote(example: Counterexample, quotes: list[Quote], decision: str, am_name: str) -> None:
    if example.code == VIOLATED:
        example.line = quotes[0].line
    else:  # A generic fault has quoted its own line, which is the one to mend.
        quotes = [quote for quote in quotes if quote.line != example.line]
    example.quotes, example.quoted_for = quotes, decision
    lines = [example.line, *(quote.line for quote in quotes), *example.lines]
    example.lines = list(dict.fromkeys(filter(None, lines)))
    example.story = "\n".join([example.story, *tell_quotes(example, am_name)])


def _tell_fallback(run: Run, steps: tuple[int, int]) -> str:
    asked = [step for step in run.fallback_steps if steps[0] <= step <= steps[1]]
    if not asked:
        return ""
    earlier = f", and in {len(asked) - 1:,} of these steps before it" if len(asked) > 1 else ""
    return f"\nThe fallback was asked in step {asked[-1]}{earlier}."


def _first_violation(constraint: Constraint, run: Run, trace: Trace) -> Violation:
    def blame(component: object, step: int) -> int | None:
        return run.lines[step - 1].get(str(component)) if step <= len(run.lines) else None

    judgement = judge(constraint.formula, trace, cut_short=[bool(run.stopped)])
    return judgement.violation(0, 0, constraint.sentence, blame)


def _counterexample(
    job: Job, run: Run, key: FailureKey, violation: Violation | Fault
) -> Counterexample:
    if isinstance(violation, Fault):
        story = violation.message
        lines = [violation.line] if violation.line else []
    else:
        story = violation.describe(job.am.name if job.am else "AM")
        lines = violation.lines
    is_plain_seed = job.am and run.case.edits is None
    return Counterexample(
        code=key.code,
        seed=run.case.seed if is_plain_seed else None,
        case=run.case.name if job.am else None,
        component=violation.component,
        steps=violation.steps,
        line=lines[0] if lines else None,
        lines=lines,
        story=printable(story),
        count=1,
        parameters=run.case.parameters,
        output=end_of(run.output),
    )
