"""Explains the failures of one run, as the counterexamples of a report."""

from collections.abc import Iterable

from pytest_fcl.adaptation.run import Fault, Run
from pytest_fcl.errors import printable
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.messages import end_of
from pytest_fcl.report.model import Counterexample
from pytest_fcl.report.timeline import make_timeline
from pytest_fcl.spec.model import Constraint
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.records import FailureKey

_VARIES = (
    "This run does not repeat: the AM acted differently when it was given the same seed again. "
    "It must not depend on the time, or on a random generator that it makes without a seed."
)


def explain_run(
    job: Job, run: Run, keys: Iterable[FailureKey], repeats: bool = True
) -> dict[FailureKey, Counterexample]:
    """`repeats` is false if the AM acted differently when the case was run again."""
    trace = job.recorded
    if run.steps and not trace:
        trace = Trace.from_runs([run.steps], job.spec.schema)
    constraints = {constraint.slug: constraint for constraint in job.spec.constraints}
    examples = {}
    for key in keys:
        violation: Violation | Fault
        formula = None
        if key.slug in constraints:
            assert trace
            formula = constraints[key.slug].formula
            violation = _first_violation(constraints[key.slug], run, trace)
        else:
            violation = next(one for one in run.faults if (one.constraint, one.code) == key)
        example = examples[key] = _counterexample(job, run, key, violation)
        if violation.steps:
            example.story += _tell_fallback(run, violation.steps)
        if not repeats:
            example.story += f"\n{_VARIES}"
        if job.draws_timelines and trace and violation.steps:
            example.timeline = make_timeline(trace, 0, violation, formula)
    return examples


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
