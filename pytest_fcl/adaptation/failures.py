"""Words the reason why an AM cannot go on: what happened, where, and what to change."""

import ast
import re
import warnings
from contextlib import suppress
from functools import reduce
from operator import getitem

from pytest_fcl import limits
from pytest_fcl.adaptation.observer import Observation
from pytest_fcl.adaptation.run import Fault, Stop
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.layout import Shape, entries_of, shape_of
from pytest_fcl.am.messages import Failure
from pytest_fcl.errors import SimulatorError, did_you_mean, printable
from pytest_fcl.spec.specification import Architecture, Attribute

_SHOWN_FRAMES = 4
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_NONE = re.compile(r"\b(none|null|nan)\b", re.IGNORECASE)
_MISTAKEN_FOR_DATA = re.compile(
    r"TypeError: (?:.*dataclass (?:type or )?instance"
    r"|'(\w+)[\w.]*' object is not (?:subscriptable|iterable|a mapping)"
    r"|Object of type (\w+)[\w.]* is not JSON)"
)
_ONLY_ARGUMENTS = "An AM decides from its arguments alone."
_STOPS: dict[str, Stop] = {
    "timeout": "timeout",
    "slow": "timeout",
    "memory": "limit",
    "output": "limit",
    "reply-size": "limit",
}
_NAMING = ("exception", "unknown-attribute", "unknown-module", "read-only")
"""The codes whose detail starts with a name."""
_OF_THE_FILE = {
    "empty": "{file} is empty. It must define {declaration}, after {importing}.",
    "encoding": "{file} is not UTF-8 text ({detail}). Save it as UTF-8.",
    "markdown-fence": "{file} still has its Markdown fence. Keep only the code between the "
    "``` lines.",
    "syntax-error": "{file} has a syntax error: {detail}.",
    "missing-class": "{file} has no class `{name}`. It must define {declaration}. "
    "Its classes: {detail}.",
    "wrong-base": "`{name}` does not derive from `{base}`. Write {importing} and {declaration}.",
    "copied-base": "`{name}` derives from a `{base}` that the file defines itself. Delete that, "
    "and write {importing}.",
    "missing-method": "`{name}` lacks {detail}. Define each method as "
    "`(self, components, environment, group_ids, step)`.",
}
_OF_A_CALL = {
    "exception": "raised {detail}",
    "unknown-attribute": "read `{detail}`, which does not exist (AttributeError).",
    "unknown-module": "imported `{detail}`, which does not exist here. An AM is one file: it may "
    "import the standard library, NumPy, {imports}and its base class with {importing}.",
    "read-only": "wrote to `{detail}`, which is read-only. An AM acts only through "
    "`environment.assign_group`; keep notes of your own on `self`.",
    "timeout": "did not return within the time limit of {timeout:g} s. Look for a loop that never "
    "ends, or do less in one call.",
    "slow": "was stopped as too slow to verify: so far the AM's steps took {detail} on average, "
    "and verifying takes about a thousand runs. Keep that under {step_ms} ms: use fewer and "
    "shorter loops, rollouts or searches, plan only when something changes, or use a simple rule.",
    "memory": "used up its memory (MemoryError; the limit is {memory:,} MB). Look for a loop that "
    "allocates without end.",
    "output": "printed more than the limit of {output:,} MB in one step. Look for a loop that "
    "prints without end, or print less.",
    "reply-size": "made more assignments than fit in the limit of {reply:,} MB. Assign each "
    "component once.",
    "exit": "{detail}. An AM must not exit: return instead.",
    "crash": "crashed its process ({detail}). Look for recursion that never ends.",
    "garbled": "gave an answer that is not valid text, or wrote to the worker's channel. "
    "Answer only through `environment.assign_group`, with a name from `group_ids`.",
    "input": f"called `input()`, but nobody is there to answer. {_ONLY_ARGUMENTS}",
    "breakpoint": "called the debugger, which the worker does not have. Remove the call, or debug "
    "with --fcl-in-process.",
    "network": f"tried to use the network (`{{detail}}`). {_ONLY_ARGUMENTS}",
    "process": "tried to start or signal a process (`{detail}`). Do all the work in the call.",
    "thread": "tried to start a thread. Do all the work in the call itself.",
    "file-read": "tried to read `{detail}`. An AM is one file: put what it needs in its code.",
    "file-write": "tried to change a file (`{detail}`). An AM cannot write files: keep notes on "
    "`self`, or print them.",
    "system": "tried to reach past Python (`{detail}`). Use plain Python and NumPy.",
}


def stop_of(fault: Fault) -> Stop:
    if fault.code in _STOPS:
        return _STOPS[fault.code]
    return "load" if fault.constraint == "loads" else "exception"


def refuse_untold_none(
    fault: Fault, observation: Observation, architecture: Architecture, am: AmFile
) -> None:
    """An AM that trips over a None is not at fault if nothing told its author to expect one."""
    if fault.code != "exception" or "NoneType" not in fault.message.partition("\n")[0]:
        return
    shown = [entry for entry in entries_of(architecture) if entry.shown]
    for entry in shown:
        for attribute in entry.type.attributes:
            *parents, name = attribute.path.split(".")
            is_read = not attribute.hidden and re.search(rf"\b{name}\b", am.source)
            if not is_read or _may_be_none(attribute, architecture):
                continue
            for record in observation.listed[entry.key]:
                if reduce(getitem, parents, record)[name] is None:
                    raise SimulatorError(
                        f"The `{attribute.path}` of {entry.type.name} {record['id']} is None, and "
                        "the AM failed on that. Give it a value, or mark it `optional` in the ADSL."
                    )


