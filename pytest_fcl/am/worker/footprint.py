"""Shows that runs of some code can share a process, each going as it would in a fresh one.

Two things together show it. A walk from the code finds all that it can reach and that outlives a
run, and gives up at whatever it cannot look into, such as a file, the clock or a cache. What the
walk found is then compared with a copy, each time before another run gets its turn.
"""

import dis
import random
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from typing import Any, get_args

_CHANCE_MODULES = ("random", "_random", "numpy.random", "pytest_fcl.am.worker.shared_random")
_STATELESS_LIBRARIES = """
    __future__ _abc _bisect _collections _functools _heapq _operator _statistics _typing abc bisect
    builtins cmath collections copy dataclasses enum fractions functools heapq itertools math
    msgspec numbers numpy operator reprlib statistics string types typing
    pytest_fcl.am.worker.views pytest_fcl.yaml_file
"""
_TRUSTED = tuple(f"{name}." for name in (*_STATELESS_LIBRARIES.split(), *_CHANCE_MODULES))
_STATEFUL_NAMES = """
    __import__ breakpoint compile dir eval exec globals id input locals open vars
    DataSource NormalDist empty empty_like errstate fromfile genfromtxt get_type_hints load loadtxt
    memmap printoptions save savetxt savez savez_compressed set_bit_generator set_printoptions
    setbufsize seterr seterrcall
"""
"""What those libraries offer that does depend on the process, or changes it."""
_BACK_DOORS = """
    _witness ag_frame cr_frame ctypes dump gi_frame register tb_frame tofile
"""
"""Attributes that lead to what the walk does not see. So does any `__name__` not listed below."""
_HARMLESS_SPECIAL_NAMES = """
    abs add annotations bool call class classcell contains doc enter eq exit firstlineno float ge
    getitem gt hash init int iter le len lt main module mul name ne neg next orig_bases post_init
    qualname radd repr rmul setitem slots static_attributes str sub truediv future
"""
_CONSTANTS = (int, float, complex, str, bytes, bool, range, slice, object, type(None), type(...))
_DESCRIPTORS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_IMMUTABLE_TYPE = 1 << 8
_MOST_ITEMS = 5_000
"""To compare more after each step would cost more than sharing saves."""


class _OpaqueError(Exception):
    """The walk met something whose state it cannot see."""


class Footprint:
    """What outlives a run of some code."""

    def __init__(self, roots: Iterable[object]) -> None:
        """`roots` are functions, classes, modules, or the code of a module."""
        walk = _Walk()
        try:
            walk.start(roots)
            self.is_known = True
        except (_OpaqueError, RecursionError):
            self.is_known = False
            walk = _Walk()  # What it found before it gave up is of no use.
        self.draws = walk.draws or not self.is_known
        """Whether it may use the random generators that the whole process shares."""
        self.prints = walk.prints or not self.is_known
        self.files = walk.files
        """Where its code is, apart from the libraries'."""
        self._watched = walk.watched
        self._copies = [container.copy() for container in self._watched]
        self._cells = walk.cells
        self._contents = [cell.cell_contents for cell in self._cells]

    def is_untouched(self) -> bool:
        try:
            if self._cells and [cell.cell_contents for cell in self._cells] != self._contents:
                return False
            return self.is_known and self._watched == self._copies
        except Exception:  # What was put there cannot even be compared, as an array cannot.
            return False


