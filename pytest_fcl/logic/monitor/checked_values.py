"""The careful way to read and check a value. Compiled code comes here if its quick way fails."""

from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language import arithmetic, values
from pytest_fcl.logic.language.formula import Attribute, Named, Node, OfVectors, Signal
from pytest_fcl.logic.language.values import KINDS, plain
from pytest_fcl.logic.monitor.frame import UNASSIGNED, Frame, Life, UnassignedError
from pytest_fcl.logic.trace.validation import misfits

_ABSENT = object()
_USES: dict[str, tuple[set[type], str]] = {
    "truth": ({bool}, "a truth value"),
    "number": ({int, float}, "a number"),
    "vector": ({tuple}, "a vector"),
}


def field(frame: Frame, node: Signal | Attribute, use: str, owner: Life | None = None) -> Any:
    if owner:
        value = _attribute(frame, node, owner)
    else:
        value = _plain_value(frame, node, frame.values)
    if use == "value":
        return value
    return checked(frame, node, use, value)


def _attribute(frame: Frame, node: Signal | Attribute, owner: Life) -> Any:
    declared = frame.schema.components.get(owner.home)
    if declared and node.path in declared.parameters:
        if frame.ensembles is UNASSIGNED:
            raise UnassignedError
        if dig(owner.record, node.path) is _ABSENT:
            return None
    value = _plain_value(frame, node, owner.record, owner.id)
    if frame.strict:
        alone = {"components": {owner.home: [{"id": owner.id, node.path: value}]}}
        for misfit in misfits(alone, frame.schema):
            raise TraceError(f"Step {frame.now}: {misfit}")
    return value


def _plain_value(frame: Frame, node: Signal | Attribute, record: object, id: object = None) -> Any:
    value = dig(record, node.path)
    if value is _ABSENT:
        raise TraceError(values.missing(node, frame.now, id))
    try:
        return plain(value)
    except (TypeError, ValueError):  # as from a NumPy duration in months
        raise TraceError(values.ill_typed(node, frame.now, value, "a plain value")) from None


def dig(record: object, path: str) -> object:
    """A dotted path may be one key, or lead through nested dicts."""
    while isinstance(record, dict):
        if path in record:
            return record[path]
        head, _, path = path.partition(".")
        if not path:
            break
        record = record.get(head)
    return _ABSENT


def named(frame: Frame, node: Named) -> Life:
    life = find(frame, plain(frame.names.get(node.name, node.name)))
    if life is None:
        raise TraceError(values.missing(node, frame.now))
    return life


def find(frame: Frame, id: object) -> Life | None:
    return frame.living.get(id) if type(id) in (str, int, float) else None


def checked(frame: Frame, node: Node, use: str, value: object) -> object:
    types, wanted = _USES[use]
    if type(value) not in types:
        raise TraceError(values.ill_typed(node, frame.now, value, wanted))
    return value


def of_vectors(frame: Frame, node: OfVectors, *vectors: tuple[float, ...]) -> float:
    lengths = list(map(len, vectors))
    if not node.fits(lengths):
        raise TraceError(values.misshapen(node, frame.now, lengths))
    return arithmetic.of_vectors(node, *vectors)


def plain_vector(value: object) -> tuple[float, ...] | None:
    """None if its entries need converting. NaN does, for it stands for `none`."""
    if type(value) is not tuple and type(value) is not list:
        return None
    for entry in value:
        if (type(entry) is not float or entry != entry) and type(entry) is not int:
            return None
    return tuple(value)


def equal(frame: Frame, node: Node, left: object, right: object) -> bool:
    """None equals only none. Any other two values must be of one kind."""
    if left is None or right is None:
        return left is right
    if KINDS.get(type(left), "left") != KINDS.get(type(right), "right"):
        raise TraceError(values.incomparable(node, frame.now, left, right))
    return left == right
