"""Explains the failures of one run, as the counterexamples of a report."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeAlias

from msgspec.structs import replace

from pytest_fcl.adaptation.run import Fault, Run
from pytest_fcl.am.decisions import Doubt
from pytest_fcl.am.file import AmFile
from pytest_fcl.errors import printable
from pytest_fcl.logic.batch.judge import Judgement, judge
from pytest_fcl.logic.explain.overview import Overview
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.explain.wording import list_ids
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.failure_text import end_of, tell_quotes
from pytest_fcl.report.model import Counterexample
from pytest_fcl.spec.specification import Constraint
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.quotes import doubts_about, doubts_before, name_doubt, quotes_for
from pytest_fcl.verifier.records import VIOLATED, FailureKey

_MOST_COMPONENTS = 100
_LOSE_ASSIGNMENTS = ("assigns-once", "known-groups")

_VARIES = (
    "This run does not repeat: the AM acted differently when it was given the same seed again. "
    "It must not depend on the time, or on a random generator that it makes without a seed."
)


Repeat: TypeAlias = Callable[[Collection[int]], tuple[Run, bool]]
"""Makes the run again, tracing the AM's lines in these steps. Tells if the AM acted as before."""


def explain_run(
    job: Job,
    run: Run,
    keys: Iterable[FailureKey],
    repeat: Repeat | None = None,
    judged: Mapping[str, Judgement] | None = None,
) -> dict[FailureKey, Counterexample]:
    """`judged` has the run's judgements by slug, if they were kept."""
    trace = job.recorded
    if run.steps and not trace:
        trace = Trace.from_runs([run.steps], job.spec.schema)
    constraints = {constraint.slug: constraint for constraint in job.spec.constraints}
    failures: dict[FailureKey, Violation | Fault] = {}
    examples = {}
    for key in keys:
        if key.slug in constraints:
            assert trace
            constraint = constraints[key.slug]
            if judged:
                judgement = judged[key.slug]
            else:
                judgement = judge(constraint.formula, trace, cut_short=[bool(run.stopped)])
            failures[key], examples[key] = _violation(job, constraint, run, judgement)
        else:
            failures[key], examples[key] = _fault(job, key, run)
    doubts = _doubts(failures, run, job.spec.schema)
    again, repeats = run, True
    if repeat:
        again, repeats = repeat({doubt.step for own in doubts.values() for doubt in own})
    for key, failure in failures.items():
        example = examples[key]
        if job.am and repeats:
            _quote(example, doubts[key], again, job.am)
        if failure.steps:
            example.story += _tell_fallback(run, failure.steps)
        if not repeats:
            example.story += f"\n{_VARIES}"
        if job.draws_timelines and trace and failure.steps:
            from pytest_fcl.report.timeline_reader import TimelineReader  # only for a page

            formula = constraints[key.slug].formula if key.slug in constraints else None
            example.timeline = TimelineReader(trace, 0, failure, formula).timeline()
    return examples


def _doubts(
    failures: dict[FailureKey, Violation | Fault], run: Run, schema: Schema
) -> dict[FailureKey, list[Doubt]]:
    doubts = {key: doubts_about(failure, run, schema) for key, failure in failures.items()}
    for key, failure in failures.items():
        if isinstance(failure, Violation) and not run.faults and not any(doubts.values()):
            doubts[key] = doubts_before(failure, run)
    return doubts


def _fault(job: Job, key: FailureKey, run: Run) -> tuple[Fault, Counterexample]:
    fault = next(one for one in run.faults if (one.constraint, one.code) == key)
    lines = [fault.line] if fault.line else []
    example = _counterexample(job, run, fault.code, fault, lines, fault.message)
    example.key = printable(f"{fault.code} {fault.subject or ''}".strip())
    example.seen = example.story.split("\n")
    return fault, example