class _Walk:
    def __init__(self) -> None:
        self.draws = False
        self.prints = False
        self.files: set[str] = set()
        self.watched: list[Any] = []
        self.cells: list[types.CellType] = []
        self._items = 0
        self._seen: dict[int, object] = {}
        self._names: set[str] = set()
        """The attribute names that occur anywhere in the code."""
        self._namespaces: list[tuple[Mapping[str, Any], bool]] = []
        """Modules and classes, each with whether it is a library's. Only `_names` are followed."""

    def start(self, roots: Iterable[object]) -> None:
        for root in roots:
            self._visit(root)
        # Each function that is reached brings more names, and those may reach more functions.
        size = 0
        while size < len(self._seen):
            size = len(self._seen)
            for namespace, is_trusted in list(self._namespaces):
                for name in sorted(self._names & namespace.keys()):
                    self._visit(namespace[name], is_trusted)

    def _visit(self, value: Any, in_library: bool = False) -> None:
        if type(value) in _CONSTANTS or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, types.ModuleType):
            self._visit_module(value)
        elif isinstance(value, types.CodeType):
            self._visit_code(value, {})
        elif isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif _is_shared_draw(value):
            self._refuse_stateful(value)
            self.draws = True
        elif (in_library and type(value) not in (dict, list, set)) or _is_library_export(value):
            self._refuse_stateful(value)
            self._watch_attributes(value)
        elif not isinstance(value, _DESCRIPTORS):
            for part in self._parts(value):
                self._visit(part, in_library)

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind is dict:
            self._watch(value)
            return [*value, *value.values()]
        if kind in (list, set):
            self._watch(value)
            return list(value)
        if isinstance(value, tuple | frozenset):
            self._watch_attributes(value)
            return [kind, *value]
        if kind is property:
            return [value.fget, value.fset, value.fdel]
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is partial:
            return [value.func, value.args, value.keywords]
        if kind is types.MethodType:
            return [value.__func__, value.__self__]
        if isinstance(value, Enum):
            self._watch(vars(value))
            return [kind, value.value]
        if kind.__name__ == "_tuplegetter" or value is tuple.__new__:  # parts of a named tuple
            return []
        if _is_plain_instance(value):
            return [kind, vars(value)]
        raise _OpaqueError

    def _visit_module(self, module: types.ModuleType) -> None:
        is_trusted = _is_trusted(module.__name__)
        self.draws |= module.__name__ in _CHANCE_MODULES
        self._watch(vars(module))
        self._namespaces.append((vars(module), is_trusted))
        if not is_trusted:
            self.files.add(vars(module).get("__file__") or "")
            self._visit(vars(module).get("__getattr__"))

    def _visit_class(self, kind: type) -> None:
        is_trusted = _is_trusted(kind.__module__)
        if is_trusted:
            self._refuse_stateful(kind)
        if kind.__flags__ & _IMMUTABLE_TYPE:
            if not is_trusted:
                raise _OpaqueError
            return
        self._watch(vars(kind))
        for other in (type(kind), *kind.__bases__):
            self._visit(other)
        msgspec = sys.modules.get("msgspec")
        if msgspec and issubclass(kind, msgspec.Struct):
            self._visit_fields(kind, msgspec)
        # Python calls the special methods of a class without their names in the code.
        self._namespaces.append((vars(kind), is_trusted))
        if not is_trusted:
            for name, value in vars(kind).items():
                if name.startswith("_") and _is_method(value):
                    self._visit(value)

    def _visit_fields(self, kind: type, msgspec: types.ModuleType) -> None:
        """A struct keeps its defaults in C, and decoding makes the types that it annotates."""
        try:
            fields = msgspec.structs.fields(kind)
        except (NameError, TypeError):
            raise _OpaqueError from None
        for field in fields:
            for default in (field.default, field.default_factory):
                if default is not msgspec.NODEFAULT:
                    self._visit(default)
            annotations = [field.type]
            for annotation in annotations:  # The list grows as it is gone through.
                annotations += get_args(annotation)
                if not isinstance(annotation, type) or _is_trusted(annotation.__module__):
                    continue
                if not issubclass(annotation, msgspec.Struct):
                    raise _OpaqueError
                self._visit(annotation)

    def _visit_function(self, function: types.FunctionType) -> None:
        self._watch(vars(function))
        if _is_trusted(function.__globals__.get("__name__")):
            self._refuse_stateful(function)
            self._visit(vars(function).get("__wrapped__"))
            if not _is_trusted(function.__module__):  # The library made it for someone's class.
                self._refuse_own_state(function)
            return
        if id(function.__globals__) not in self._seen:
            self._seen[id(function.__globals__)] = function.__globals__
            self._watch(function.__globals__)
        self._namespaces.append((vars(function), False))
        self._visit_code(function.__code__, function.__globals__)
        self._visit(function.__defaults__)
        self._visit(function.__kwdefaults__)
        for cell in function.__closure__ or ():
            try:
                self._visit(cell.cell_contents)
            except ValueError:  # The cell is still empty.
                raise _OpaqueError from None
            self.cells.append(cell)

    def _refuse_own_state(self, function: types.FunctionType) -> None:
        """A wrapper such as that of `singledispatch` hides functions. A special method does not."""
        if not function.__name__.startswith("_"):
            raise _OpaqueError

    def _visit_code(self, code: types.CodeType, module_names: Mapping[str, Any]) -> None:
        # Any string may be given to `getattr`.
        names = {*code.co_names, *_strings(code.co_consts)}
        is_generated = code.co_filename == "<string>" and code.co_name.startswith("__")
        if not is_generated and any(map(_is_back_door, names)):
            raise _OpaqueError
        self._names |= names
        self.files.add(code.co_filename)
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname == "IMPORT_NAME":
                self._visit_import(name)
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in module_names:
                self._visit(module_names[name])
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self._visit_builtin(name)
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                self._visit_code(inner, module_names)

    def _visit_builtin(self, name: str) -> None:
        self.prints |= name == "print"
        if name in _STATEFUL_NAMES.split():
            raise _OpaqueError

    def _visit_import(self, name: str) -> None:
        given = [one for one in self._seen.values() if isinstance(one, types.ModuleType)]
        if any(module.__name__ == name for module in given):
            return
        for imported in (name, name.partition(".")[0]):
            if imported not in sys.modules:
                raise _OpaqueError
            self._visit(sys.modules[imported])

    def _refuse_stateful(self, value: object) -> None:
        if getattr(value, "__name__", None) in _STATEFUL_NAMES.split():
            raise _OpaqueError
        self.prints |= value is print
        home = f"{getattr(value, '__module__', '')}."
        self.draws |= home.startswith(tuple(f"{name}." for name in _CHANCE_MODULES))

    def _watch_attributes(self, value: object) -> None:
        attributes = getattr(value, "__dict__", None)
        if type(attributes) is dict:
            self._watch(attributes)

    def _watch(self, container: Any) -> None:
        self.watched.append(container)
        self._items += len(container)
        if self._items > _MOST_ITEMS:
            raise _OpaqueError


