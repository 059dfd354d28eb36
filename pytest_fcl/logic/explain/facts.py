"""What was seen in a run, as data. Each fact prints as one sentence."""

import math
from typing import Literal

from msgspec import Struct

from pytest_fcl.figures import count, percent
from pytest_fcl.logic.explain.wording import (
    Steps,
    join_words,
    label,
    list_ids,
    list_steps,
    name_steps,
)

_LONGEST_TEXT = 120


class Moment(Struct, frozen=True):
    """One step, or several in a row."""

    first: int
    last: int
    is_final: bool = False
    """The last of them is the final state."""
    times: tuple[str, str] | None = None

    def __str__(self) -> str:
        first, last = self.first, self.last
        notes = [_from_to(*self.times)] if self.times else []
        if not self.is_final:
            words = name_steps((first, last))
        elif first == last:
            words, notes = "the final state", [f"after step {last - 1}", *notes]
        else:
            words = f"{name_steps((first, last - 1))} and the final state"
        return f"{words} ({', '.join(notes)})" if notes else words


class Component(Struct, frozen=True):
    """With only its id, it prints as that. In full: `Villager v5 (role Warrior, from step 6)`."""

    id: object
    noun: str = ""
    traits: dict[str, str] = {}
    """The attributes that put it into the set."""
    birth: int = 1

    def __str__(self) -> str:
        name = f"{self.noun} {self.id}"
        if str(self.id).casefold().startswith(self.noun.casefold()):
            name = label(self.id)
        notes = [f"{path} {value}" for path, value in self.traits.items()]
        if self.birth > 1:
            notes.append(f"from step {self.birth}")
        return f"{name} ({', '.join(notes)})" if notes else name


class Clause(Struct, frozen=True):
    """A part of a formula was true, or false, for some components."""

    text: str
    holds: bool
    components: tuple[tuple[str, Component], ...] = ()
    """Each with its variable."""
    group: str | None = None
    """Given if the text only says that its one component is in this group."""

    def __str__(self) -> str:
        names = [str(one) for _, one in self.components]
        if self.group:
            was = "was" if self.holds else "was not"
            return f'{names[0]} {was} in "{self.group}"'
        if len(names) > 1:
            names = [f"{name} = {one}" for name, one in self.components]
        verb = "held" if self.holds else "did not hold"
        words = f"`{_shortened(self.text)}` {verb}"
        return f"{words} for {join_words(names)}" if names else words


class Fact(Struct, frozen=True, tag=True):
    """The base of all that a violation lists."""


class Truth(Fact, frozen=True):
    clause: Clause
    when: Moment
    values: dict[str, str] = {}
    """Of its terms, in the first of those steps."""

    def __str__(self) -> str:
        sentence = f"In {self.when}, {self.clause}"
        if not self.values:
            return f"{sentence}."
        first = f" in step {self.when.first}," if self.when.last > self.when.first else ""
        return f"{sentence}:{first} {_quote(self.values)}"


class Example(Fact, frozen=True):
    """One of the steps of a window that went wrong."""

    when: Moment
    values: dict[str, str]
    choice: Literal["only", "any", "closest"] = "only"

    def __str__(self) -> str:
        leads = {"only": "In", "any": "For example, in", "closest": "At the closest miss, in"}
        return f"{leads[self.choice]} {self.when}, {_quote(self.values)}"


class Tally(Fact, frozen=True):
    """How often a window's body held, against how often it had to, or was allowed to."""

    clause: Clause
    hits: int
    window: Moment | str
    """An empty one is described."""
    needed: float
    wanted: bool

    def __str__(self) -> str:
        if math.isnan(self.needed):
            limit = "a bound of the window is not a number, as after 0 / 0"
        elif self.wanted:
            limit = f"{_so_many_are(self.needed)} needed"
        elif self.needed <= 1:
            limit = "none is allowed"
        else:
            limit = f"at most {_so_many_are(self.needed - 1)} allowed"
        window = self.window
        if isinstance(window, Moment) and window.first == window.last:
            has_notes = window.times or window.is_final
            window = f"1 step, {window}" if has_notes else f"1 step ({window})"
        return f"{self.clause} in {self.hits} of {window}; {limit}."


class Misses(Fact, frozen=True):
    stretches: tuple[Steps, ...]
    wanted: bool
    is_final: bool = False
    """The last of them is the final state."""

    def __str__(self) -> str:
        *stretches, (first, last) = self.stretches
        if first <= last - self.is_final:
            stretches.append((first, last - self.is_final))
        places = [list_steps(stretches)] if stretches else []
        if self.is_final:
            places.append("the final state")
        verb = "fell short" if self.wanted else "did so"
        return f"It {verb} in {', and in '.join(places)}."


class Way(Fact, frozen=True):
    """Of the left side of `until` or `since`, on the way to the step that was just told."""

    text: str
    past: bool
    holds: bool

    def __str__(self) -> str:
        verb = "held" if self.holds else "had to hold"
        side = "after" if self.past else "before"
        return f"`{self.text}` {verb} in each step {side} that."


class Ending(Fact, frozen=True):
    """Why a window ended early, or that what it waited for came after it."""

    cause: Literal["removal", "run", "deadline", "late"]
    when: Moment
    id: object = None

    def __str__(self) -> str:
        if self.cause == "deadline":
            return f"Too few steps are left: the window ends with {self.when}."
        if self.cause == "removal":
            return f"{label(self.id)} was removed after {self.when}."
        if self.cause == "late":
            return f"That came too late, in {self.when}."
        return f"The run ended after {self.when}."


class Members(Fact, frozen=True):
    """A quantifier's body had the same value for all of them, or there were none."""

    domain: str
    when: Moment
    body: str | None = None
    holds: bool = False

    def __str__(self) -> str:
        if self.body is None:
            return f"In {self.when}, `{self.domain}` was empty."
        which = "every" if self.holds else "no"
        members = f"{which} member of `{self.domain}`"
        return f"In {self.when}, `{_shortened(self.body)}` held for {members}. Take the first:"


class Strays(Fact, frozen=True):
    """The members of a set that the other side of `subset` lacks."""

    domain: str
    ids: tuple[object, ...]

    def __str__(self) -> str:
        return f"That is because of {list_ids(self.ids)}, in `{self.domain}`."


class Repeats(Fact, frozen=True):
    when: Moment

    def __str__(self) -> str:
        return f"It failed for {self.when} too."


class Share(Fact, frozen=True):
    held: int
    cases: int
    needed: float

    def __str__(self) -> str:
        held = f"{self.held:,} of {count(self.cases, 'case')} ({percent(self.held / self.cases)})"
        return f"It held in {held}; {self.needed * 100:.10g}% is needed."


class Unreadable(Fact, frozen=True):
    error: str

    def __str__(self) -> str:
        return f"The constraint could not be read, so it does not hold. {self.error}"


def _so_many_are(number: float) -> str:
    return "1 is" if number == 1 else f"{number:.0f} are"


def _from_to(start: str, end: str) -> str:
    """A date is given once."""
    if start == end:
        return start
    if ":" in start:
        day, _, _ = start.partition(" ")
        end = end.removeprefix(f"{day} ")
    return f"{start} to {end}"


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    whole_words, _, _ = text[:_LONGEST_TEXT].rpartition(" ")
    return f"{whole_words} ..."


def _quote(values: dict[str, str]) -> str:
    sentence = join_words([f"`{term}` was {value}" for term, value in values.items()]) + "."
    if any(value.startswith("NaN") for value in values.values()):
        sentence += " NaN, as from 0 / 0 or a mean over nothing, satisfies no ordering."
    return sentence
