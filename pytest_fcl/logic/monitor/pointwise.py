"""A plain formula over one dict of values, such as the condition of an assignment."""

from collections.abc import Callable

from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.frame import Frame


def compile_condition(node: Node) -> Callable[..., bool]:
    """The function takes the values, and the step that a TraceError should name."""
    expressions = Expressions(Frame(Schema()))
    lines = [f"return {expressions.code(node, 'truth')}"]
    opening = ["frame.values, frame.now = values, now"]
    return expressions.module.define(["values", "now=1"], lines, opening)
