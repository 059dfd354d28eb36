"""Which runs a verification makes. Every interface reads its options into this one value."""

from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.figures import whole_number


class RunOptions(Struct, frozen=True, kw_only=True):
    runs: int | None = None
    seed: int | None = None
    """These two replace the spec's."""
    cases: tuple[str, ...] = ()
    """Further runs, each as `STATE:CASE`."""
    only: tuple[str, ...] = ()
    """Runs that take the place of the samples, in the same form."""
    search: int = 0
    """The most runs, for each initial state, that are spent looking for violations."""


def read_run_options(
    spelling: str,
    runs: object,
    seed: object,
    search: object = None,
    cases: tuple[str, ...] = (),
    only: tuple[str, ...] = (),
) -> RunOptions:
    """Checks the numbers as a user gave them. `spelling` names one in an error: `--fcl-{}`."""

    def checked(name: str, given: object, least: int, most: int) -> int | None:
        if given is None:
            return None
        return whole_number(spelling.format(name), given, least, most)

    return RunOptions(
        runs=checked("runs", runs, 1, limits.STATE_RUNS),
        seed=checked("seed", seed, 0, limits.SEED),
        search=checked("search", search, 0, limits.STATE_RUNS) or 0,
        cases=cases,
        only=only,
    )
