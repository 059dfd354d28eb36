"""`pytest-fcl audit`"""

from argparse import Namespace

from pytest_fcl.cli import Exit
from pytest_fcl.cli.results import job_of, publishing
from pytest_fcl.errors import FclError
from pytest_fcl.report.audit import Audit, audit_lines
from pytest_fcl.verifier.audit.auditor import audit


def run(options: Namespace) -> Exit:
    with publishing(options, [options.am], Audit, "audit.html.jinja") as publisher:
        job = job_of(options, options.am)
        if options.strict and not job.spec.goals:
            raise FclError(
                "--strict needs a goal to measure harm by. "
                f"Add `minimize METRIC` or `maximize METRIC` to {job.spec.path.name}."
            )
        result = audit(job, publisher.progress.show)
        publisher.publish(result, audit_lines(result))
    return Exit.WARNINGS if options.strict and result.harmful else Exit.DONE
