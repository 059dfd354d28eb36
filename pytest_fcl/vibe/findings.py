"""The broken requirements as the terminal tells them, cut down to the room that feedback has."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pytest_fcl.errors import printable
from pytest_fcl.report.failure_text import name_run, tell_definitions, tell_quotes, tell_table
from pytest_fcl.report.model import Counterexample, Item
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.verdict import Requirement

_MOST_NAMED = 60
_EXAMPLES = 3
_MOST_CODE_LINES = 12
_LATE_TURN = 4
_FIRST_ROWS = 3
_NARROWEST, _WIDEST = 160, 600
"""The characters of one line of a story. They are fewer when much is broken."""

_INDENT = "\n   "
_CODE_LINE = re.compile(rf"{re.escape(defaults.OUT)}:(\d+)")
_FOLDERS = re.compile(r"""(?<![^\s'"(=:])/(?:[^\s/'"()]+/)+""")


class _Rank(IntEnum):
    """When there is not room for all, the last are left out first."""

    SENTENCE = 0
    SEEN = 1
    DECISION = 2
    SETTING = 3
    FORMULA = 4
    TABLE = 5
    SPARE = 6


class _Part(NamedTuple):
    rank: _Rank
    text: str
    turn: int = 0
    """Within a rank, each finding gets its first part before any gets its second."""
    heading: str = ""
    """Stands once, before the parts that have it."""


def tell_findings(broken: Sequence[Requirement], room: int) -> list[str]:
    """A numbered paragraph for each, or for as many as there is room to name."""
    width = min(max(room // len(broken) // 2, _NARROWEST), _WIDEST)
    told: dict[str, int] = {}
    findings = [
        list(_parts(number, requirement, width, told))
        for number, requirement in enumerate(broken[:_MOST_NAMED], 1)
    ]
    return [_join(parts) for parts in _fit(findings, room) if parts]


def _fit(findings: list[list[_Part]], room: int) -> list[list[_Part]]:
    queue = [(part, number) for number, parts in enumerate(findings) for part in parts]
    queue.sort(key=lambda entry: (entry[0].rank, entry[0].turn))
    taken: list[set[_Part]] = [set() for _ in findings]
    code_lines: set[str] = set()
    full: set[int] = set()
    for part, number in queue:
        cost = len(_INDENT + part.text)
        if part.heading and all(other.heading != part.heading for other in taken[number]):
            cost += len(_INDENT + part.heading)
        if cost > room and part.rank <= _Rank.SEEN:
            full.add(number)  # the rest would make no sense without it
        named = code_lines | set(_CODE_LINE.findall(part.text))
        quotes_too_much = named != code_lines and len(named) > _MOST_CODE_LINES
        if part.rank > _Rank.SEEN and quotes_too_much:
            continue
        if cost <= room and number not in full:
            taken[number].add(part)
            room, code_lines = room - cost, named
    pairs = zip(findings, taken, strict=True)
    return [[part for part in dict.fromkeys(parts) if part in kept] for parts, kept in pairs]


def _join(parts: Iterable[_Part]) -> str:
    lines: list[str] = []
    for part in parts:
        if part.heading and part.heading not in lines:
            lines.append(part.heading)
        lines.append(part.text)
    return _INDENT.join(lines)


def _parts(
    number: int, requirement: Requirement, width: int, told: dict[str, int]
) -> Iterator[_Part]:
    """`told` has the number of the finding that first had each text."""
    yield _Part(_Rank.SENTENCE, f"{number}. {clip(requirement.sentence, 400)}{requirement.rate}")
    (item, first), *others = requirement.violations[:_EXAMPLES]

    def is_new(text: str) -> bool:
        return told.setdefault(text, number) == number

    if item.formula:
        yield _Part(_Rank.FORMULA, clip(f"Checked as: {item.formula}", 500))
    for name, text in zip(item.definitions, tell_definitions(item), strict=True):
        is_needed = name in first.story and is_new(text)
        yield _Part(_Rank.DECISION if is_needed else _Rank.FORMULA, clip(text, 300), _LATE_TURN)
    if item.state:
        setting = _setting(item, first)
        yield _Part(_Rank.SETTING if is_new(setting) else _Rank.SPARE, setting)
    if not is_new(first.story):
        yield _Part(_Rank.SEEN, f"The example of {told[first.story]}. shows this too.")
        return
    for part in _story(first, width):
        is_leading = part.rank == _Rank.SEEN or (part.heading and part.turn < 2)
        yield part if is_new(part.text) or is_leading else part._replace(rank=_Rank.SPARE)
    table = [clip(f"  {line}", 200) for line in tell_table(first)]
    if table and is_new("".join(table)):
        steps, *rows = table
        # The first rows have the course of what the formula reads.
        yield _Part(_Rank.DECISION, _INDENT.join(rows[:_FIRST_ROWS]), _LATE_TURN, steps)
        if len(rows) > _FIRST_ROWS:
            # Where no line is to blame, the table is all that can show the cause.
            rank = _Rank.TABLE if first.quotes else _Rank.DECISION
            yield _Part(rank, _INDENT.join(rows[_FIRST_ROWS:]), _LATE_TURN, steps)
    for turn, (item, other) in enumerate(others):
        seen = [part.text for part in _story(other, width) if not part.heading]
        lines = [f"Also: {_setting(item, other)}", *seen[:6]]
        # Another generic fault has another cause, which the model must know of.
        rank = _Rank.DECISION if item.kind == "generic" else _Rank.SPARE
        yield _Part(rank, _INDENT.join(lines), turn)


def _story(violation: Counterexample, width: int) -> Iterator[_Part]:
    quoted = {line.strip() for line in tell_quotes(violation, defaults.OUT)}
    lines = [line for line in violation.story.split("\n") if line.strip() not in quoted]
    seen = violation.seen or [line.strip() for line in lines]
    if violation.code == "share":
        seen = [lines[0], *seen]
    turns: Counter[_Rank] = Counter()
    for line in lines[:12]:
        rank = _Rank.SEEN if line in seen or line.strip() in seen else _Rank.DECISION
        yield _Part(rank, clip(line, width), turns[rank])
        turns[rank] += 1
    for turn, quote in sorted(enumerate(violation.quotes), key=lambda entry: entry[1].line):
        heading, line = tell_quotes(violation, defaults.OUT, [quote.line])
        yield _Part(_Rank.DECISION, clip(line, 240), turn, clip(heading, 120))


def _setting(item: Item, violation: Counterexample) -> str:
    state = f'From the initial state "{clip(item.state, 80)}"'
    if violation.code in ("share", "target"):  # the story names the run
        return f"{state}:"
    return clip(f"{state}. {name_run(violation, violation.parameters)}:", 300)


def clip(text: str, room: int) -> str:
    """At the end of a sentence, if there is one in the second half."""
    text = printable(_without_folders(text))
    if len(text) <= room:
        return text
    end = text.rfind(". ", room // 2, room)
    return text[: end + 1] if end > 0 else f"{text[: room - 3]}..."


def _without_folders(text: str) -> str:
    """The AM's own exceptions can hold local paths."""
    if "/" not in text:
        return text
    for folder in (sys.prefix, sys.base_prefix, str(Path.cwd())):
        if " " in folder:
            text = text.replace(folder, "/folder")
    return _FOLDERS.sub("", text)
