"""`pytest-fcl audit` and `pytest-fcl compare`: the commands that make runs."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from pytest_fcl.am.file import AmFile
from pytest_fcl.cli import Exit
from pytest_fcl.errors import FclError, printable
from pytest_fcl.report.audit import audit_lines
from pytest_fcl.report.comparison import comparison_lines
from pytest_fcl.report.model import error_of
from pytest_fcl.report.output_files import OutputFiles, Result, output_files
from pytest_fcl.report.progress import Progress
from pytest_fcl.spec.lookup import add_pytest_paths, choose_spec
from pytest_fcl.verifier.audit.auditor import audit
from pytest_fcl.verifier.compare import compare
from pytest_fcl.verifier.job import Job, make_job
from pytest_fcl.verifier.run_options import read_run_options


def run_audit(options: Namespace) -> Exit:
    with _begun_files(options, [options.am]) as files:
        job = _job(options, options.am)
        if options.strict and not job.spec.goals:
            raise FclError(
                "--strict needs a goal to measure harm by. "
                f"Add `minimize METRIC` or `maximize METRIC` to {job.spec.path.name}."
            )
        with closing(Progress(shown=True)) as progress:
            result = audit(job, progress.show)
        _publish(result, audit_lines(result), files)
    if options.strict and result.harmful:
        return Exit.WARNINGS
    return Exit.DONE


def run_compare(options: Namespace) -> Exit:
    with _begun_files(options, options.ams) as files:
        job = _job(options, options.ams[0])
        jobs = [replace(job, am=am) for am in _read_ams(options.ams)]
        with closing(Progress(shown=True)) as progress:
            result = compare(jobs, progress.show)
        _publish(result, comparison_lines(result), files)
    if result.errors:
        raise FclError("\n".join(error.message for error in result.errors))
    return Exit.DONE


def _job(options: Namespace, am: Path) -> Job:
    run_options = read_run_options("--{}", options.runs, options.seed)
    add_pytest_paths()
    return make_job(am, choose_spec(options.spec), run_options)


def _read_ams(paths: list[Path]) -> list[AmFile]:
    """Each gets a name of its own: its file's, or else its path."""
    if len(paths) < 2:
        raise FclError("Name at least two AMs to compare.")
    for path in paths:
        if paths.count(path) > 1:
            raise FclError(f"{path} is named twice.")
    ams = [AmFile.read(path.expanduser()) for path in paths]
    if len({am.name for am in ams}) == len(ams):
        return ams
    return [replace(am, name=str(path)) for am, path in zip(ams, paths, strict=True)]


@contextmanager
def _begun_files(options: Namespace, ams: list[Path]) -> Iterator[OutputFiles]:
    files = output_files(options.command, options.report, options.html, inputs=ams)
    try:
        files.begin()
        yield files
    except FclError as error:
        files.abandon(error_of(error))
        raise


def _publish(result: Result, lines: Iterable[str], files: OutputFiles) -> None:
    files.write_json(result)
    files.write_page(result)
    print(printable("\n".join(lines)))
