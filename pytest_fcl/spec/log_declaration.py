"""FCDSL's `log` declaration, which says how a table's rows become steps and components."""

import re
from collections.abc import Iterable

from lark import Token

from pytest_fcl.errors import Span, did_you_mean
from pytest_fcl.logic.language.resolve import Resolver
from pytest_fcl.logic.language.schema import Schema, in_any_case
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.log.declaration import Log, LogComponent
from pytest_fcl.logic.trace.clock import TIME_UNITS
from pytest_fcl.spec.document import Document, parts, subtrees
from pytest_fcl.spec.naming import check_fcl_name, plural

_UNITS = ("ns", *TIME_UNITS)


def read_log(document: Document, tree: Syntax, table: Schema | None) -> Log:
    """`table` has the columns."""
    for architecture in document.all("architecture"):
        document.refuse(architecture, "A spec has an `architecture` or a `log`, and not both.")
    if not (table and table.is_table):
        ways = "Give a CSV, Parquet or flat JSON file to `--fcl-trace`, or to `lint --trace`."
        document.refuse(tree, f"`log` describes a table, and there is none. {ways}")
        document.unread_words.update(re.findall(r"\w+", document.source.text))
        return Log()
    time = unit = None
    times = subtrees(tree, "log_time")
    for again in times[1:]:
        document.refuse(again, f"`time` is already given in line {document.span(times[0]).line}.")
    if times:
        column, *rest = parts(times[0])
        time = _read_column(document, column, table.values)
        unit = _read_unit(document, rest[-1]) if rest else None

    components = []
    sets: dict[str, Span] = {}
    for noun, column, *rest in map(parts, subtrees(tree, "log_component")):
        set_name, span = plural(noun), document.span(noun)
        check_fcl_name(document, set_name, span)
        document.declare(sets, set_name, span, f"The set `{set_name}`")
        until = None
        if rest:
            with document.collecting():
                until = Resolver(document.source, table).condition(rest[-1], "the cells of its row")
        by = _read_column(document, column, table.values)
        components.append(LogComponent(str(noun), set_name, by, until))
    return Log(time, unit, tuple(components))


def _read_column(document: Document, tree: Syntax, columns: Iterable[str]) -> str:
    written = ".".join(token.removeprefix(".").strip("`") for token in parts(tree))
    name = in_any_case(written, columns)
    if name not in columns:
        document.refuse(tree, f"The table has no column `{name}`.{did_you_mean(name, columns)}")
    return name


def _read_unit(document: Document, unit: Token) -> str:
    if unit not in _UNITS:
        document.refuse(unit, f"Unknown unit `{unit}`. Write one of {', '.join(_UNITS)}.")
    return str(unit)
