"""Tells from a simulator's source whether its runs might differ from one process to the next."""

import ast
import re
from functools import lru_cache

_UNORDERED_CALLS = {"hash", "id", "listdir", "scandir", "iterdir", "glob"}
_UNSTEADY = re.compile(r"rand|rng|choice|shuffle|sample|time|now|uuid|pid|secrets", re.IGNORECASE)


@lru_cache
def is_unsteady(source: bytes) -> bool:
    """Whether it has a set or the like, or reads a clock or chance while it is imported."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return True
    return _uses_order(module) or _varies_on_import(module)


def _uses_order(module: ast.Module) -> bool:
    harmless: set[ast.AST] = set()
    for node in ast.walk(module):  # It comes to a node before its parts.
        if node in harmless and isinstance(node, ast.Call):
            harmless.add(node.func)
        if _called(node) in ("sorted", "len") and not getattr(node, "keywords", ()):
            harmless.update(ast.iter_child_nodes(node))
        elif isinstance(node, ast.Compare):
            harmless.update(node.comparators)
        if node not in harmless and _is_unordered(node):
            return True
    return False


def _is_unordered(node: ast.AST) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Name(id="set" | "frozenset"):
            return True
        case ast.BinOp():  # `stock.keys() - sold` is a set
            return not {_called(node.left), _called(node.right)}.isdisjoint({"keys", "items"})
    return _called(node) in _UNORDERED_CALLS


def _varies_on_import(module: ast.Module) -> bool:
    on_import = [one for one in module.body if not isinstance(one, ast.FunctionDef | ast.ClassDef)]
    calls = (node for one in on_import for node in ast.walk(one) if isinstance(node, ast.Call))
    return any(_UNSTEADY.search(ast.unparse(call.func)) for call in calls)


def _called(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""