def _may_be_none(attribute: Attribute, architecture: Architecture) -> bool:
    paragraphs = architecture.description.split("\n\n")
    texts = [one for one in paragraphs if attribute.path.rpartition(".")[2] in one]
    is_told = _NONE.search(" ".join([attribute.name or "", attribute.description or "", *texts]))
    return attribute.optional or None in attribute.values or bool(is_told)


def word_failure(
    failure: Failure, step: int | None, am: AmFile, architecture: Architecture, timeout: float
) -> Fault:
    """`step` is None while the AM is loaded."""
    code, lines = _refine(failure, am)
    interface = architecture.interface
    if code in _OF_THE_FILE:
        template = _OF_THE_FILE[code]
    elif step is None:
        template = "While it was loaded and constructed, {file} " + _OF_A_CALL[code]
    else:
        template = "In step {step}, {caller} " + _OF_A_CALL[code]
    declared_at = None if lines else _declaration(failure, am, interface.class_name)
    if declared_at:
        lines = [declared_at]
    message = template.format(
        file=am.name,
        step=step,
        caller=f"`{failure.method}`" if failure.method else "the AM",
        detail=_ADDRESS.sub("", failure.detail[:400]) or "none",
        name=interface.class_name,
        base=interface.base_name,
        declaration=f"`class {interface.class_name}({interface.base_name})`",
        importing=f"`from {interface.base_modules[0]} import {interface.base_name}`",
        imports="".join(f"`{name}`, " for name in interface.imports),
        timeout=timeout,
        step_ms=limits.AM_STEP_MILLISECONDS,
        memory=limits.AM_MEMORY_BYTES // 10**6,
        output=limits.AM_OUTPUT_BYTES // 10**6,
        reply=limits.AM_REPLY_BYTES // 10**6,
    )
    message += _remedy(failure, architecture)
    frames = list(dict.fromkeys(reversed(lines)))[:_SHOWN_FRAMES]
    return Fault(
        constraint="loads" if step is None else "runs-cleanly",
        code=code,
        subject=printable(failure.detail.partition(":")[0][:100]) if code in _NAMING else "",
        message=printable(message + "".join(map(am.quote, reversed(frames)))),
        steps=None if step is None else (step, step),
        line=lines[-1] if lines else None,
    )


def _refine(failure: Failure, am: AmFile) -> tuple[str, list[int]]:
    code = failure.code
    if code == "syntax-error":
        if "\0" in am.source:
            failure.detail = "it holds zero bytes, as UTF-16 does"
            return "encoding", []
        fence = re.search(r"^[ \t]*```", am.source, re.MULTILINE)
        if fence:
            return "markdown-fence", [am.source.count("\n", 0, fence.start()) + 1]
    if code == "missing-class" and not am.source.strip():
        return "empty", []
    if code == "timeout":
        return code, _up_to_loop(failure.lines, am)
    if code not in _OF_THE_FILE and code not in _OF_A_CALL:
        code = "garbled"
    return code, failure.lines


def _up_to_loop(lines: list[int], am: AmFile) -> list[int]:
    """Where in its loop the AM was stopped is chance. The loop's own line is the same each time."""
    with suppress(SyntaxError, RecursionError), warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(am.source)))
        for kind in (ast.While, ast.For):
            loops = [node for node in nodes if isinstance(node, kind)]
            for depth in reversed(range(len(lines))):
                around = [
                    loop.lineno
                    for loop in loops
                    if loop.lineno <= lines[depth] <= (loop.end_lineno or 0)
                ]
                if around:
                    return [*lines[:depth], max(around)]
    return lines


def _declaration(failure: Failure, am: AmFile, class_name: str) -> int | None:
    """The line to show when no frame was the AM's, as when a signature does not fit."""
    if failure.method:
        return am.line_of(f"def {failure.method}")
    if failure.code == "exception":
        return am.line_of("def __init__")
    is_of_the_class = failure.code in ("wrong-base", "copied-base", "missing-method")
    return am.line_of(f"class {class_name}") if is_of_the_class else None


def _remedy(failure: Failure, architecture: Architecture) -> str:
    """What the failure's code alone does not tell."""
    if failure.library:
        return f" That happened inside `{failure.library[:100]}`, so remove this call or import."
    if failure.code == "unknown-attribute":
        return _attributes(failure.detail, architecture)
    mistaken = _MISTAKEN_FOR_DATA.match(failure.detail)
    views = ["environment", *(one.name for one in architecture.components)]
    if mistaken and (mistaken.lastindex is None or mistaken[mistaken.lastindex] in views):
        return (
            ". A component is a plain object with attributes. `vars(component)` gives them as a "
            "dict, and `copy.deepcopy(component)` gives a copy that you can change."
        )
    return ""


def _attributes(path: str, architecture: Architecture) -> str:
    owner, _, name = path.rpartition(".")
    top, *inner = owner.split(".")
    names: list[str] = []
    if top == "environment":
        names = ["assign_group", *(one.name for one in architecture.beyond_control)]
        if architecture.interface.sees_obligations:
            names.append("obligations")
    for component_type in architecture.components:
        if component_type.name == top:
            shape: Shape = shape_of(component_type, hidden=False)
            for key in inner:
                part = shape.get(key)
                shape = part if isinstance(part, dict) else {}
            names = list(shape)
    hint = did_you_mean(name, names)
    listed = ", ".join(f"`{one}`" for one in names)
    return f"{hint} It has only {listed}." if hint.endswith("?") else hint
