"""Turns an AM's source into an instance of its class."""

import ast
import builtins
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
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
        # The base class is in no `sys.modules`, where it could hide a user's module of that name.
        self._modules: dict[str, ModuleType] = {}
        exported = {
            **dict.fromkeys(briefing["type_names"], object),
            briefing["base_name"]: self._base,
        }
        for name in briefing["base_modules"]:
            vars(self._module(name)).update(exported)
        self._builtins = {
            **vars(builtins),
            "__import__": self._import,
            "exit": sys.exit,
            "quit": sys.exit,
        }
        self._code = _compile(briefing["source"], briefing["file"])

    def roots(self) -> list[object]:
        """The modules that the AM is given, and then its code."""
        return [*self._modules.values(), self._code]

    def load(self) -> Any:
        if isinstance(self._code, LoadError):
            raise self._code
        module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
        names = vars(module)
        names.update(__builtins__=self._builtins, __file__=self._briefing["file"])
        exec(self._code, names)
        found = names.get(self._briefing["class_name"])
        if not isinstance(found, type):
            classes = [name for name, one in names.items() if _is_defined_here(one)]
            raise LoadError("missing-class", ", ".join(f"`{name}`" for name in classes), [])
        if not issubclass(found, self._base):
            is_copy = any(base.__name__ == self._base.__name__ for base in found.__mro__)
            raise LoadError("copied-base" if is_copy else "wrong-base", "", [])
        if lacking := sorted(getattr(found, "__abstractmethods__", ())):
            raise LoadError("missing-method", ", ".join(f"`{name}`" for name in lacking), [])
        return found()

    def _module(self, name: str) -> ModuleType:
        if name not in self._modules:
            self._modules[name] = ModuleType(name)
            parent, _, child = name.rpartition(".")
            if parent:
                setattr(self._module(parent), child, self._modules[name])
        return self._modules[name]

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> ModuleType:
        if level == 0 and name in self._modules:
            return self._modules[name if fromlist else name.partition(".")[0]]
        return builtins.__import__(name, globals, locals, fromlist, level)


def import_libraries(source: str, base_modules: list[str]) -> None:
    """What fails here fails again in the run, with the AM's line."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    own = {module.partition(".")[0] for module in base_modules}
    for name in dict.fromkeys(names):
        if name.partition(".")[0] not in own:
            with suppress(Exception, SystemExit):
                import_module(name)
    # NumPy loads this on first use, which would be in every run, and after the seeding.
    if "numpy" in sys.modules and "random" in source:
        import_module("numpy.random")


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
