"""What the model is told of an AM that is not valid, in the paper's three forms."""

from pytest_fcl import limits
from pytest_fcl.figures import figure
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.findings import clip, tell_findings
from pytest_fcl.vibe.settings import Rules
from pytest_fcl.vibe.verdict import Requirement, Verdict

_NOT_ACCEPTED = "The adaptation manager is not accepted yet."
_FRESH = "It passed the usual runs, but failed in others. It must work in every run."
_UNCHECKED = "Other requirements cannot be checked until every run gets to its end."
_MET = "Every other requirement is met, and must stay so."
_SOUND = "It loads, runs without errors, and assigns each component to one valid group."
_IDLE = "It breaks no requirement only because it never does what they are about:"
_CONSEQUENCES = "These broke too, but may be consequences of the faults above, so mend those first:"
_ASK_AGAIN = "Find the cause, then send the whole corrected file in one ```python code block."
_ASK_FOR_BETTER = "Improve it, and send the whole new file in one ```python code block."


def write_feedback(attempt: Attempt, rules: Rules, opening: str = "") -> str:
    verdict, is_full = attempt.verdict, rules.feedback == "full"
    opening = opening or _NOT_ACCEPTED
    if rules.feedback == "metrics":
        return paragraphs(opening, _metrics(verdict), _ASK_FOR_BETTER)

    def told(requirements: list[Requirement]) -> list[Requirement]:
        return [one for one in requirements if is_full or one.kind == "generic"]

    opening = paragraphs(
        opening,
        _FRESH if is_full and verdict.new_cases else "",
        listing("Fixed since the attempt before:", [one.sentence for one in told(attempt.fixed)]),
        listing("Newly broken:", [one.sentence for one in told(attempt.broke)]),
    )
    missing = _missing_names(verdict)
    if is_full and verdict.tests_nothing:
        reasons = [f"{sentence} ({why})" for sentence, why in verdict.vacuous.items()]
        return paragraphs(opening, listing(_IDLE, reasons, 400), missing, _ASK_FOR_BETTER)
    broken = told(verdict.broken)
    if not broken:
        return paragraphs(opening, _SOUND, missing, _ASK_FOR_BETTER)
    causes = [one for one in broken if not one.is_consequence] or broken
    consequences = [one.sentence for one in broken if one not in causes]
    closing = paragraphs(
        listing(_CONSEQUENCES, consequences, 150, most=6),
        missing,
        _others(verdict) if is_full else "",
        advice_on(verdict) if is_full else "",
        _ASK_AGAIN,
    )
    met = []
    if is_full and rules.requirements:
        met = [one for one in verdict.met if one.kind != "generic"]
    # A model needs these figures to know what it can trade, so they always have room.
    slack = _met([one for one in met if one.slack], most=3)
    room = limits.FEEDBACK_CHARACTERS - len(opening) - len(slack) - len(closing) - 50
    findings = tell_findings(causes, room)
    unnamed = f"And {len(causes) - len(findings)} more." if len(findings) < len(causes) else ""
    body = paragraphs(opening, "What is broken:", *findings, unnamed)
    feedback = paragraphs(body, _met(met, most=12), closing)
    if len(feedback) < limits.FEEDBACK_CHARACTERS:
        return feedback
    return paragraphs(body, slack, closing)


def _met(requirements: list[Requirement], most: int) -> str:
    return listing("What is met already:", list(map(with_slack, requirements)), 200, most)


def with_slack(requirement: Requirement) -> str:
    return clip(requirement.sentence, 150) + requirement.slack


def advice_on(verdict: Verdict) -> str:
    advice = [f"{one.sentence}{one.rate}" for one in verdict.unheeded_advice]
    return listing("Advice that it does not follow (this is not required):", advice, 150)


def _others(verdict: Verdict) -> str:
    if verdict.has_unchecked:
        return _UNCHECKED
    return _MET if verdict.met else ""


def _missing_names(verdict: Verdict) -> str:
    names = sorted({name for report in verdict.reports for name in report.missing_names})
    listed = clip(", ".join(names), 200)
    return f"It asked for attributes that do not exist: {listed}." if names else ""


def _metrics(verdict: Verdict) -> str:
    lines = []
    for state, means in verdict.reports[0].metrics.items():
        figures = ", ".join(f"{name} = {figure(mean)}" for name, mean in means.items())
        if figures:
            lines.append(f'- From "{state}": {figures}')
    if not lines:
        return "No run gave any metrics."
    table = "\n".join(["The means of its metrics:", *lines])
    return clip(table, limits.FEEDBACK_CHARACTERS - 500)


def listing(title: str, entries: list[str], width: int = 90, most: int = 4) -> str:
    lines = [clip(entry, width) for entry in entries[:most]]
    if len(entries) > most:
        lines.append(f"and {len(entries) - most} more")
    return "\n- ".join([title, *lines]) if lines else ""


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
