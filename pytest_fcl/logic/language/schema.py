"""The names that a formula may use. They come from an architecture, or from a trace."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct, ValidationError, convert

from pytest_fcl.errors import TraceError

Kind = Literal["number", "string", "truth", "vector", "any"]
"""A value of any kind may also be none. A vector is a sequence of numbers."""

Fields = dict[str, Kind]
"""By dotted path: a nested `location` is `location.x` and `location.y`."""


class ComponentSet(Struct, frozen=True, forbid_unknown_fields=True):
    noun: str
    """What one member is called: `Villager`. Empty if unknown."""
    attributes: Fields = {}
    unseen: bool = False
    """The trace that gave the names had no member, so any attribute may exist."""
    values: dict[str, tuple[bool | int | float | str | None, ...]] = {}
    """For some attributes, all that they can take."""
    parameters: tuple[str, ...] = ()
    """The attributes that the AM sets. Each is none while no ensemble of the member has it."""


class EnsembleSchema(Struct, frozen=True, forbid_unknown_fields=True):
    group: str
    """The AM's name for it. An instance's name is this, a space and its component's id."""
    members: tuple[str, ...] = ()
    """The component sets that it can draw from; empty if unknown."""
    indexed: bool = False
    per: str | None = None
    """The component set that has one instance for each member, if known."""
    alternatives: tuple[str, ...] = ()
    """The ensembles that the AM chooses among when it can choose this one; empty if unknown."""

    def group_of(self, instance: object) -> str:
        return f"{self.group} {instance}" if self.indexed else self.group


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    components: dict[str, ComponentSet] = {}
    ensembles: dict[str, EnsembleSchema] = {}
    named: Mapping[str, str] = {}
    """Single components, each with the set that it belongs to."""
    values: Fields = {}
    cut_short: bool = False
    """In a saved trace: the run was stopped, so its open obligations are undecided."""
    metrics: dict[str, float | None] = {}
    """In a saved trace: those of the run."""
    is_table: bool = False
    """The names are a table's columns, and match in any letter case."""


def in_any_case(path: str, known: Iterable[str]) -> str:
    """The known path, or start of one, that differs only in letter case; or else `path` itself."""
    depth = path.count(".") + 1
    starts = {".".join(one.split(".")[:depth]) for one in known}
    matches = [one for one in starts if one.casefold() == path.casefold()]
    return matches[0] if len(matches) == 1 else path


def read_schema_line(line: object) -> Schema | None:
    """The schema in a trace's first line, if that is not a step."""
    if not isinstance(line, dict) or line.keys() != {"schema"}:
        return None
    try:
        schema = convert(line["schema"], Schema)
    except ValidationError as error:
        raise TraceError(f"The schema is malformed: {error}.") from None
    sets = [*schema.named.values()]
    sets += [name for one in schema.ensembles.values() for name in (*one.members, one.per) if name]
    unknown = set(sets) - schema.components.keys()
    if unknown:
        raise TraceError(f"The schema's components lack `{min(unknown)}`.")
    return schema
