"""All that the AM's side is told before the first step, as plain data."""

from typing import Any

from pytest_fcl.am.base_class import base_class_source, type_names
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.layout import Shape, entries_of, shape_of
from pytest_fcl.spec.specification import Architecture


def make_briefing(architecture: Architecture, am: AmFile) -> dict[str, Any]:
    interface = architecture.interface
    shown = [entry for entry in entries_of(architecture) if entry.shown]
    return {
        "file": am.name,
        "source": am.source,
        "class_name": interface.class_name,
        "base_name": interface.base_name,
        "base_modules": list(interface.base_modules),
        "modules": {one.name: (one.package, one.source) for one in interface.modules},
        "methods": [assignment.method for assignment in architecture.assignments],
        "base_source": base_class_source(architecture),
        "type_names": type_names(architecture),
        "types": {one.type.name: _nesting(shape_of(one.type, hidden=False)) for one in shown},
        "entries": [(one.key, one.type.name, one.type.id_attribute) for one in shown],
        "beyond_control": [(one.name, one.is_list) for one in architecture.beyond_control],
    }


def _nesting(shape: Shape) -> dict[str, Any]:
    return {name: _nesting(part) for name, part in shape.items() if isinstance(part, dict)}
