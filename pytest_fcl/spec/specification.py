"""The specification as one frozen, checked model."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_fcl.errors import Mistake, Span
from pytest_fcl.logic.language.formula import Formula, Node, Scalar
from pytest_fcl.logic.language.schema import Kind, Schema
from pytest_fcl.spec.case_names import CaseName

if TYPE_CHECKING:
    from pytest_fcl.logic.log.declaration import Log

GENERIC_CONSTRAINTS = {
    "loads": "The AM loads, and has the right class and base class.",
    "runs-cleanly": "The AM raises nothing and answers in time.",
    "known-groups": "The AM uses only the groups of each assignment.",
    "assigns-once": "The AM assigns each given component exactly once, and nothing else.",
}
"""By slug. Every spec has them."""

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NOUNS: dict[Kind, str] = {
    "number": "a number",
    "string": "a string",
    "truth": "a bool",
    "vector": "a tuple of numbers",
    "any": "a number, a string or a bool",
}


@dataclass(frozen=True)
class Range:
    """Both ends are included."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low}..{self.high}".replace("inf", "INF")


@dataclass(frozen=True)
class Attribute:
    """An attribute of a component, or a parameter of an ensemble."""

    path: str
    """Dotted if nested: `location.x`."""
    name: str | None
    description: str | None
    kind: Kind
    values: tuple[Scalar, ...]
    """All that it can take, if the architect listed them."""
    hidden: bool
    """Constraints see it, and the AM does not."""
    span: Span
    optional: bool = False
    whole: bool = False
    """Its type is `integer`."""
    ranges: tuple[Range, ...] = ()
    """Of a parameter. A vector has one for all of its entries, or one for each."""
    length: int | None = None
    """Of a vector, if the architect gave it."""

    @property
    def wording(self) -> str:
        """What its values are, for a reader: `a number from 0 to 2.5`."""
        if self.values:
            return f"one of {', '.join(map(repr, self.values))}"
        text = "a whole number" if self.whole else _NOUNS[self.kind]
        if self.length:
            text = f"a tuple of {self.length} number{'s' * (self.length > 1)}"
        ranges = [_limits(one) for one in self.ranges]
        if len(set(ranges)) > 1:
            text += ": " + ", ".join(f"[{index}] {one}" for index, one in enumerate(ranges))
        elif ranges and self.kind == "vector":
            text += f", each {ranges[0]}"
        elif ranges:
            text += f" {ranges[0]}"
        return f"{text}, or None" if self.optional else text


def _limits(limits: Range) -> str:
    if math.isfinite(limits.low) and math.isfinite(limits.high):
        return f"from {limits.low} to {limits.high}"
    if math.isfinite(limits.low):
        return f"from {limits.low} up"
    if math.isfinite(limits.high):
        return f"up to {limits.high}"
    return "of any size"


@dataclass(frozen=True)
class ComponentType:
    name: str
    set_name: str
    id_attribute: str
    """Where the simulator keeps a component's id: `id`, or what `name <attribute>` says."""
    attributes: tuple[Attribute, ...]
    span: Span


@dataclass(frozen=True)
class Ensemble:
    name: str
    group: str
    description: str | None
    per: ComponentType | None
    """One instance for each such component, named `<group> <id>`."""
    span: Span
    parameters: tuple[Attribute, ...] = ()


@dataclass(frozen=True)
class BeyondControl:
    name: str
    type: ComponentType
    is_list: bool
    description: str | None
    span: Span


@dataclass(frozen=True)
class PeriodicAssignment:
    method: str
    types: tuple[ComponentType, ...]
    description: str | None
    condition: Node | None
    """A plain formula whose signals are the component's attributes."""
    ensembles: tuple[Ensemble, ...]
    span: Span


def ensembles_of(
    component: ComponentType, assignments: Iterable[PeriodicAssignment]
) -> list[Ensemble]:
    """The ensembles that a component of this type can be put in."""
    return [one for each in assignments if component in each.types for one in each.ensembles]


@dataclass(frozen=True)
class ProjectModule:
    """A module that the AM may import, as it was when the spec was loaded."""

    name: str
    path: Path
    source: str

    @property
    def package(self) -> str:
        return self.name if self.path.name == "__init__.py" else self.name.rpartition(".")[0]


