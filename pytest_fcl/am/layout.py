"""Where the components stand in a simulator's state, and how their attributes nest."""

from dataclasses import dataclass
from typing import TypeAlias

from pytest_fcl.spec.specification import Architecture, Attribute, ComponentType

Shape: TypeAlias = dict[str, "Attribute | Shape"]


@dataclass(frozen=True)
class StateEntry:
    """One key of a state."""

    key: str
    type: ComponentType
    is_list: bool = True
    assigned: bool = False
    beyond_control: bool = False

    @property
    def shown(self) -> bool:
        return self.assigned or self.beyond_control


def entries_of(architecture: Architecture) -> list[StateEntry]:
    assigned = {one.name for assignment in architecture.assignments for one in assignment.types}
    observed = {one.type.name for one in architecture.beyond_control}
    sets = [
        StateEntry(one.set_name, one, assigned=one.name in assigned)
        for one in architecture.components
        if one.name in assigned or one.name not in observed
    ]
    return sets + [
        StateEntry(one.name, one.type, one.is_list, beyond_control=True)
        for one in architecture.beyond_control
    ]


def shape_of(component_type: ComponentType, hidden: bool) -> Shape:
    """The id and the attributes, with the hidden ones if asked."""
    name = component_type.id_attribute
    shape: Shape = {name: Attribute(name, None, None, "any", (), False, component_type.span)}
    for attribute in component_type.attributes:
        if hidden or not attribute.hidden:
            *parents, leaf = attribute.path.split(".")
            level = shape
            for parent in parents:
                inner = level.setdefault(parent, {})
                assert isinstance(inner, dict)
                level = inner
            level[leaf] = attribute
    return shape
