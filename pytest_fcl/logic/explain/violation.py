"""A violation as data. Its text is made from it at the edge."""

from itertools import groupby

from msgspec import Struct

from pytest_fcl.errors import printable

Steps = tuple[int, int]
"""The first and the last, counted from 1. The final state follows the last step."""


def name_steps(steps: Steps) -> str:
    first, last = steps
    return f"step {first}" if first == last else f"steps {first}-{last}"


def join_words(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


class Stay(Struct, frozen=True):
    """Assignments to one group that led to a violation."""

    who: str
    """The subject of the sentence: `It was`, `d1 and d2 were`."""
    group: str
    steps: Steps
    line: int | None = None
    """The line of the AM that made them, if an AM ran."""
    times: int | None = None
    """How many they were, if they are counted over many components and steps."""
    ensemble: str | None = None
    """Given if the group's name is another ensemble's too."""


class Violation(Struct, frozen=True, kw_only=True):
    constraint: str
    component: str | None = None
    steps: Steps
    needed: str
    """The part of the formula that had to hold."""
    seen: tuple[str, ...]
    """What happened instead, a sentence each."""
    values: dict[str, str] = {}
    """The terms behind those sentences, and their values as FCL writes them."""
    stays: tuple[Stay, ...] = ()
    unreadable: bool = False
    """From a monitor: a value that the constraint reads was missing or of the wrong kind."""

    @property
    def lines(self) -> list[int]:
        """The AM's lines that are to blame."""
        return list(dict.fromkeys(stay.line for stay in self.stays if stay.line))

    def describe(self, am_name: str = "AM") -> str:
        def tell(stay: Stay) -> str:
            notes = [stay.ensemble, stay.line and f"{am_name}:{stay.line}"]
            note = f" ({', '.join(map(str, filter(None, notes)))})" if any(notes) else ""
            often = "once" if stay.times == 1 else f"{stay.times} times"
            when = often if stay.times else f"in {name_steps(stay.steps)}"
            return f'"{stay.group}" {when}{note}'

        assigned = [
            f"{who} assigned to {join_words([tell(stay) for stay in stays])}."
            for who, stays in groupby(self.stays, key=lambda stay: stay.who)
        ]
        return printable("\n".join([*self.seen, *assigned]))

    def __str__(self) -> str:
        return self.describe()
