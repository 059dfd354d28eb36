"""The HTML page of a run, made from its attempts."""

from pytest_fcl.files import read_text, write_atomically
from pytest_fcl.report.html_loop import Round, Story, loop_page
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.feedback_loop import FeedbackLoop
from pytest_fcl.vibe.observers import tell_outcome
from pytest_fcl.vibe.project import Project
from pytest_fcl.vibe.run_log import Receipt, RunLog

_LABELS = ("the spec's seeds", "fresh seeds, and the search")


def write_page(project: Project, loop: FeedbackLoop, log: RunLog, ending: str) -> None:
    goal = None
    if project.spec.goals:
        first = project.spec.goals[0]
        goal = first.metric, "maximize" if first.maximize else "minimize"
    story = Story(
        spec=project.name,
        origin=log.read_header().origin,
        ending=ending,
        prompt=read_text(log.prompt),
        goal=goal,
        chosen=loop.best.iteration if loop.best else None,
        rounds=[_round(attempt, loop, log) for attempt in loop.attempts],
    )
    write_atomically(log.html, project.keys.redact(loop_page(story)))


def _round(attempt: Attempt, loop: FeedbackLoop, log: RunLog) -> Round:
    receipt = loop.receipts.get(attempt.iteration, Receipt())
    feedback = log.feedback(attempt.iteration)
    return Round(
        iteration=attempt.iteration,
        source=attempt.source,
        outcome=tell_outcome(attempt),
        valid=attempt.verdict.valid,
        fixed=[one.sentence for one in attempt.fixed],
        broke=[one.sentence for one in attempt.broke],
        reports=dict(zip(_LABELS, attempt.reports, strict=False)),
        feedback=read_text(feedback) if feedback.exists() else "",
        tokens=receipt.tokens,
        seconds=attempt.seconds + receipt.seconds,
        goal_value=attempt.verdict.goal_value,
        kept=attempt.is_kept,
    )