@dataclass(frozen=True)
class AmInterface:
    class_name: str
    base_name: str
    base_modules: tuple[str, ...]
    """Where the base class can be imported from. The prompt gives the first."""
    sees_obligations: bool
    imports: tuple[str, ...] = ()
    """The names after `may import`."""
    modules: tuple[ProjectModule, ...] = ()
    """The project's own modules that those names stand for."""


@dataclass(frozen=True)
class SimulatorReference:
    """`file.py` or `file.py:function` beside the ADSL, `module:function`, or a hook's name."""

    name: str
    span: Span

    @property
    def parts(self) -> tuple[str, str]:
        """The file or module, which is empty for a hook's name, and the name in it."""
        if self.name.endswith(".py"):
            return self.name, "simulate"
        home, _, function = self.name.rpartition(":")
        return home, function


@dataclass(frozen=True)
class Architecture:
    path: Path
    description: str
    """The text of the domain description."""
    description_path: Path | None
    simulator: SimulatorReference | None
    components: tuple[ComponentType, ...]
    ensembles: tuple[Ensemble, ...]
    beyond_control: tuple[BeyondControl, ...]
    assignments: tuple[PeriodicAssignment, ...]
    metrics: dict[str, str | None]
    """The declared metrics, with their descriptions."""
    strategy: str | None
    interface: AmInterface
    schema: Schema

    @property
    def hidden(self) -> set[str]:
        """The paths of the attributes that the AM does not see."""
        return {each.path for one in self.components for each in one.attributes if each.hidden}


@dataclass(frozen=True)
class Parameter:
    name: str
    value: Scalar | Range | tuple[Scalar, ...]
    span: Span


@dataclass(frozen=True)
class InitialState:
    name: str
    slug: str
    seed: int
    runs: int | None
    """The least sample, if the spec gives one."""
    parameters: tuple[Parameter, ...]
    span: Span
    cases: tuple[CaseName, ...] = ()
    """Single runs that every verification makes too."""

    @property
    def swept(self) -> list[str]:
        """The names of the parameters that differ between the runs."""
        return [one.name for one in self.parameters if isinstance(one.value, Range | tuple)]


@dataclass(frozen=True)
class Constraint:
    sentence: str
    slug: str
    formula: Formula
    share: float | None
    """The part of the runs, up to 1, in which it must hold; None for all of them."""
    span: Span
    is_advice: bool = False
    """It is checked and reported, but never decides validity."""

    @property
    def binds_every_run(self) -> bool:
        """Whether one violation makes the AM not valid."""
        return self.share is None and not self.is_advice


@dataclass(frozen=True)
class Target:
    """A bound on a metric over the runs of an initial state: `mean steps_to_win <= 15`."""

    sentence: str
    slug: str
    statistic: str
    """`mean`, `min` or `max`."""
    metric: str
    operator: str
    bound: float
    span: Span

    @property
    def wants_above(self) -> bool:
        return self.operator.startswith(">")

    @property
    def condition(self) -> str:
        """`<= 15`"""
        return f"{self.operator} {self.bound:.12g}"

    def is_met_by(self, value: float) -> bool:
        return bool(_COMPARISONS[self.operator](value, self.bound))


@dataclass(frozen=True)
class Goal:
    """Which way a metric is better. It never decides validity."""

    metric: str
    maximize: bool


class LikelyMistake(Mistake):
    """A warning: the text is allowed, but is probably not what its author meant."""

    def __str__(self) -> str:
        return str(Mistake(self.span, f"warning: {self.message}"))


@dataclass(frozen=True)
class Spec:
    path: Path
    architecture: Architecture | None
    """None only when a recorded trace gave the names."""
    schema: Schema
    states: tuple[InitialState, ...]
    constraints: tuple[Constraint, ...]
    targets: tuple[Target, ...]
    warnings: tuple[LikelyMistake, ...]
    """To be shown whenever the spec is used."""
    unused_definitions: tuple[Span, ...]
    goals: tuple[Goal, ...] = ()
    """The first is the goal. The others are only reported."""
    log: "Log | None" = None

    @property
    def advice_slugs(self) -> frozenset[str]:
        return frozenset(one.slug for one in self.constraints if one.is_advice)

    @property
    def binding_constraints(self) -> tuple[Constraint, ...]:
        """Those that every run must meet."""
        return tuple(one for one in self.constraints if one.binds_every_run)

    @property
    def lenient_slugs(self) -> frozenset[str]:
        """The slugs of the constraints that a run may break: advice, and shares of runs."""
        return frozenset(one.slug for one in self.constraints if not one.binds_every_run)
