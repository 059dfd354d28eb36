"""What the model is told of an AM that is not valid, in the paper's three forms."""

import re
import sys
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pytest_fcl import limits
from pytest_fcl.errors import printable
from pytest_fcl.figures import figure
from pytest_fcl.report.messages import name_run
from pytest_fcl.report.model import Counterexample, Item
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.settings import FeedbackForm
from pytest_fcl.vibe.verdict import Requirement, Verdict

_NOT_ACCEPTED = "The adaptation manager is not accepted yet."
_FRESH = "It passed the usual runs, but failed in others. It must work in every run."
_UNCHECKED = "Other requirements cannot be checked until every run gets to its end."
_MET = "Every other requirement is met, and must stay so."
_SOUND = "It loads, runs without errors, and assigns each component to one valid group."
_IDLE = "It breaks no requirement only because it never does what they are about:"
_ASK_AGAIN = "Find the cause, then send the whole corrected file in one ```python code block."
_ASK_FOR_BETTER = "Improve it, and send the whole new file in one ```python code block."

_EXAMPLES = 3
_MOST_NAMED = 60
_NARROWEST, _WIDEST = 160, 500
"""The characters of one line of a story. They are fewer when much is broken."""
_FOLDERS = re.compile(r"""(?<![^\s'"(=:])/(?:[^\s/'"()]+/)+""")


class _Rank(IntEnum):
    """When there is not room for all, the last are left out first."""

    SENTENCE = 0
    MISS = 1
    CODE = 2
    CONTEXT = 3
    FORMULA = 4


class _Part(NamedTuple):
    rank: _Rank
    text: str
    example: int = 0
    """All of the first examples comes before any of the second."""


def write_feedback(attempt: Attempt, form: FeedbackForm, opening: str = "") -> str:
    verdict, is_full = attempt.verdict, form == "full"
    opening = opening or _NOT_ACCEPTED
    if form == "metrics":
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
    rest = paragraphs(_others(verdict), advice_on(verdict)) if is_full else ""
    closing = paragraphs(missing, rest, _ASK_AGAIN)
    room = limits.FEEDBACK_CHARACTERS - len(opening) - len(closing) - 50
    source = (attempt.source or "").split("\n")
    width = min(max(room // len(broken) // 2, _NARROWEST), _WIDEST)
    numbered = enumerate(broken[:_MOST_NAMED], 1)
    entries = _fit([list(_parts(number, one, source, width)) for number, one in numbered], room)
    unnamed = f"And {len(broken) - len(entries)} more." if len(entries) < len(broken) else ""
    return paragraphs(opening, "What is broken:", *entries, unnamed, closing)


def advice_on(verdict: Verdict) -> str:
    advice = [f"{one.sentence}{one.rate}" for one in verdict.unheeded_advice]
    return listing("Advice that it does not follow (this is not required):", advice, 150)


def _fit(entries: Sequence[list[_Part]], room: int) -> list[str]:
    """Take the parts rank by rank, from each entry in turn, for as long as there is room."""
    places = [(entry, index) for entry, parts in enumerate(entries) for index in range(len(parts))]

    def turn(place: tuple[int, int]) -> tuple[int, ...]:
        entry, index = place
        part = entries[entry][index]
        before = sum(other.rank == part.rank for other in entries[entry][:index])
        return part.example, part.rank, before, entry

    taken: set[tuple[int, int]] = set()
    full: set[int] = set()
    for entry, index in sorted(places, key=turn):
        cost = len(entries[entry][index].text) + 4
        if cost > room:
            full.add(entry)
        if entry not in full:
            taken.add((entry, index))
            room -= cost
    texts = [
        [part.text for index, part in enumerate(parts) if (entry, index) in taken]
        for entry, parts in enumerate(entries)
    ]
    return ["\n   ".join(lines) for lines in texts if lines]


def _parts(number: int, requirement: Requirement, source: list[str], width: int) -> Iterator[_Part]:
    yield _Part(_Rank.SENTENCE, f"{number}. {clip(requirement.sentence, 400)}{requirement.rate}")
    if formula := requirement.items[0].formula:
        yield _Part(_Rank.FORMULA, f"Checked as: {clip(formula, 500)}")
    for example, (item, violation) in enumerate(requirement.violations[:_EXAMPLES]):
        for rank, text in _story(item, violation, source):
            yield _Part(rank, clip(text, width), example)


def _story(item: Item, violation: Counterexample, source: list[str]) -> Iterator[tuple[_Rank, str]]:
    if item.state:
        yield _Rank.CONTEXT, _setting(item, violation)
    for line in violation.story.split("\n")[:10]:
        yield _Rank.MISS, line
    for number in violation.lines[:3]:
        if f"  {defaults.OUT}:{number}:" not in violation.story:
            code = "".join(source[number - 1 : number]).strip()
            yield _Rank.CODE, f"  {defaults.OUT}:{number}: {code}"


def _setting(item: Item, violation: Counterexample) -> str:
    state = f'From the initial state "{clip(item.state, 80)}"'
    if violation.code in ("share", "target"):  # the story names the run
        return f"{state}:"
    return f"{state}. {name_run(violation, violation.parameters)}:"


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
        if figures := [f"{name} = {figure(mean)}" for name, mean in means.items()]:
            lines.append(f'- From "{state}": {", ".join(figures)}')
    if not lines:
        return "No run gave any metrics."
    table = "\n".join(["The means of its metrics:", *lines])
    return clip(table, limits.FEEDBACK_CHARACTERS - 500)


def listing(title: str, entries: list[str], width: int = 90, most: int = 4) -> str:
    lines = [clip(entry, width) for entry in entries[:most]]
    if len(entries) > most:
        lines.append(f"and {len(entries) - most} more")
    return "\n- ".join([title, *lines]) if lines else ""


def clip(text: str, room: int) -> str:
    """At the end of a sentence, if there is one in the second half."""
    text = printable(_without_folders(text))
    if len(text) <= room:
        return text
    end = text.rfind(". ", room // 2, room)
    return text[: end + 1] if end > 0 else f"{text[: room - 3]}..."


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _without_folders(text: str) -> str:
    """The AM's own exceptions can hold local paths."""
    for folder in (sys.prefix, sys.base_prefix, str(Path.cwd())):
        if " " in folder:
            text = text.replace(folder, "/folder")
    return _FOLDERS.sub("", text)