def _quote(example: Counterexample, doubts: list[Doubt], traced: Run, am: AmFile) -> None:
    """Add to the example the AM's lines that decided."""
    quotes = quotes_for(doubts, traced, am)
    if not quotes:
        return
    doubt = doubts[0]
    if example.code != VIOLATED:  # A generic fault has quoted its own line already.
        quotes = [quote for quote in quotes if quote.line != example.line]
    example.quotes, example.quoted_for = quotes, name_doubt(doubt)
    if doubt.component or doubt.wanted:  # Otherwise no line is known to be to blame.
        lines = [quote.line for quote in quotes]
        if example.code == VIOLATED:
            lines = lines + example.lines
        else:
            lines = example.lines + lines
        example.lines = list(dict.fromkeys(lines))
        example.line = next(iter(example.lines), None)
    example.story = "\n".join([example.story, *tell_quotes(example, am.name)])


def _tell_fallback(run: Run, steps: tuple[int, int]) -> str:
    asked = [step for step in run.fallback_steps if steps[0] <= step <= steps[1]]
    if not asked:
        return ""
    told = f"\nThe fallback was asked in step {asked[-1]}"
    if len(asked) > 1:
        told += f", and in {len(asked) - 1:,} of these steps before it"
    return f"{told}."


def _violation(
    job: Job, constraint: Constraint, run: Run, judgement: Judgement
) -> tuple[Violation, Counterexample]:
    def blame(component: object, step: int) -> int | None:
        if step > len(run.lines):
            return None
        return run.lines[step - 1].get(str(component))

    violation = judgement.violation(0, 0, constraint.sentence, blame)
    seen, ids = list(violation.seen), judgement.components(0)
    others = [one for one in ids if str(one) != violation.component]
    if others:
        seen.append(f"In this run it also failed for {list_ids(others)}.")
    cause = _fault_behind(run, violation)
    if cause:
        seen.insert(0, _tell_consequence(cause))
        violation = replace(violation, stays=())
    assignments = violation.assignments(job.am.name if job.am else "AM")

    story = "\n".join([*seen, *assignments])
    example = _counterexample(job, run, VIOLATED, violation, violation.lines, story)
    example.key = violation.key
    premises = set(map(str, violation.premises))
    example.seen = [printable(line) for line in seen if line not in premises]
    example.assignments = list(map(printable, assignments))
    example.components = [printable(str(one)) for one in ids[:_MOST_COMPONENTS]]
    if cause:
        example.follows_from = cause.constraint
    else:
        formulas = [one.formula for one in job.spec.constraints]
        hidden = job.spec.architecture.hidden if job.spec.architecture else ()
        doubts = doubts_about(violation, run, job.spec.schema) or doubts_before(violation, run)
        decisions = [doubt.step for doubt in doubts[:1]]
        overview = Overview(judgement.place(0, 0), violation, formulas, hidden, decisions)
        example.table = [list(map(printable, row)) for row in overview.table()]
        example.events = list(map(printable, overview.events()))
    return violation, example


def _fault_behind(run: Run, violation: Violation) -> Fault | None:
    """The first fault that cost the AM an assignment, unless it came after the violation."""
    lost = [one for one in run.faults if one.constraint in _LOSE_ASSIGNMENTS and one.steps]
    first = min(lost, key=lambda fault: fault.steps or (0, 0), default=None)
    if first and first.steps and first.steps[0] <= violation.steps[1]:
        return first
    return None


def _tell_consequence(fault: Fault) -> str:
    assert fault.steps
    effect = "a component without a valid assignment is in no group"
    if fault.code == "assigned-twice":
        effect = "only a component's first assignment counts"
    cause = f"the `{fault.constraint}` fault in step {fault.steps[0]}"
    return f"This may be a consequence of {cause}, as {effect}. Mend that first."


def _counterexample(
    job: Job, run: Run, code: str, violation: Violation | Fault, lines: list[int], story: str
) -> Counterexample:
    is_plain_seed = job.am and run.case.edits is None
    return Counterexample(
        code=code,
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
