"""What `audit` and `compare` share: their job, their progress, and the forms of their result."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_fcl.errors import FclError, printable
from pytest_fcl.files import refuse_to_replace, write_atomically
from pytest_fcl.report.audit import Audit
from pytest_fcl.report.comparison import Comparison
from pytest_fcl.report.model import as_json, error_of
from pytest_fcl.report.progress import Progress
from pytest_fcl.spec.lookup import add_pytest_paths, choose_spec
from pytest_fcl.verifier.job import Job, make_job
from pytest_fcl.verifier.run_options import read_run_options

_UNFINISHED = "No verdict: the command did not finish."


def job_of(options: Namespace, am: Path) -> Job:
    run_options = read_run_options("--{}", options.runs, options.seed)
    add_pytest_paths()
    return make_job(am, choose_spec(options.spec), run_options)


class Publisher:
    def __init__(self, options: Namespace, template: str) -> None:
        self._json, self._page, self._template = options.report, options.html, template
        self.progress = Progress(shown=True)

    def publish(self, result: Audit | Comparison, lines: Iterable[str]) -> None:
        self.progress.clear()
        self.write(result)
        print(printable("\n".join(lines)))

    def write(self, result: Audit | Comparison) -> None:
        if self._json:
            write_atomically(self._json, as_json(result, indent=1) + "\n")
        if self._page:
            from pytest_fcl.report.html import render

            write_atomically(self._page, render(self._template, result=result))


@contextmanager
def publishing(
    options: Namespace, ams: list[Path], kind: type[Audit | Comparison], template: str
) -> Iterator[Publisher]:
    """The files are replaced at once, so that no earlier result is taken for this one."""
    for path in filter(None, (options.report, options.html)):
        refuse_to_replace(path, ams)
    if options.report and options.html and options.report.resolve() == options.html.resolve():
        raise FclError("--report and --html need a file each.")
    publisher = Publisher(options, template)
    try:
        if all(_can_be_rewritten(path) for path in (options.report, options.html) if path):
            publisher.write(kind(verdict=_UNFINISHED))
        if options.mistake:
            raise FclError(options.mistake)
        yield publisher
    except FclError as error:
        with suppress(FclError):  # the first error is the one to tell
            publisher.write(kind(verdict=_UNFINISHED, errors=[error_of(error)]))
        raise
    finally:
        publisher.progress.clear()
        publisher.progress.close()


def _can_be_rewritten(path: Path) -> bool:
    """A pipe's reader would get both results."""
    return not (path.is_fifo() or path.is_char_device())
