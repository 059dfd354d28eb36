"""The seeds that the spec and the command line give each initial state."""

import pytest

from pytest_fcl import limits
from pytest_fcl.errors import FclError, did_you_mean
from pytest_fcl.plugin.usage import whole_number
from pytest_fcl.spec.model import InitialState
from pytest_fcl.verifier.plan import Plan


def plan_states(config: pytest.Config, states: tuple[InitialState, ...]) -> list[Plan]:
    option = config.option
    first = None if option.fcl_seed is None else _seed("--fcl-seed", option.fcl_seed)
    runs = None
    if option.fcl_runs is not None:
        runs = whole_number("--fcl-runs", option.fcl_runs, 1, limits.STATE_RUNS)
    only = _cases("--fcl-case", option.fcl_case or [], states)
    extra = _cases("--fcl-extra-case", option.fcl_extra_case or [], states)
    plans = []
    for state in states:
        start = state.seed if first is None else first
        sample = range(0) if only else range(start, start + (runs or state.runs or 1))
        picked = {seed for slug, seed in only | extra if slug == state.slug and seed not in sample}
        if sample or picked:
            plans.append(Plan(state.name, state.slug, state, sample, tuple(sorted(picked))))
    return plans


def _seed(what: str, text: str) -> int:
    return whole_number(what, text, 0, limits.SEED)


def _cases(flag: str, texts: list[str], states: tuple[InitialState, ...]) -> set[tuple[str, int]]:
    slugs = {state.name: state.slug for state in states} | {one.slug: one.slug for one in states}
    cases = set()
    for text in texts:
        name, colon, seed = text.rpartition(":")
        if not colon:
            example = f"{states[0].slug}:{states[0].seed}"
            raise FclError(f"{flag} takes STATE:SEED, such as {example}, and not `{text}`.")
        if name not in slugs:
            hint = did_you_mean(name, slugs.values())
            raise FclError(f"{flag}: There is no initial state `{name}`.{hint}")
        cases.add((slugs[name], _seed(f"The seed of {flag}", seed)))
    return cases
