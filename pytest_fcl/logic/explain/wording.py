"""Lists of words, of components and of steps, as sentences have them."""

from collections.abc import Sequence

Steps = tuple[int, int]
"""The first and the last, counted from 1. The final state follows the last step."""

MOST_LISTED = 6


def join_words(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def some_of(items: Sequence[str], total: int | None = None) -> str:
    """The first few, and how many are left out."""
    shown = list(items[:MOST_LISTED])
    left_out = (total or len(items)) - len(shown)
    if left_out:
        shown.append(f"{left_out:,} more")
    return join_words(shown)


def label(id: object) -> str:
    """A bare number would read as a count."""
    return f"#{id}" if isinstance(id, int) else str(id)


def list_ids(ids: Sequence[object], total: int | None = None) -> str:
    return some_of([label(id) for id in ids[:MOST_LISTED]], total or len(ids))


def name_steps(steps: Steps) -> str:
    first, last = steps
    return f"step {first}" if first == last else f"steps {first}-{last}"


def list_steps(stretches: Sequence[Steps]) -> str:
    if len(stretches) == 1:
        return name_steps(stretches[0])
    left_out = sum(last - first + 1 for first, last in stretches[MOST_LISTED:])
    shown = [f"{a}" if a == b else f"{a}-{b}" for a, b in stretches[:MOST_LISTED]]
    return "steps " + some_of(shown, len(shown) + left_out)
