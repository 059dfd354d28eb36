"""The read-only objects through which an AM sees the system."""

from itertools import count
from typing import Any, ClassVar, NoReturn, Protocol
from weakref import WeakValueDictionary

_EDITABLE: WeakValueDictionary[int, type["ReadOnly"]] = WeakValueDictionary()
"""The classes of copies, by number. No module holds them, so `pickle` cannot find them by name."""
_NUMBERS = count()


class Witness(Protocol):
    missing: list[str]

    def object_to(self, code: str, detail: str) -> None: ...


class UnknownAttributeError(AttributeError):
    def __init__(self, path: str) -> None:
        super().__init__(f"`{path}` does not exist")
        self.path = path


class ReadOnly:
    """Its attributes are its `__dict__`: a copy, so that no trick changes anything else."""

    _witness: ClassVar[Witness]
    _editable: ClassVar[type["ReadOnly"]]
    _number: ClassVar[int]
    _nested: ClassVar[dict[str, type["Value"]]] = {}

    def __getattr__(self, name: str) -> Any:
        path = f"{type(self).__name__}.{name}"
        if not name.startswith("__"):
            self._witness.missing.append(path)
        raise UnknownAttributeError(path)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        path = f"{type(self).__name__}.{name}"
        self._witness.object_to("read-only", path)
        raise AttributeError(f"`{path}` is read-only")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({values})"

    def __copy__(self) -> Any:
        """A copy is the AM's own, to change as it likes."""
        copy = object.__new__(self._editable)
        show(copy, dict(vars(self)))
        return copy

    def __deepcopy__(self, memo: dict[int, object]) -> Any:
        from copy import deepcopy

        copy = memo[id(self)] = self.__copy__()
        show(copy, {name: deepcopy(value, memo) for name, value in vars(self).items()})
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._number,), vars(self)


class Value(ReadOnly):
    """A nested attribute or an obligation. It never changes, so an AM can keep it and compare."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and vars(self) == vars(other)

    def __hash__(self) -> int:
        # Before Python 3.12, None hashes by its address, which differs between processes.
        return hash(tuple(value for value in vars(self).values() if value is not None))


class Component(ReadOnly):
    """The same object for all of a component's life."""

    __slots__ = ("_id", "_rank")
    _id: str | int
    _rank: int
    """By first appearance. Unlike an address, it is the same in every process."""

    def __hash__(self) -> int:
        return self._rank

    def __lt__(self, other: object) -> bool:
        return self._rank < other._rank if isinstance(other, Component) else NotImplemented

    def __le__(self, other: object) -> bool:
        return self._rank <= other._rank if isinstance(other, Component) else NotImplemented

    def __copy__(self) -> Any:
        copy = super().__copy__()
        identify(copy, self._id, self._rank)
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._number, self._id, self._rank), vars(self)


show = vars(ReadOnly)["__dict__"].__set__
"""Replaces all of a view's attributes at once, past the `__setattr__` that refuses the AM."""


def identify(component: Component, identity: str | int, rank: int) -> None:
    object.__setattr__(component, "_id", identity)
    object.__setattr__(component, "_rank", rank)


def _unpickle(number: int, *identity: Any) -> ReadOnly:
    """A copy, to which `pickle` then gives its attributes."""
    copy = object.__new__(_EDITABLE[number])
    if isinstance(copy, Component):
        identify(copy, *identity)
    return copy


def view_class(name: str, base: type, shape: dict[str, Any], witness: Witness) -> Any:
    """`shape` has the shape of each nested attribute."""
    nested = {key: view_class(f"{name}.{key}", Value, part, witness) for key, part in shape.items()}
    kind: Any = type(name, (base,), {"_witness": witness, "_nested": nested})
    writes = {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
    kind._number = next(_NUMBERS)
    kind._editable = _EDITABLE[kind._number] = type(name, (kind,), writes)
    return kind


def value_of(kind: type[Value], record: dict[str, Any]) -> Value:
    value = object.__new__(kind)
    show(value, wrap_nested(kind, record) if kind._nested else record)
    return value


def wrap_nested(kind: type[ReadOnly], record: dict[str, Any]) -> dict[str, Any]:
    for name, inner in kind._nested.items():
        record[name] = value_of(inner, record[name])
    return record
