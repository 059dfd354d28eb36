"""Turns an AM's source into an instance of its class."""

import ast
import builtins
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from itertools import accumulate
from types import CodeType, ModuleType
from typing import Any

MODULE_NAME = "adaptation_manager"


class LoadError(Exception):
    """Its arguments are a code, a detail and the AM's lines."""


class Loader:
    def __init__(self, briefing: dict[str, Any]) -> None:
        self._briefing = briefing
        base: dict[str, Any] = {"__name__": briefing["base_modules"][0]}
        exec(briefing["base_source"], base)
        self._base: type = base[briefing["base_name"]]
        exported = {
            **dict.fromkeys(briefing["type_names"], object),
            briefing["base_name"]: self._base,
        }
        self._contents = dict.fromkeys(briefing["base_modules"], exported)
        self._codes: dict[str, CodeType] = {}
        for name, (package, source) in briefing["modules"].items():
            self._contents[name] = {"__package__": package}
            self._codes[name] = compile(source, f"<{name}>", "exec", dont_inherit=True)
        self._importer = _Importer(self._contents, codes={})
        self._code = _compile(briefing["source"], briefing["file"])

    def roots(self) -> list[object]:
        """The modules that the AM is given, and then all the code that each run executes."""
        return [
            *map(self._importer.module, self._importer.names),
            *self._codes.values(),
            self._code,
        ]

    def load(self) -> Any:
        if isinstance(self._code, LoadError):
            raise self._code
        importer = self._importer
        if self._codes:  # The project's modules start afresh in each run, as the AM's does.
            importer = _Importer(self._contents, self._codes)
        module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
        names = vars(module)
        names.update(__builtins__=importer.builtins, __file__=self._briefing["file"])
        exec(self._code, names)
        found = names.get(self._briefing["class_name"])
        if not isinstance(found, type):
            classes = [name for name, one in names.items() if _is_defined_here(one)]
            raise LoadError("missing-class", ", ".join(f"`{name}`" for name in classes), [])
        if not issubclass(found, self._base):
            is_copy = any(base.__name__ == self._base.__name__ for base in found.__mro__)
            raise LoadError("copied-base" if is_copy else "wrong-base", "", [])
        lacking = sorted(getattr(found, "__abstractmethods__", ()))
        if lacking:
            raise LoadError("missing-method", ", ".join(f"`{name}`" for name in lacking), [])
        return found()


class _Importer:
    """Gives an AM the module of its base class, and the project's modules that it may import."""

    def __init__(self, contents: dict[str, dict[str, Any]], codes: dict[str, CodeType]) -> None:
        self._contents, self._codes = contents, codes
        self._modules: dict[str, ModuleType] = {}
        self.names = sorted({package for name in contents for package in _lineage(name)})
        """With the packages around them, which are empty unless they are listed too."""
        self.builtins = {
            **vars(builtins),
            "__import__": self._import,
            "exit": sys.exit,
            "quit": sys.exit,
        }

    def module(self, name: str) -> ModuleType:
        parent_name, _, child = name.rpartition(".")
        parent = self.module(parent_name) if parent_name else None
        if name not in self._modules:
            module = self._modules[name] = ModuleType(name)
            vars(module).update(self._contents.get(name, {}))
            if parent:
                setattr(parent, child, module)
            if name in self._codes:
                self._execute(module)
        return self._modules[name]

    def _execute(self, module: ModuleType) -> None:
        name = module.__name__
        vars(module)["__builtins__"] = self.builtins
        sys.modules[name] = module  # `dataclass` and `pickle` look for a class's module there.
        try:
            exec(self._codes[name], vars(module))
        except BaseException:
            del self._modules[name]
            raise

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> ModuleType:
        if level and globals and globals.get("__package__"):
            package = globals["__package__"].rsplit(".", level - 1)[0]
            name, level = f"{package}.{name}".rstrip("."), 0
        top = name.partition(".")[0]
        if level or top not in self.names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        if name not in self.names:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = self.module(name)
        for item in fromlist or ():
            if f"{name}.{item}" in self.names:
                self.module(f"{name}.{item}")
        return module if fromlist else self.module(top)


def _lineage(name: str) -> list[str]:
    """`a`, `a.b` and `a.b.c` for `a.b.c`."""
    return list(accumulate(name.split("."), lambda package, part: f"{package}.{part}"))


def import_libraries(briefing: dict[str, Any]) -> None:
    """What fails here fails again in the run, with the AM's line."""
    sources = [briefing["source"], *(source for _, source in briefing["modules"].values())]
    own = {name.partition(".")[0] for name in (*briefing["base_modules"], *briefing["modules"])}
    for name in dict.fromkeys(name for source in sources for name in imported_names(source)):
        if not name.startswith(".") and name.partition(".")[0] not in own:
            with suppress(Exception, SystemExit):
                import_module(name)
    # NumPy loads this on first use, which would be in every run, and after the seeding.
    if "numpy" in sys.modules and any("random" in source for source in sources):
        import_module("numpy.random")


@lru_cache
def imported_names(source: str | bytes) -> list[str]:
    """`from .a import b` gives `.a` and `.a.b`, as `b` may be a module."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names


@lru_cache(maxsize=1)
def _compile(source: str, file: str) -> CodeType | LoadError:
    try:
        return compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        return LoadError("syntax-error", error.msg, [error.lineno] if error.lineno else [])
    except (ValueError, RecursionError, MemoryError) as error:
        return LoadError("syntax-error", str(error) or "it is nested too deeply", [])


def _is_defined_here(value: object) -> bool:
    return isinstance(value, type) and value.__module__ == MODULE_NAME
