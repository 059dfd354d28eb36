"""What the model is told of its last AM, in the paper's three forms."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_fcl import limits
from pytest_fcl.errors import printable
from pytest_fcl.figures import figure
from pytest_fcl.logic.language.values import spell
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.attempt import Attempt, Change
from pytest_fcl.vibe.settings import FeedbackForm
from pytest_fcl.vibe.verdict import Example, Finding

_NOT_ACCEPTED = "The adaptation manager is not accepted yet."
_UNCHECKED = "Other requirements cannot be checked until every run gets to its end."
_MET = "Every other requirement is met, and must stay so."
_ASK_AGAIN = "Find the cause, then send the whole corrected file in one ```python code block."
_ASK_FOR_BETTER = "Improve it, and send the whole new file in one ```python code block."

_FOLDERS = re.compile(r"""(?<![^\s'"(=:])/(?:[^\s/'"()]+/)+""")


class _Detail(NamedTuple):
    """How much is told of one finding."""

    examples: int
    story_lines: int
    characters: int
    """Of one line of a story."""
    code_lines: int
    setting: bool = False
    """The formula, the initial state and the seed."""


_DETAILS = (
    _Detail(examples=0, story_lines=0, characters=0, code_lines=0),
    _Detail(examples=1, story_lines=1, characters=160, code_lines=0),
    _Detail(examples=1, story_lines=2, characters=160, code_lines=0),
    _Detail(examples=3, story_lines=2, characters=300, code_lines=0),
    _Detail(examples=3, story_lines=4, characters=300, code_lines=1),
    _Detail(examples=3, story_lines=10, characters=500, code_lines=3, setting=True),
)


def write_feedback(attempt: Attempt, source: str, form: FeedbackForm) -> str:
    if form == "metrics":
        return _join(_NOT_ACCEPTED, _metrics(attempt), _ASK_FOR_BETTER)
    full = form == "full"
    findings = [finding for finding in attempt.verdict.findings if full or finding.generic]
    opening = _join(
        _NOT_ACCEPTED,
        "It passed the usual runs, but failed from other seeds. It must work from any seed."
        if full and attempt.confirmation
        else "",
        _changes("Fixed since the attempt before", attempt.fixed, full),
        _changes("Newly broken", attempt.broke, full),
    )
    missing = _missing_names(attempt.verdict.missing_names)
    if not findings:
        sound = "It loads, runs without errors, and assigns each component to one valid group."
        return _join(opening, sound, missing, _ASK_FOR_BETTER)
    others = _UNCHECKED if attempt.verdict.undecided else _MET * bool(attempt.verdict.passed)
    closing = _join(missing, others if full else "", _ASK_AGAIN)
    room = limits.FEEDBACK_CHARACTERS - len(opening) - len(closing) - 50
    told = _fit(findings, source.split("\n"), room)
    rest = f"And {len(findings) - len(told)} more." if len(told) < len(findings) else ""
    return _join(opening, "What is broken:", *told, rest, closing)


def _fit(findings: Sequence[Finding], source: list[str], room: int) -> list[str]:
    """Name all the findings, then add to each in turn for as long as there is room."""
    told: list[str] = []
    for number, finding in enumerate(findings, 1):
        text = _tell(number, finding, source, _DETAILS[0])
        if len(_join(*told, text)) > room:
            return told
        told.append(text)
    for detail in _DETAILS[1:]:
        for index, finding in enumerate(findings):
            text = _tell(index + 1, finding, source, detail)
            if len(_join(*told)) - len(told[index]) + len(text) <= room:
                told[index] = text
    return told


def _tell(number: int, finding: Finding, source: list[str], detail: _Detail) -> str:
    rate = f" [fails in {finding.failed_runs} of {finding.runs} runs]" * bool(finding.failed_runs)
    lines = [f"{number}. {_clip(finding.sentence, 400)}{rate}"]
    if finding.formula and detail.setting:
        lines.append(f"Checked as: {_clip(finding.formula, 500)}")
    for example in finding.examples[: detail.examples]:
        if example.state and detail.setting:
            lines.append(_setting(example))
        story = example.story.split("\n")[: detail.story_lines]
        lines += [_clip(line, detail.characters) for line in story]
        for line in example.lines[: detail.code_lines]:
            if not any(each.lstrip().startswith(f"{defaults.OUT}:{line}:") for each in story):
                code = _clip("".join(source[line - 1 : line]).strip(), 120)
                lines.append(f"  {defaults.OUT}:{line}: {code}")
        if example.lines and not detail.code_lines and defaults.OUT not in lines[-1]:
            lines[-1] += f" ({defaults.OUT}:{example.lines[0]})"
    return "\n   ".join(lines)


def _setting(example: Example) -> str:
    state = f'From the initial state "{_clip(example.state, 80)}"'
    if example.code == "share":  # its story names the run
        return f"{state}:"
    values = ", ".join(f"{name}={spell(value)}" for name, value in example.parameters.items())
    parameters = f" ({_clip(values, 200)})" if values else ""
    seed = "" if example.seed is None else f", seed {example.seed}"
    return f"{state}{parameters}{seed}:"


def _changes(title: str, changes: list[Change], full: bool) -> str:
    sentences = [_clip(each.sentence, 90) for each in changes if full or each.generic]
    listed = sentences[:4] + [f"and {len(sentences) - 4} more"] * (len(sentences) > 4)
    return "\n- ".join([f"{title}:", *listed]) if listed else ""


def _missing_names(names: list[str]) -> str:
    listed = _clip(", ".join(names), 200)
    return f"It asked for attributes that do not exist: {listed}." if names else ""


def _metrics(attempt: Attempt) -> str:
    lines = [
        f'- From "{state}": '
        + ", ".join(f"{name} = {figure(value)}" for name, value in metrics.items())
        for state, metrics in attempt.verdict.metrics.items()
        if metrics
    ]
    if not lines:
        return "No run gave any metrics."
    table = "\n".join(["The means of its metrics:", *lines])
    return _clip(table, limits.FEEDBACK_CHARACTERS - 200)


def _clip(text: str, room: int) -> str:
    """At the end of a sentence, if there is one in the second half."""
    text = printable(_without_folders(text))
    if len(text) <= room:
        return text
    end = text.rfind(". ", room // 2, room)
    return text[: end + 1] if end > 0 else f"{text[: room - 3]}..."


def _without_folders(text: str) -> str:
    """The AM's own exceptions can hold local paths."""
    for folder in (sys.prefix, sys.base_prefix, str(Path.cwd())):
        if " " in folder:
            text = text.replace(folder, "/folder")
    return _FOLDERS.sub("", text)


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
