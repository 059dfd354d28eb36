"""A violation as data. Its text is made from it when it is printed."""

from itertools import groupby
from typing import Any

from msgspec import Struct

from pytest_fcl.errors import printable
from pytest_fcl.logic.explain.facts import Fact
from pytest_fcl.logic.explain.wording import Steps, join_words, list_ids, name_steps


class Stay(Struct, frozen=True, kw_only=True):
    """Assignments to one group, by one line, that a failed claim depends on."""

    components: tuple[Any, ...]
    """Their ids. Empty if an ensemble lacked members and nobody could have joined it."""
    ensemble: str | None = None
    group: str | None = None
    is_ambiguous: bool = False
    """The group's name is another ensemble's too."""
    steps: Steps
    times: int = 0
    """How many assignments they are."""
    line: int | None = None
    """The line of the AM that made them, if an AM ran."""
    example: tuple[str, int] | None = None
    """One of them, as `str(id)` and step."""
    parameters: dict[str, str] = {}
    """Those of the example, as FCL writes them."""
    wanted: tuple[str, ...] = ()
    """The ensembles that would have helped instead."""
    wanted_groups: tuple[str, ...] = ()
    is_unwanted: bool = False
    """Any other ensemble would have helped."""

    def describe(self, am_name: str) -> str:
        """`"rest" in steps 3-4 (am.py:20)`."""
        when = f"in {name_steps(self.steps)}"
        if self.times < len(self.components) * (self.steps[1] - self.steps[0] + 1):
            when = f"{self.times:,} times {when}"
        notes = [str(self.ensemble)] if self.is_ambiguous else []
        if self.line:
            notes.append(f"{am_name}:{self.line}")
        text = f'"{self.group}" {when}'
        if notes:
            text += f" ({', '.join(notes)})"
        if self.parameters and self.example:
            text += " with " + ", ".join(f"{name}={one}" for name, one in self.parameters.items())
            if len(self.components) > 1:
                text += f" for {self.example[0]}"
            if self.steps[0] < self.steps[1]:
                text += f" in step {self.example[1]}"
        return text


class Violation(Struct, frozen=True, kw_only=True):
    constraint: str
    key: str = ""
    """Names the claim that failed. With the constraint, it tells whether two failures are alike."""
    component: str | None = None
    """The innermost of the components that the claim was due for."""
    steps: Steps
    premises: tuple[Fact, ...] = ()
    """Those of the facts that only say why the claim was due."""
    misses: tuple[Steps, ...] = ()
    """Those of the steps that fell short; empty if all did, or if that is not known."""
    example: int | None = None
    """The step whose values are quoted last."""
    needed: str
    """The part of the formula that had to hold."""
    facts: tuple[Fact, ...] = ()
    """What happened instead."""
    values: dict[str, str] = {}
    """The terms behind those facts, and their values as FCL writes them."""
    stays: tuple[Stay, ...] = ()
    """The most telling come first."""
    unreadable: bool = False
    """From a monitor: a value that the constraint reads was missing or of the wrong kind."""
    is_titled: bool = False
    """It prints under its constraint's sentence, as one from a monitor of a whole spec does."""

    @property
    def seen(self) -> tuple[str, ...]:
        """The facts, a sentence each."""
        return tuple(map(str, self.facts))

    @property
    def lines(self) -> list[int]:
        """The AM's lines that are to blame."""
        return list(dict.fromkeys(stay.line for stay in self.stays if stay.line))

    def assignments(self, am_name: str = "AM") -> list[str]:
        """The stays as sentences, but for those that would only repeat the facts."""
        told = [one for one in self.stays if one.group and (one.line or not one.is_unwanted)]
        sentences, wanted = [], None
        for (ids, groups), stays in groupby(told, lambda one: (one.components, one.wanted_groups)):
            places = join_words([stay.describe(am_name) for stay in stays])
            verb = "was" if len(ids) == 1 else "were"
            sentence = f"{list_ids(ids)} {verb} assigned to {places}"
            if groups and groups != wanted:
                sentence += ", not to " + " or ".join(f'"{group}"' for group in groups)
            sentences.append(f"{sentence}.")
            wanted = groups
        return sentences

    def describe(self, am_name: str = "AM") -> str:
        return printable("\n".join([*self.seen, *self.assignments(am_name)]))

    def __str__(self) -> str:
        title = f"{printable(self.constraint)}\n" if self.is_titled else ""
        return title + self.describe()
