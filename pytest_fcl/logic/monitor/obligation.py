"""What is still owed, as plain data."""

from msgspec import Struct


class Obligation(Struct, frozen=True, kw_only=True):
    constraint: str
    component: str | int | None
    """The id of the component that owes it."""
    needed: str
    """The part of the formula that has to hold."""
    since: int
    """The step in which it arose."""
    times: int | None
    """In how many more steps it has to hold. None if that is not a number known now."""
    deadline: int | None
    """The last step that counts. None if only the end of the run limits it."""
    steps_left: int | None
    """How many of the coming steps can still help."""
    last_chance: bool
    """No step is to spare: it is lost unless the very next one helps."""
