"""Reads a recorded run together with its spec, since each needs names from the other."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_fcl.errors import FclError, Mistake, TraceError
from pytest_fcl.files import read_text
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.log.declaration import Log, refuse_endless, trace_of_rows
from pytest_fcl.logic.log.formats import SUFFIXES, read_recording, suffix_of
from pytest_fcl.logic.log.rows import Rows
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.logic.trace.validation import never_listed
from pytest_fcl.spec.load import draft_spec
from pytest_fcl.spec.lookup import shown
from pytest_fcl.spec.specification import Spec

_LARGE_BYTES = 10_000_000
_FIRST_ROWS = 50_000
"""So many rows of a large log are read first, to refuse at once a log past the limit."""


class Recording(NamedTuple):
    spec: Spec
    mistakes: list[Mistake]
    trace: Trace | None
    """None if the spec has mistakes."""
    warnings: list[str]


def list_recordings(paths: Iterable[Path]) -> tuple[list[Path], list[str]]:
    """The files, each once, with a folder's in the order of their names; and warnings."""
    files: dict[Path, Path] = {}
    warnings = []
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = [one for one in sorted(path.rglob("*")) if _is_visible_file(one, path)]
            found = [one for one in inside if suffix_of(one) in SUFFIXES]
            if not found:
                raise TraceError(f"{shown(path)} has no {', '.join(SUFFIXES)} file.")
            others = [one.name for one in inside if suffix_of(one) not in SUFFIXES]
            if others:
                names = ", ".join(others[:5]) + (", ..." if len(others) > 5 else "")
                warnings.append(f"warning: Not read in {shown(path)}, for their suffix: {names}")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values()), warnings


def _is_visible_file(path: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return not (is_hidden or path.is_dir())


def open_recording(spec_path: Path, path: Path) -> Recording:
    """The names come from the architecture if there is one, and else from the file."""
    architecture = log = None
    with suppress(FclError):  # The spec is read again below, and then raises it.
        draft, _ = draft_spec(spec_path, Schema())
        architecture, log = draft.architecture, draft.log
    mentioned = f"time {read_text(spec_path)}".casefold()

    def is_wanted(column: str) -> bool:
        return all(name in mentioned for name in column.casefold().split("."))

    path = Path(shown(path))
    if log and path.is_file() and path.stat().st_size > _LARGE_BYTES:
        _screen(spec_path, read_recording(path, None, is_wanted, _FIRST_ROWS))
    read = read_recording(path, architecture.schema if architecture else None, is_wanted)
    if isinstance(read, Trace):
        spec, mistakes = draft_spec(spec_path, read.schema)
        if architecture and not mistakes:
            _require_listed(spec, read)
        return Recording(spec, mistakes, None if mistakes else read, [])
    if architecture:
        rule = f"{shown(spec_path)} has an architecture, and so judges only the trace format"
        ways = "Write a spec with `log` and no `architecture` for it"
        other = "have `Manager(record=FILE)` write the run in that format"
        raise TraceError(f"{path} is a table, but {rule}. {ways}, or {other}.")
    return _open_table(spec_path, read)


def _screen(spec_path: Path, first_rows: Trace | Rows) -> None:
    if isinstance(first_rows, Rows):
        spec, mistakes = draft_spec(spec_path, first_rows.schema)
        if spec.log and not mistakes:
            refuse_endless(first_rows, spec.log)


def _require_listed(spec: Spec, trace: Trace) -> None:
    for constraint in spec.constraints:
        problem = never_listed(constraint.formula, trace.members, trace.has_ensembles)
        if problem:
            raise TraceError(f"{trace.locate(0)}: {problem}")


def _open_table(spec_path: Path, rows: Rows) -> Recording:
    spec, mistakes = draft_spec(spec_path, rows.schema)
    if mistakes:
        return Recording(spec, [_with_cause(one, rows) for one in mistakes], None, [])
    warnings = [f"warning: {rows.note}"] if rows.note else []
    return Recording(spec, [], trace_of_rows(rows, spec.log or Log()), warnings)


def _with_cause(mistake: Mistake, rows: Rows) -> Mistake:
    """The spec may only seem wrong, if the header was mistaken or one cell made a column text."""
    causes = [rows.note] if rows.note else []
    if "a string" in mistake.message:
        words = re.findall(r"(?<=`)[^`]+(?=`)|\w+", mistake.span.text.casefold())
        columns = [name for name in rows.first_texts if name.casefold().rpartition(".")[2] in words]
        causes += map(rows.why_text, columns)
    return Mistake(mistake.span, " ".join([mistake.message, *causes]))
