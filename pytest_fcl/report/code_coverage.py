"""Which of the AM's lines and branches the runs reached, as coverage.py reckons them."""

import json
import tempfile
import warnings
from collections.abc import Collection
from pathlib import Path

import coverage

from pytest_fcl.report.model import CodeCoverage


def code_coverage(source: str, arcs: Collection[tuple[int, int]]) -> CodeCoverage | None:
    """None if the source is not Python."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        am, result = Path(folder).resolve() / "am.py", Path(folder) / "coverage.json"
        am.write_text(source, encoding="utf-8-sig")
        measurement = coverage.Coverage(data_file=None, config_file=False, branch=True)
        measurement.clear_exclude()
        measurement.get_data().add_arcs({str(am): arcs})
        try:
            measurement.json_report([str(am)], outfile=str(result))
        except (coverage.CoverageException, SyntaxError):
            return None
        finally:
            measurement.get_data().erase()
        (found,) = json.loads(result.read_bytes())["files"].values()
    return CodeCoverage(
        lines=sorted(found["executed_lines"] + found["missing_lines"]),
        missing_lines=found["missing_lines"],
        branches=found["summary"]["num_branches"],
        missing_branches=[(start, end) for start, end in found["missing_branches"]],
    )
