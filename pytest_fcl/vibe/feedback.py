"""What the model is told of its last AM, in the paper's three forms."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.errors import printable
from pytest_fcl.report.messages import figure
from pytest_fcl.vibe.attempt import Attempt, Change
from pytest_fcl.vibe.settings import FeedbackForm
from pytest_fcl.vibe.verdict import Example, Finding

_NOT_ACCEPTED = "The adaptation manager is not accepted yet."
_ASK_AGAIN = "Find the cause, then send the whole corrected file in one ```python code block."
_ASK_FOR_BETTER = "Improve it, and send the whole new file in one ```python code block."

_STORY_ROOMS = (1500, 900, 600, 400, 280, 200)
"""Characters for one counterexample. The first that lets all findings fit is taken."""
_ROOM_FOR_DETAIL = 600
_FOLDERS = re.compile(r"""(?<![^\s'"(=:])/(?:[^\s/'"()]+/)+""")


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
    unchecked = ""
    if full and not attempt.verdict.passed and attempt.has_code:
        unchecked = "Nothing else can be checked until this is mended."
    closing = _join(missing, unchecked, _ASK_AGAIN)
    room = limits.FEEDBACK_CHARACTERS - len(opening) - len(closing) - 10
    return _join(opening, _fit(findings, source.split("\n"), room), closing)


def _fit(findings: Sequence[Finding], source: list[str], room: int) -> str:
    """Shorten every story before leaving any finding out."""
    for story_room in _STORY_ROOMS:
        told = [
            f"{number}. {_tell(finding, source, story_room)}"
            for number, finding in enumerate(findings[: room // 40], 1)
        ]
        if len(told) == len(findings) and len(_join(*told)) <= room:
            return _join(*told)
    named = [f"{number}. {_clip(each.sentence, 200)}" for number, each in enumerate(findings, 1)]
    for count in range(len(told) - 1, 0, -1):
        if len(text := _join(*told[:count], "\n".join(named[count:]))) <= room:
            return text
    while len(text := _join(*told, f"And {len(findings) - len(told)} more are broken.")) > room:
        told.pop()
    return text


def _tell(finding: Finding, source: list[str], room: int) -> str:
    detailed = room >= _ROOM_FOR_DETAIL
    lines = [f"Broken: {_clip(finding.sentence, 300)}"]
    if finding.formula and detailed:
        lines.append(f"Checked as: {_clip(finding.formula, 400)}")
    if finding.failed_runs and finding.examples and finding.examples[0].seed is not None:
        lines.append(f"Failed in {finding.failed_runs} of {finding.runs} runs.")
    for example in finding.examples:
        story = _clip(example.story, room if detailed else room // len(finding.examples))
        lines.append(f"{_setting(example, detailed)}{story}")
        for number in example.lines[: 3 if detailed else 1]:
            code = _clip("".join(source[number - 1 : number]).strip(), 140)
            if code and code[:80] not in story:  # a generic fault quotes its lines itself
                lines.append(f"Line {number}: {code}")
    return "\n".join(lines).replace("\n", "\n   ")


def _setting(example: Example, detailed: bool) -> str:
    if not example.state:
        return ""
    values = ", ".join(f"{name}={value!r}" for name, value in example.parameters.items())
    parameters = f" ({_clip(values, 150)})" if values and detailed else ""
    seed = "" if example.seed is None else f", seed {example.seed}"
    return f'From "{_clip(example.state, 60)}"{parameters}{seed}: '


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
    """Both ends stay: a story starts with what was needed, and ends with the lines to blame."""
    text = printable(_without_folders(text))
    if len(text) <= room:
        return text
    return f"{text[: room * 2 // 3 - 5]} ... {text[-(room // 3) :]}"


def _without_folders(text: str) -> str:
    """The AM's own exceptions can hold local paths."""
    for folder in (sys.prefix, sys.base_prefix, str(Path.cwd())):
        if " " in folder:
            text = text.replace(folder, "/folder")
    return _FOLDERS.sub("", text)


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
