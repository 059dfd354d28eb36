"""`pytest-fcl compare`"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from pytest_fcl.am.file import AmFile
from pytest_fcl.cli import Exit
from pytest_fcl.cli.results import job_of, publishing
from pytest_fcl.errors import FclError
from pytest_fcl.report.comparison import Comparison, comparison_lines
from pytest_fcl.verifier.compare import compare


def run(options: Namespace) -> Exit:
    with publishing(options, options.ams, Comparison, "comparison.html.jinja") as publisher:
        job = job_of(options, options.ams[0])
        jobs = [replace(job, am=am) for am in _read_ams(options.ams)]
        result = compare(jobs, publisher.progress.show)
        publisher.publish(result, comparison_lines(result))
    if result.errors:
        raise FclError("\n".join(error.message for error in result.errors))
    return Exit.DONE


def _read_ams(paths: list[Path]) -> list[AmFile]:
    """Each gets a name of its own: its file's, or else its path."""
    if len(paths) < 2:
        raise FclError("Name at least two AMs to compare.")
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise FclError(f"{twice[0]} is named twice.")
    ams = [AmFile.read(path.expanduser()) for path in paths]
    if len({am.name for am in ams}) == len(ams):
        return ams
    return [replace(am, name=str(path)) for am, path in zip(ams, paths, strict=True)]
