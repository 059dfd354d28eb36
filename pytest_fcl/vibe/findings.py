"""The broken requirements as the terminal tells them, cut down to the room that feedback has."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pytest_fcl.errors import printable
from pytest_fcl.report.messages import name_run, tell_definitions, tell_quotes, tell_table
from pytest_fcl.report.model import Counterexample, Item
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.verdict import Requirement

_MOST_NAMED = 60
_EXAMPLES = 3
_MOST_CODE_LINES = 12
_TABLE_TURN = 4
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
        if part.rank > _Rank.SEEN and named != code_lines and len(named) > _MOST_CODE_LINES:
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
    """`told` has the number of the finding that first had each story, quoted line and table."""
    yield _Part(_Rank.SENTENCE, f"{number}. {clip(requirement.sentence, 400)}{requirement.rate}")
    (item, first), *others = requirement.violations[:_EXAMPLES]
    if item.formula:
        lines = [f"Checked as: {item.formula}", *tell_definitions(item)]
        yield _Part(_Rank.FORMULA, _block(lines, 500))
    if item.state:
        yield _Part(_Rank.SETTING, _setting(item, first))
    if told.setdefault(first.story, number) != number:
        yield _Part(_Rank.SEEN, f"The example of {told[first.story]}. shows this too.")
        return
    for part in _story(first, width):
        is_repeated = part.heading and told.setdefault(part.text, number) != number
        yield part._replace(rank=_Rank.SPARE) if is_repeated and part.turn > 1 else part
    table = _block([f"  {line}" for line in tell_table(first)], 200)
    if table and told.setdefault(table, number) == number:
        # Where no line is to blame, the table is all that can show the cause.
        yield _Part(_Rank.TABLE if first.quotes else _Rank.DECISION, table, _TABLE_TURN)
    elif table:
        yield _Part(_Rank.TABLE, f"The table of {told[table]}. is of this run too.")
    for turn, (item, other) in enumerate(others):
        seen = [part.text for part in _story(other, width) if not part.heading]
        lines = [f"Also: {_setting(item, other)}", *seen[:6]]
        # Another generic fault has another cause, which the model must know of.
        rank = _Rank.DECISION if item.kind == "generic" else _Rank.SPARE
        yield _Part(rank, _INDENT.join(lines), turn)


def _story(violation: Counterexample, width: int) -> Iterator[_Part]:
    quoted = {line.strip() for line in tell_quotes(violation, defaults.OUT)}
    lines = [line for line in violation.story.split("\n") if line.strip() not in quoted]
    for turn, line in enumerate(lines[:12]):
        if line.strip() in violation.assignments:
            turn = violation.assignments.index(line.strip())
            yield _Part(_Rank.DECISION, clip(line, width), turn)
        else:
            yield _Part(_Rank.SEEN, clip(line, width), turn)
    for turn, quote in sorted(enumerate(violation.quotes), key=lambda entry: entry[1].line):
        heading, line = tell_quotes(violation, defaults.OUT, [quote.line])
        yield _Part(_Rank.DECISION, clip(line, 240), turn, clip(heading, 120))


def _setting(item: Item, violation: Counterexample) -> str:
    state = f'From the initial state "{clip(item.state, 80)}"'
    if violation.code in ("share", "target"):  # the story names the run
        return f"{state}:"
    return clip(f"{state}. {name_run(violation, violation.parameters)}:", 300)


def _block(lines: list[str], width: int) -> str:
    return _INDENT.join(clip(line, width) for line in lines)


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
