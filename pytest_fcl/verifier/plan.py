"""Which runs are made, and what is asked of them."""

from dataclasses import dataclass

from pytest_fcl.spec.model import GENERIC_CONSTRAINTS, Constraint, InitialState, Spec, Target


@dataclass(frozen=True)
class Plan:
    """The runs of one initial state, or a recorded trace."""

    name: str
    slug: str
    state: InitialState | None = None
    sample: range = range(0)
    """The seeds that shares, targets and metrics rest on."""
    cases: tuple[int, ...] = ()
    """Seeds that were picked one by one, and so are no sample."""


@dataclass(frozen=True)
class GenericConstraint:
    sentence: str
    slug: str


Requirement = GenericConstraint | Constraint | Target


def requirements(spec: Spec, *, generic: bool) -> list[Requirement]:
    """One for each item of an initial state."""
    generics = [GenericConstraint(text, slug) for slug, text in GENERIC_CONSTRAINTS.items()]
    return [*(generics if generic else ()), *spec.constraints, *spec.targets]
