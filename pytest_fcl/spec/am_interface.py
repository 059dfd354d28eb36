"""ADSL's `am_interface` declaration, and the project's modules that it lets the AM import."""

import ast
import sys
from collections.abc import Container, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from pytest_fcl.errors import FclError
from pytest_fcl.files import read_text
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.spec.document import Document, dotted, parts, subtrees
from pytest_fcl.spec.lookup import shown
from pytest_fcl.spec.naming import check_python_name
from pytest_fcl.spec.specification import AmInterface, ProjectModule


def read_interface(document: Document, components: Container[str]) -> AmInterface:
    tree = document.single("interface", "am_interface")
    if tree is None:
        document.lacks("The AM's class is not named. Add `am_interface Class(module.BaseClass)`.")
        return AmInterface("", "", (), sees_obligations=False)

    name, base, *_ = parts(tree)
    module, _, base_name = dotted(base).rpartition(".")
    check_python_name(document, name, document.span(name))
    if not module:
        document.refuse(base, f"Say which module has the base class: `module.{base_name}`.")
    if name == base_name:
        document.refuse(name, "The AM's class and its base class need different names.")
    if base_name in components:
        document.refuse(base, f"`{base_name}` is a component, so it cannot name the base class.")
    others = _listed(tree, "also")
    for path in (base, *others):
        _check_base_module(document, path)
    base_modules = tuple(dict.fromkeys([module, *map(dotted, others)]))
    imports = _listed(tree, "imports")
    return AmInterface(
        class_name=str(name),
        base_name=base_name,
        base_modules=base_modules,
        sees_obligations=bool(subtrees(tree, "obligations")),
        imports=tuple(dict.fromkeys(map(dotted, imports))),
        modules=_read_modules(document, imports, base_modules),
    )


def _listed(tree: Syntax, rule: str) -> list[Syntax]:
    return [path for line in subtrees(tree, rule) for path in parts(line)]


def _check_base_module(document: Document, path: Syntax) -> None:
    names = dotted(path).split(".")
    for name in names:
        check_python_name(document, name, document.span(path))
    if names[0] in sys.stdlib_module_names or names[0] == "numpy":
        problem = f"`{names[0]}` is a module of Python's standard library, or of NumPy."
        document.refuse(parts(path)[0], f"{problem} Did you mean `{names[0]}_base`?")


def _read_modules(
    document: Document, imports: list[Syntax], base_modules: tuple[str, ...]
) -> tuple[ProjectModule, ...]:
    """The modules are read and never imported, so their code runs only where the AM's does."""
    folders = [str(document.path.parent), str(Path.cwd())]
    listed = tuple(f"{name}." for name in (*map(dotted, imports), *base_modules))
    modules = {}
    for path in imports:
        try:
            for name, file in _files(dotted(path), folders):
                # The base class is generated, even if `pytest-fcl base` wrote a file for it.
                if name not in base_modules:
                    modules[name] = ProjectModule(name, file, read_text(file))
                    _check_needs(modules[name], listed, folders)
        except FclError as error:
            document.refuse(path, str(error))
    return tuple(modules.values())


def _files(name: str, folders: list[str]) -> Iterator[tuple[str, Path]]:
    """The module, or all the modules in the package. Nothing for a library: any AM has those."""
    top, *inner = name.split(".")
    if top in sys.stdlib_module_names:
        return
    found = _find(top, folders)
    if found and _is_library(found):
        return
    places = _places(found, inner)
    if not places:
        raise FclError(f"There is no module `{name}` beside this file or in the working folder.")
    for place in places:
        if place.is_file():
            yield name, place
        for file in sorted(place.glob("**/*.py")):
            names = file.relative_to(place).with_suffix("").parts
            if all(one.isidentifier() for one in names):
                yield ".".join([name, *names]).removesuffix(".__init__"), file


def _find(top: str, folders: list[str]) -> ModuleSpec | None:
    """As in Python, a bare folder counts only if no real module has its name."""
    near = PathFinder.find_spec(top, folders)
    if near and near.origin:
        return near
    try:
        installed = find_spec(top)
    except ValueError:  # a module that was made in memory
        return near
    if installed and installed.origin:
        return installed
    return near or installed


def _is_library(found: ModuleSpec) -> bool:
    place = found.origin or next(iter(found.submodule_search_locations or ()), "")
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)


def _places(found: ModuleSpec | None, inner: list[str]) -> list[Path]:
    """The source file or the package's folders that a dotted name leads to."""
    if found is None:
        return []
    folders = [Path(one, *inner) for one in found.submodule_search_locations or ()]
    if inner:
        files = [one.with_suffix(".py") for one in folders]
    else:
        files = [Path(found.origin or "")]
    sources = [one for one in files if one.suffix == ".py" and one.is_file()]
    return [one for one in folders if one.is_dir()] or sources


def _check_needs(module: ProjectModule, listed: tuple[str, ...], folders: list[str]) -> None:
    """A module that cannot be imported is the spec's mistake, and must not look like the AM's."""
    try:
        statements = ast.parse(module.source).body
        needs = [name for one in statements for name in _imported(one, module.package)]
    except (SyntaxError, ValueError, ImportError) as error:
        raise FclError(f"{shown(module.path)} cannot be imported: {error}.") from None
    for name in needs:
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or f"{name}.".startswith(listed):
            continue
        found = _find(top, folders)
        if not found:
            raise FclError(f"{shown(module.path)} imports `{top}`, which is not installed.")
        if not _is_library(found):
            if not _places(found, name.split(".")[1:]):
                name = name.rpartition(".")[0]  # the last part named something in a module
            raise FclError(f"{shown(module.path)} imports `{name}`. List that one too.")


def _imported(statement: ast.stmt, package: str) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        home = resolve_name("." * statement.level + (statement.module or ""), package)
        return [f"{home}.{alias.name}" for alias in statement.names]
    return []
