"""Runs that the loop keeps, and replays before each pass to see that the simulator is the same.

They show a change that no file shows, as in a database or in what a native library reads.
"""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from pytest_fcl.adaptation.case import Case, case_of
from pytest_fcl.adaptation.script import Script
from pytest_fcl.errors import SimulatorError
from pytest_fcl.spec.case_names import read_case_name
from pytest_fcl.spec.specification import Spec
from pytest_fcl.verifier.audit.spoilers import Change, Spoiler, scatter
from pytest_fcl.verifier.records import HALTING, Record
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.workers import Workers

_AT_RANDOM = Spoiler(Change("", scatter, draws=True), "always", "")


def runs_to_keep(records: Iterable[Record], workers: Workers, is_first: bool) -> list[str]:
    """Scripts as JSON: for each initial state and each constraint, one run that broke it.

    The first verification adds any run of each state, and one with random decisions, as these reach
    more of the simulator than a poor AM does.
    """
    usable = [one for one in records if one.length and one.stopped not in HALTING]
    chosen: dict[tuple[str, str], Case] = {}
    for record in usable:
        for slug in sorted(record.failed):
            chosen.setdefault((record.case.state, slug), record.case)
    cases = list({(case.state, case.name): case for case in chosen.values()}.values())
    if is_first:
        for case in {record.case.state: record.case for record in usable}.values():
            cases += [case, replace(case, spoiler=_AT_RANDOM)]
    return list(filter(None, workers.map(_script, cases)))


def changed_case(kept_runs: Iterable[str], spec: Spec, workers: Workers) -> str | None:
    """One for which the simulator now gives another run, as `STATE:CASE`."""
    scripts = [_read(text, spec) for text in kept_runs]
    for script, departs in zip(scripts, workers.map(Sweep.departs, scripts), strict=True):
        if departs:
            return f"{script.state}:{script.case}"
    return None


def _script(sweep: Sweep, case: Case) -> str | None:
    """Without the parameters, which may be secrets, and which the spec gives again."""
    try:
        script = sweep.script(case)
    except SimulatorError:  # It need not bear random decisions.
        return None
    return msgspec.json.encode(msgspec.structs.replace(script, parameters={})).decode()


def _read(text: str, spec: Spec) -> Script:
    script = msgspec.json.decode(text, type=Script)
    state = next(state for state in spec.states if state.slug == script.state)
    case = case_of(state, *read_case_name(script.case))
    return msgspec.structs.replace(script, parameters=case.parameters)
