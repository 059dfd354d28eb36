"""ADSL's `am_interface` declaration."""

import sys
from collections.abc import Container

from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.spec.components import dotted
from pytest_fcl.spec.document import Document, parts, subtrees
from pytest_fcl.spec.model import AmInterface
from pytest_fcl.spec.names import check_python_name


def read_interface(document: Document, components: Container[str]) -> AmInterface:
    if (tree := document.single("interface", "am_interface")) is None:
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
    others = [path for also in subtrees(tree, "also") for path in parts(also)]
    for path in (base, *others):
        _check_import_path(document, path)
    modules = tuple(dict.fromkeys([module, *map(dotted, others)]))
    return AmInterface(str(name), base_name, modules, bool(subtrees(tree, "obligations")))


def _check_import_path(document: Document, path: Syntax) -> None:
    names = dotted(path).split(".")
    for name in names:
        check_python_name(document, name, document.span(path))
    if names[0] in sys.stdlib_module_names or names[0] == "numpy":
        problem = f"`{names[0]}` is a module of Python's standard library, or of NumPy."
        document.refuse(parts(path)[0], f"{problem} Did you mean `{names[0]}_base`?")