def _is_trusted(module: object) -> bool:
    return f"{module}.".startswith(_TRUSTED)


def _is_back_door(name: str) -> bool:
    if name.startswith("__") and name.endswith("__"):
        return name[2:-2] not in _HARMLESS_SPECIAL_NAMES.split()
    return name in _BACK_DOORS.split()


def _is_method(value: object) -> bool:
    return isinstance(value, types.FunctionType | property | staticmethod | classmethod)


def _is_shared_draw(value: object) -> bool:
    """Whether it is a method of a generator that is seeded for each run."""
    draws: list[Callable[..., object]] = [random.random]
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random:
        draws.append(numpy_random.rand)
    owner = getattr(value, "__self__", None) if callable(value) else None
    return any(owner is getattr(draw, "__self__", draw) for draw in draws)


def _is_library_export(value: object) -> bool:
    """Whether it is, say, `math.sqrt`, under whatever name."""
    home = getattr(value, "__module__", None) if callable(value) else None
    if not isinstance(home, str) or not _is_trusted(home):
        return False
    return getattr(sys.modules.get(home), getattr(value, "__name__", ""), None) is value


def _is_plain_instance(value: object) -> bool:
    """Whether all of its state is in its `__dict__`."""
    classes = type(value).__mro__[:-1]
    is_python = all(not kind.__flags__ & _IMMUTABLE_TYPE for kind in classes)
    has_slots = any(vars(kind).get("__slots__") for kind in classes)
    is_made_plainly = type(value).__new__ is object.__new__
    return is_python and is_made_plainly and not has_slots and hasattr(value, "__dict__")


def _strings(constants: Iterable[object]) -> Iterable[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield from constant.split(".")
        elif isinstance(constant, tuple | frozenset):
            yield from _strings(constant)
