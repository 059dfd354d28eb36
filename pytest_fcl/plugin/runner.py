"""Runs the items. The first one of an initial state has the runs made for all of them."""

import bdb
from collections.abc import Generator

import pytest

from pytest_fcl.plugin.delivery import Delivery
from pytest_fcl.plugin.job import Job
from pytest_fcl.plugin.nodes import ConstraintItem
from pytest_fcl.plugin.tallying import Tallying
from pytest_fcl.report.errors import error_of
from pytest_fcl.report.model import Error
from pytest_fcl.verifier.plan import Plan
from pytest_fcl.verifier.summary import summarise
from pytest_fcl.verifier.verdicts import StateVerdicts, unrun_item

_DELIVERY = pytest.StashKey[Delivery]()


class Runner:
    def __init__(self, job: Job, tallying: Tallying) -> None:
        self._job = job
        self._tallying = tallying
        self._verdicts: dict[str, StateVerdicts | Error] = {}

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not isinstance(item, ConstraintItem):
            return
        plan, is_first = item.plan, item.plan.slug not in self._verdicts
        if is_first:
            # This stays if pytest-timeout or the like breaks in, so that no other item tries again.
            interrupted = f"The runs of {plan.name} were interrupted."
            self._verdicts[plan.slug] = Error(kind="internal", message=interrupted)
            self._verdicts[plan.slug] = self._verify(plan)
        verdicts = self._verdicts[plan.slug]
        if isinstance(verdicts, Error):
            item.stash[_DELIVERY] = _undone_by(verdicts, item)
            return
        delivery = item.stash[_DELIVERY] = Delivery(verdicts.item(item.requirement))
        if delivery.item.outcome == "error":
            message = delivery.item.message
            delivery.error = Error(kind="trace" if self._job.recorded else "spec", message=message)
        if is_first:
            confinement = self._tallying.confinement
            delivery.summary = summarise(plan.name, verdicts.sample, verdicts.whole, confinement)

    def _verify(self, plan: Plan) -> StateVerdicts | Error:
        try:
            sample, whole = self._tallying.tallies(plan)
        except (bdb.BdbQuit, pytest.exit.Exception):
            pytest.exit("The debugger was left.")
        except Exception as exception:
            return error_of(exception)
        if whole.error:
            error = error_of(whole.error)
            return Error(kind=error.kind, message=f"{plan.name}: {error.message}")
        job = self._job
        am_name = job.am.name if job.am else "AM"
        declared = job.spec.architecture.metrics if job.spec.architecture else {}
        return StateVerdicts(plan, sample, whole, am_name, job.command, job.node_id(plan), declared)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> pytest.TestReport | None:
        """An error is reported for the setup, which is where pytest and JUnit look for one."""
        delivery = item.stash.get(_DELIVERY, None)
        if not delivery or call.excinfo:
            return None
        outcome, message = delivery.item.outcome, delivery.item.message
        if call.when != ("setup" if outcome == "error" else "call"):
            return None
        report = pytest.TestReport.from_item_and_call(item, call)
        delivery.put_on(report)
        if outcome == "skipped":
            path, line, _ = item.reportinfo()
            report.outcome, report.longrepr = "skipped", (str(path), (line or 0) + 1, message)
        elif outcome != "passed":
            report.outcome, report.longrepr = "failed", message
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """An xdist worker that has no item left helps the others with their runs."""
        result = yield
        if not session.config.getoption("maxfail"):
            items = (item for item in session.items if isinstance(item, ConstraintItem))
            for plan in {item.plan.slug: item.plan for item in items}.values():
                if plan.slug not in self._verdicts:
                    self._tallying.help_with(plan)
        return result


def _undone_by(error: Error, item: ConstraintItem) -> Delivery:
    """An initial state's error is told once, by its first item."""
    plan, requirement = item.plan, item.requirement
    if item is next(other for other in item.session.items if other.parent is item.parent):
        return Delivery(unrun_item(plan, requirement, "error", error.message), error=error)
    reason = "Undecided: an error stopped the runs."
    return Delivery(unrun_item(plan, requirement, "skipped", reason), error=error)
