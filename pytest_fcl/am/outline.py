"""An AM's statements: what each reads and writes, and which conditions lead to it."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

_CHANGING_METHODS = """
    add append appendleft clear difference_update discard extend insert intersection_update pop
    popitem popleft remove reverse setdefault sort update
"""
_CHANGING_FUNCTIONS = ("heapify", "heappop", "heappush", "insort", "shuffle")
_CHOOSING_FUNCTIONS = ("max", "min", "pop", "sort", "sorted", "argmax", "argmin", "argsort")
_CHOOSING = (ast.Compare, ast.BinOp, ast.BoolOp, ast.IfExp, ast.Slice, ast.UnaryOp, ast.AugAssign)
_EXITS = (ast.Return, ast.Continue, ast.Break)

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one. A variable is a name, or `self.name`."""

    node: ast.stmt
    parts: list[ast.AST]
    """What is evaluated, without the statements inside."""
    function: Function | None
    guards: list["Statement"]
    """The heads around it, and the conditions of early exits before it, the nearest first."""
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    """Variables that keep part of what they held."""

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def last_line(self) -> int:
        return max([self.line, *(getattr(node, "end_lineno", 0) for node in self.nodes())])

    @property
    def is_condition(self) -> bool:
        return isinstance(self.node, ast.If | ast.While)

    @property
    def quoted_lines(self) -> range:
        """All of them, except where a long expression has a comparison on a line of its own."""
        comparisons = [node for node in self.nodes() if isinstance(node, ast.Compare)]
        if len(comparisons) == 1 and not self.is_condition:
            return range(comparisons[0].lineno, (comparisons[0].end_lineno or 0) + 1)
        return range(self.line, self.last_line + 1)

    @cached_property
    def chooses(self) -> bool:
        """Whether it compares, computes or orders, rather than just passing a value on."""
        return self.is_condition or any(map(_chooses, self.nodes()))

    def is_inside(self, head: "Statement") -> bool:
        return head.line <= self.line <= (head.node.end_lineno or 0)

    def nodes(self) -> Iterator[ast.AST]:
        for part in self.parts:
            yield from ast.walk(part)

    def argument(self, function: Function, parameter: str) -> set[str]:
        """What this statement reads to make that parameter of a function that it calls."""
        names = [one.arg for one in function.args.args if one.arg not in ("self", "cls")]
        for node in self.nodes():
            if isinstance(node, ast.Call) and _name_of(node.func) == function.name:
                given = dict(zip(names, node.args, strict=False))
                given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
                return reads_of(given[parameter]) if parameter in given else set()
        return self.reads


class Outline:
    def __init__(self, source: str) -> None:
        self.statements: list[Statement] = []
        with warnings.catch_warnings(action="ignore"):
            self._add_block(ast.parse(source).body, None, [])
        self.by_line = {
            line: statement
            for statement in self.statements
            for line in range(statement.line, statement.last_line + 1)
        }
        self._writers: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for variable in statement.binds | statement.changes:
                self._writers[variable].append(statement)
        self._texts = {
            name: _text(statement.node.value)
            for statement in self.statements
            if isinstance(statement.node, ast.Assign) and _text(statement.node.value)
            for name in statement.binds
            if len(self.writers(name)) == 1
        }
        """The constants that hold a string."""

    def writers(self, variable: str) -> list[Statement]:
        return self._writers.get(variable, [])

    def remote_writers(self, function: Function, variable: str) -> Iterator[Statement]:
        """Those of other functions that change a local variable: as their argument, or closure."""
        for other in self.called_from(function)[1:]:
            calls = [one for one in self.callers(other) if one.function is function]
            for writer in (one for one in self.statements if one.function is other):
                for name in writer.changes:
                    is_closure = name == variable and other in ast.walk(function)
                    if is_closure or any(one.argument(other, name) == {variable} for one in calls):
                        yield writer

    def callers(self, function: Function) -> list[Statement]:
        names = {function.name, f"self.{function.name}"}
        return [one for one in self.statements if names & one.reads]

    def called_from(self, function: Function | None) -> list[Function]:
        """The function, and all that it may call."""
        known = {one.function.name: one.function for one in self.statements if one.function}
        reached = [function] if function else []
        for caller in reached:  # The list grows as it is gone through.
            reads = (
                name for one in self.statements if one.function is caller for name in one.reads
            )
            called = filter(None, (known.get(name.removeprefix("self.")) for name in reads))
            reached += [one for one in dict.fromkeys(called) if one not in reached]
        return reached

    def names_group(self, statement: Statement, group: str) -> bool:
        """Whether it holds the group's name, or the start of the name of an instance's group."""
        if not statement.function or statement.is_condition or statement.binds & self._texts.keys():
            return False
        keys = [node.slice for node in statement.nodes() if isinstance(node, ast.Subscript)]
        for table in (node for node in statement.nodes() if isinstance(node, ast.Dict)):
            pairs = zip(table.keys, table.values, strict=True)
            keys += [key for key, value in pairs if key and isinstance(value, ast.Constant)]
        for node in statement.nodes():
            text = _text(node) or self._texts.get(_variable(node), "")
            start = text.partition("{")[0].partition("%")[0].rstrip()
            if text and node not in keys and f"{group} ".startswith(f"{start} "):
                return True
        return False

    def _add_block(
        self, block: list[ast.stmt], function: Function | None, guards: list[Statement]
    ) -> None:
        for node in block:
            if isinstance(node, Function):
                self._add_block(node.body, node, [])
            elif isinstance(node, ast.ClassDef):
                self._add_block(node.body, function, guards)
            else:
                start = len(self.statements)
                self._add_statement(node, function, guards)
                guards = [*_exit_conditions(self.statements[start:]), *guards]

    def _add_statement(
        self, node: ast.stmt, function: Function | None, guards: list[Statement]
    ) -> None:
        parts, blocks = _split(node)
        statement = Statement(node, parts, function, guards)
        _note_variables(statement)
        self.statements.append(statement)
        if isinstance(node, ast.If | ast.While | ast.For | ast.Match):
            guards = [statement, *guards]
        for block in blocks:
            self._add_block(block, function, guards)


