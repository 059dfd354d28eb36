"""The generic constraints, and the check of the assignments that one call made."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_fcl.adaptation.calls import Call
from pytest_fcl.adaptation.observer import Observation
from pytest_fcl.adaptation.parameters import ParameterError, read_parameters
from pytest_fcl.adaptation.run import Fault
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.messages import Id, Made, Stranger
from pytest_fcl.errors import misspelt, printable
from pytest_fcl.logic.language.values import spell
from pytest_fcl.spec.specification import Architecture

_LISTED_GROUPS = 12


class Breach(NamedTuple):
    """A fault before it is worded. Most are repeats, which are only counted."""

    code: str
    call: Call
    made: Made
    first: Made | None = None
    problem: str = ""
    """What is wrong with a parameter."""


def check_call(
    call: Call, made: list[Made], lengths: dict[str, int]
) -> tuple[list[Made], list[Breach]]:
    """The assignments that stand, and what is wrong with the rest.

    `lengths` keeps, for a run, the lengths of the vector parameters whose ADSL gives none.
    """
    given, groups = set(call.ids), call.groups
    standing: dict[Id, Made] = {}
    misfits: list[Breach] = []
    for one in made:
        component, group, line, parameters = one
        if component not in given or group not in groups:
            continue
        if parameters or call.parameters:
            declared = call.parameters.get(groups[group][0], {})
            try:
                one = component, group, line, read_parameters(declared, parameters or {}, lengths)
            except ParameterError as error:
                misfits.append(Breach(error.code, call, one, problem=str(error)))
                continue
        standing.setdefault(component, one)
    if len(standing) == len(made) == len(given):
        return list(standing.values()), []
    return list(standing.values()), [*misfits, *_breaches(call, made)]


def _breaches(call: Call, made: list[Made]) -> Iterator[Breach]:
    given = set(call.ids)
    firsts: dict[Id | Stranger, Made] = {}
    for one in made:
        component, group, *_ = one
        if isinstance(component, Stranger):
            is_stale = component.stale_id is not None
            yield Breach("stale-component" if is_stale else "not-a-component", call, one)
        elif component not in given:
            yield Breach("not-given", call, one)
        elif component in firsts:
            yield Breach("assigned-twice", call, one, firsts[component])
        firsts.setdefault(component, one)
        if group not in call.groups:
            yield Breach("unknown-group", call, one)
    for component in call.ids:
        if component not in firsts:
            yield Breach("unassigned", call, (component, "", 0, None))


class Accuser(NamedTuple):
    """Words the breaches of one step."""

    architecture: Architecture
    am: AmFile
    observation: Observation
    calls: list[Call]
    step: int

    def fault(self, breach: Breach) -> Fault:
        component, group, line, _ = breach.made
        method = breach.call.assignment.method
        line = line or self.am.line_of(f"def {method}") or 0
        message = f"In step {self.step}, `{method}` {self._what(breach)}{self.am.quote(line)}"
        is_of_the_group = breach.code == "unknown-group" or breach.problem
        return Fault(
            constraint="known-groups" if is_of_the_group else "assigns-once",
            code=breach.code,
            subject=printable(group[:100]) if is_of_the_group and isinstance(group, str) else "",
            message=printable(message),
            component=component.stale_id if isinstance(component, Stranger) else str(component),
            steps=(self.step, self.step),
            line=line or None,
        )

    def _what(self, breach: Breach) -> str:
        component, group, *_ = breach.made
        who = self._who(component)
        only = "Assign only the members of this call's `components`."
        if breach.problem:
            return f"assigned {who} to {_spell(group)} {breach.problem}"
        match breach.code:
            case "unknown-group":
                return f"assigned {who} to {_spell(group)}, {self._no_group(group, breach.call)}"
            case "assigned-twice" if breach.first:
                _, earlier, line, _ = breach.first
                place = f" ({self.am.name}:{line})" if line else ""
                return (
                    f"assigned {who} twice: to {_spell(earlier)}{place}, and then to "
                    f"{_spell(group)}. Choose its group first, and call `assign_group` once."
                )
            case "unassigned":
                return (
                    f"did not assign {who}. Call `environment.assign_group` for every member of "
                    "`components` in every step, also for one that stays in its group."
                )
            case "stale-component":
                return f"assigned {who}, which was kept from an earlier step and is gone. {only}"
            case "not-a-component":
                return f"gave `assign_group` {who} in place of a component. {only}"
        return f"assigned {who}, {self._not_given(component)}. {only}"

    def _who(self, component: Id | Stranger) -> str:
        if isinstance(component, Stranger):
            return component.text
        for one in self.architecture.components:
            for record in self.observation.step["components"].get(one.set_name, ()):
                if record["id"] == component:
                    shown = [
                        f"{attribute.path} {spell(record[attribute.path])}"
                        for attribute in one.attributes
                        if not attribute.hidden and attribute.path in record.keys() - {"id"}
                    ]
                    details = f" ({', '.join(shown[:4])})" if shown else ""
                    return f"{one.name} {component}{details}"
        return spell(component)

    def _no_group(self, group: str | Stranger, call: Call) -> str:
        owners = [other.assignment.method for other in self.calls if group in other.groups]
        text = f"a group of `{owners[0]}`." if owners else "which is not one of its groups."
        if not owners and isinstance(group, str):
            text += _suggest_group(group, call)
        names = ", ".join(map(spell, list(call.groups)[:_LISTED_GROUPS]))
        more = ", ..." if len(call.groups) > _LISTED_GROUPS else "."
        return f"{text} Use a string from `group_ids`: {names}{more}"

    def _not_given(self, component: Id | Stranger) -> str:
        for call in self.calls:
            if component in call.ids:
                return f"which was given to `{call.assignment.method}` in this step"
        for one in self.architecture.beyond_control:
            if any(record["id"] == component for record in self.observation.listed[one.name]):
                return "which is beyond the AM's control"
        return "which it was not given in this step"


def _suggest_group(typed: str, call: Call) -> str:
    """Never the group of another component, however alike the two ids are."""
    candidates = [
        name
        for name, (_, instance) in call.groups.items()
        if instance is None or _spaced(str(instance)) in _spaced(typed)
    ]
    close = misspelt(typed, candidates)
    return f" Did you mean {spell(close)}?" if close else ""


def _spaced(text: str) -> str:
    """Its words and numbers, each between spaces."""
    words = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return f" {' '.join(words)} "


def _spell(group: str | Stranger) -> str:
    return group.text if isinstance(group, Stranger) else spell(group)
