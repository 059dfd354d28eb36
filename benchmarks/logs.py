"""The service's five requirements, on a long log."""

import io
import runpy
from collections.abc import Iterator

from benchmarks.commands import project
from benchmarks.measure import ROOT, Cost, Row, command, unit_e

EXAMPLE = ROOT / "examples/service"
ROWS = 1_000_000


def judged(rows: int, spec: str, status: int = 0) -> Cost:
    """About ten components are alive at a time: five hosts, and five or six requests."""
    log = io.StringIO()
    runpy.run_path(str(EXAMPLE / "make_log.py"))["write_log"](log, requests=rows // 2)
    with project({"log.csv": log.getvalue(), "log.fcdsl": spec}) as folder:
        words = "pytest", "--spec=log.fcdsl", "--fcl-trace=log.csv"
        return command(folder, *words, status=status, repeats=2)


def rows() -> Iterator[Row]:
    spec = (EXAMPLE / "service.fcdsl").read_text(encoding="utf-8")
    small, large = judged(ROWS // 10, spec), judged(ROWS, spec)
    endless = judged(ROWS // 10, spec.replace(' until event == "response"', ""), status=4)
    e = min(unit_e() for _ in range(3))
    work = f"A CSV log of {ROWS:,} rows, five requirements"
    yield Row(work, f"{large.cpu:.2f} s; E {e:.3f} s", large.cpu / e, "E", at_most=40)
    yield Row("Its peak memory", "", large.megabytes, "MB", at_most=1000)
    growth = large.cpu / small.cpu
    yield Row("Beside a tenth of it", f"{small.cpu:.2f} s", growth, "× a tenth", at_most=12)
    yield Row("That tenth without `until`, refused", f"{endless.cpu:.2f} s", endless.cpu / e, "E")
