"""Our errors, the places in a text that they point to, and their hints at a misspelt name."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_EXCERPT_MARGIN = 80
_MOST_CHOICES = 12


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, or that XML cannot hold."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def nearest(name: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None


def misspelt(name: str, choices: Iterable[str]) -> str | None:
    """The choice that the name is a typo of, if any.

    To look alike is not enough: `min_speed` is no typo of `max_speed`, nor `xor` for `or`.
    """
    words = _words(name)
    if not words:
        return None
    typos, longer = [], []
    for choice in choices:
        theirs = _words(choice)
        word_by_word = len(words) == len(theirs) and all(map(_is_typo, words, theirs))
        if word_by_word or "".join(words) == "".join(theirs):
            typos.append(choice)
        elif words == theirs[: len(words)]:
            longer.append(choice)
    if not typos and len(longer) == 1:  # `threat` for `threat_level`
        return longer[0]
    return nearest(name, typos, cutoff=0)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def _is_typo(typed: str, meant: str) -> bool:
    if typed == meant or meant in (f"{typed}es", f"{typed[:-1]}ies"):
        return True
    shortest = min(len(typed), len(meant))
    if typed.isdigit() or shortest < 2:
        return False
    if sorted(typed) == sorted(meant):
        return sum(a != b for a, b in zip(typed, meant, strict=True)) == 2
    if typed[0] != meant[0]:
        return False
    blocks = difflib.SequenceMatcher(None, typed, meant).get_matching_blocks()
    wrong_letters = max(len(typed), len(meant)) - sum(block.size for block in blocks)
    if shortest < 5:  # another letter makes another word, as with `nor` and `not`
        return wrong_letters == 1 and len(typed) != len(meant)
    allowed = 1 if shortest < 9 else 2
    return wrong_letters <= allowed


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message: the choice that was misspelt, or else the nearest few."""
    known = sorted(set(choices))
    close = misspelt(name, known)
    if close:
        return f" Did you mean `{close}`?"
    if not known:
        return ""
    shown = sorted(difflib.get_close_matches(name, known, n=_MOST_CHOICES, cutoff=0))
    listed = ", ".join(f"`{choice}`" for choice in shown)
    return f" Known: {listed}{', ...' if len(known) > len(shown) else '.'}"


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """The characters of a source from `start` up to `end`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def excerpt(self) -> str:
        """The first line of the span, with carets under it."""
        margin = min(self.column - 1, _EXCERPT_MARGIN)
        before = self.source.text[self.start - margin : self.start]
        rest = self.source.text[self.start : self.start + _EXCERPT_MARGIN].partition("\n")[0]
        before, rest = (printable(part).replace("\t", " ") for part in (before, rest))
        carets = "^" * max(1, min(self.end - self.start, len(rest)))
        return f"  {before}{rest}".rstrip() + f"\n  {' ' * len(before)}{carets}"


@dataclass(frozen=True)
class Reworded(Span):
    """The place of something that was not written as such, and the text that stands for it."""

    wording: str

    @property
    def text(self) -> str:
        return self.wording


@dataclass(frozen=True)
class Mistake:
    span: Span
    message: str

    def __str__(self) -> str:
        place = f"{self.span.source.name}:{self.span.line}:{self.span.column}"
        return printable(f"{place}: {self.message}\n{self.span.excerpt()}")


class FclError(Exception):
    """The base of our errors. Its text is a whole message for the user."""


class SpecError(FclError):
    """Mistakes in a spec, a formula or another text that a user wrote."""

    def __init__(self, *mistakes: Mistake) -> None:
        super().__init__(*mistakes)
        self.mistakes = mistakes

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


class TraceError(FclError):
    """A trace is malformed, or lacks a value that a constraint reads."""

    def __init__(self, message: str, run: int = 0, step: int | None = None) -> None:
        super().__init__(printable(message))
        self.run = run
        """Which run, from 0, in a trace of several."""
        self.step = step
        """Which of the trace's steps, from 0, if the error is about one."""


class WorkerError(FclError):
    """The AM's process was lost, through no fault of the AM."""


class SimulatorError(FclError):
    """A simulator raised, or broke the protocol."""