def reads_of(expression: ast.AST) -> set[str]:
    nodes = list(ast.walk(expression))
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    for node in nodes:
        if isinstance(node, ast.comprehension):
            own.update(map(_variable, ast.walk(node.target)))
    loaded = (node for node in nodes if not isinstance(getattr(node, "ctx", None), ast.Store))
    return set(map(_variable, loaded)) - own - {"", "self"}


def _split(node: ast.stmt) -> tuple[list[ast.AST], list[list[ast.stmt]]]:
    """A statement's own parts, and the blocks inside it."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    blocks = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    blocks += [clause.body for clause in clauses]
    if not any(blocks):
        return [node], []
    inner = ast.stmt | ast.ExceptHandler | ast.match_case
    return [part for part in ast.iter_child_nodes(node) if not isinstance(part, inner)], blocks


def _exit_conditions(statements: list[Statement]) -> list[Statement]:
    """The conditions among them whose exits skip what comes after them all."""
    conditions = []
    for statement in statements:
        if isinstance(statement.node, _EXITS) and statement.guards:
            inside = [guard for guard in statement.guards if guard in statements]
            in_loop = any(isinstance(guard.node, ast.For | ast.While) for guard in inside)
            if inside and (isinstance(statement.node, ast.Return) or not in_loop):
                conditions.append(inside[0])
    return conditions[::-1]


def _note_variables(statement: Statement) -> None:
    for part in statement.parts:
        statement.reads |= reads_of(part)
    own = {
        name
        for node in statement.nodes()
        if isinstance(node, ast.comprehension)
        for name in ast.walk(node.target)
    }
    for node in statement.nodes():
        if isinstance(node, ast.AugAssign):
            statement.changes.add(_root(node.target))
        elif isinstance(node, ast.Call):
            statement.changes.add(_changed_by(node))
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and node not in own:
            written = statement.binds if _variable(node) else statement.changes
            written.add(_root(node))
    statement.changes.discard("")
    statement.binds -= statement.changes | {""}
    if not statement.function:  # A class's constant is read through `self`.
        statement.binds |= {f"self.{name}" for name in statement.binds}


def _changed_by(call: ast.Call) -> str:
    name = _name_of(call.func)
    if name in _CHANGING_FUNCTIONS and call.args:
        return _root(call.args[0])
    if name in _CHANGING_METHODS.split() and isinstance(call.func, ast.Attribute):
        return _root(call.func.value)
    return ""


def _variable(node: ast.AST) -> str:
    """Empty if it is none."""
    if isinstance(node, ast.Attribute) and _variable(node.value) in ("self", "cls"):
        return f"self.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _root(node: ast.AST) -> str:
    """`plan` for `plan[field].drones`."""
    while not _variable(node) and isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return _variable(node)


def _name_of(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else _variable(node)


def _text(node: ast.AST) -> str:
    """Empty if it is no string."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _chooses(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    if isinstance(node, ast.Call):
        return _name_of(node.func) in _CHOOSING_FUNCTIONS or _root(node) in ("math", "np", "numpy")
    return isinstance(node, _CHOOSING)
