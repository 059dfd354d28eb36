"""The sentences of an explanation, made from plain data. Both evaluators use them."""

import math
import re
from collections.abc import Mapping, Sequence

from pytest_fcl.logic.explain.violation import Steps, join_words, name_steps

_MOST_LISTED = 6


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def label(id: object) -> str:
    """A bare number would read as a count."""
    return f"#{id}" if isinstance(id, int) else str(id)


def some_of(items: Sequence[object], total: int | None = None) -> str:
    """The first few, and how many are left out."""
    shown = [str(item) for item in items[:_MOST_LISTED]]
    left_out = (total or len(items)) - len(shown)
    return join_words([*shown, f"{left_out} more"] if left_out else shown)


def list_steps(stretches: Sequence[Steps]) -> str:
    if len(stretches) == 1:
        return name_steps(stretches[0])
    left_out = sum(last - first + 1 for first, last in stretches[_MOST_LISTED:])
    shown = [f"{a}" if a == b else f"{a}-{b}" for a, b in stretches[:_MOST_LISTED]]
    return "steps " + some_of(shown, len(shown) + left_out)


def moment(steps: Steps, final: bool = False) -> str:
    """`final` says that the last of the steps is the final state."""
    first, last = steps
    if not final:
        return name_steps(steps)
    ending = f"the final state (after step {last - 1})"
    return ending if first == last else f"{name_steps((first, last - 1))} and the final state"


def component(noun: str, id: object, traits: Mapping[str, object], birth: int) -> str:
    """`Villager v5 (role Warrior, from step 6)`."""
    notes = [f"{path} {value}" for path, value in traits.items()]
    notes += [f"from step {birth}"] * (birth > 1)
    name = label(id) if str(id).casefold().startswith(noun.casefold()) else f"{noun} {id}"
    return name + (f" ({', '.join(notes)})" if notes else "")


def cast(components: Mapping[str, str]) -> str:
    """The components that some variables stand for: `v5`, or `a = v5 and b = v7`."""
    named = [f"{variable.partition('#')[0]} = {who}" for variable, who in components.items()]
    return join_words(named if len(named) > 1 else [*components.values()])


def held(text: str, holds: bool, who: str = "") -> str:
    return f"`{text}` {'held' if holds else 'did not hold'}{f' for {who}' if who else ''}"


def was_in(who: str, group: str, inside: bool = True) -> str:
    return f'{who} was {"in" if inside else "not in"} "{group}"'


def quotation(lead: str, values: Mapping[str, str]) -> list[str]:
    """A sentence with the values of some terms, and another if one of them is NaN."""
    seen = join_words([f"`{term}` was {value}" for term, value in values.items()])
    sentences = [f"{lead} {seen}."] if values else []
    if any(value.startswith("NaN") for value in values.values()):
        sentences.append("NaN, as from 0 / 0 or a mean over nothing, satisfies no ordering.")
    return sentences


def tally(clause: str, count: int, window: str, needed: float, wanted: bool) -> str:
    """How often a window's body held, against how often it had to, or was allowed to."""
    if math.isnan(needed):
        demand = "a bound of the window is not a number, as after 0 / 0"
    elif wanted:
        demand = f"{needed:.0f} {'is' if needed == 1 else 'are'} needed"
    else:
        demand = f"at most {needed - 1:.0f} {'is' if needed == 2 else 'are'} allowed"
    if re.fullmatch(r"step \d+", window):
        window = f"1 step ({window})"
    return f"{clause} in {count} of {window}; {demand}."


def empty_window(when: str, past: bool) -> str:
    return f"0 steps, as its window {'before' if past else 'after'} {when} is empty"


def no_goal(clause: str, window: str) -> str:
    return f"{clause} in none of {window}; once is needed."


def because_of(ids: Sequence[object], domain: str) -> str:
    return f"That is because of {some_of([*map(label, ids)])}, in `{domain}`."


def too_few_left(deadline: int) -> str:
    return f"Too few steps are left: the window ends with step {deadline}."


def cut_short(who: str | None, step: int) -> str:
    return f"{f'{who} was removed' if who else 'The run ended'} after step {step}."
