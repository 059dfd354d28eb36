"""Runs the items. The first one of an initial state has it verified for all of them."""

import bdb
import json
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Self

import pytest
from msgspec import Struct, convert
from msgspec.structs import replace

from pytest_fcl.plugin.nodes import ConstraintItem
from pytest_fcl.plugin.sharing import FOLDER_KEY, Sharing, SharingWorker
from pytest_fcl.report.model import Error, Item, as_json, error_of
from pytest_fcl.report.progress import Progress
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.summary import StateResult, StateSummary, broken_off
from pytest_fcl.verifier.verify import verify_state
from pytest_fcl.verifier.workers import LocalWorker, Workers

_ATTRIBUTE = "fcl_delivery"


class Delivery(Struct):
    """Results travel as data on pytest's reports, so xdist needs no special case."""

    item: Item
    errors: list[Error]
    summary: StateSummary | None = None
    """With the first item of its initial state that a process runs."""

    def put_on(self, report: pytest.TestReport) -> None:
        setattr(report, _ATTRIBUTE, as_json(self))

    @classmethod
    def on(cls, report: pytest.TestReport) -> Self | None:
        text = getattr(report, _ATTRIBUTE, None)
        return convert(json.loads(text), cls) if text else None


_DELIVERY = pytest.StashKey[Delivery]()


class Runner:
    def __init__(self, config: pytest.Config, job: Job) -> None:
        self._job = job
        self._results: dict[str, StateResult] = {}
        self._xdist = getattr(config, "workerinput", {})
        self.confinement: Sequence[str] = ()
        if job.am:
            is_first_worker = self._xdist.get("workerid", "gw0") == "gw0"
            self._progress = Progress(shown=config.get_verbosity() >= 0 and is_first_worker)
            config.add_cleanup(self._progress.close)
            self._local = LocalWorker(job, config.hook.pytest_fcl_simulator, self._progress)
            config.add_cleanup(self._local.close)
            self.confinement = self._local.sweep.confinement

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not isinstance(item, ConstraintItem):
            return
        plan = item.plan
        is_first = plan.slug not in self._results
        if is_first:
            # This stays if pytest-timeout or the like breaks in, so that no other item tries again.
            interrupted = Error(
                kind="internal", message=f"The runs of {plan.name} were interrupted."
            )
            self._results[plan.slug] = broken_off(self._job, plan, interrupted)
            self._results[plan.slug] = self._verify(plan)
        result = self._results[plan.slug]
        verdict = next(one for one in result.items if one.slug == item.requirement.slug)
        errors = [
            error for error in result.errors if result.error or error.message == verdict.message
        ]
        if result.error and _is_first_selected(item):
            verdict = replace(verdict, outcome="error", message=result.error.message)
        item.stash[_DELIVERY] = Delivery(verdict, errors, result.summary if is_first else None)

    def _verify(self, plan: Plan) -> StateResult:
        try:
            if self._job.recorded:
                from pytest_fcl.verifier.recorded import verify_recorded

                if FOLDER_KEY in self._xdist:
                    return verify_recorded(self._job, plan, self._sharing(plan).map)
                return verify_recorded(self._job, plan)
            result = verify_state(self._job, plan, self._workers(plan), self._progress.show)
            self._progress.clear()
        except (bdb.BdbQuit, pytest.exit.Exception):
            pytest.exit("The debugger was left.")
        except Exception as exception:
            return broken_off(self._job, plan, error_of(exception))
        return result

    def _workers(self, plan: Plan) -> Workers:
        if FOLDER_KEY not in self._xdist:
            return self._local
        return SharingWorker(self._local, self._sharing(plan))

    def _sharing(self, plan: Plan) -> Sharing:
        return Sharing(Path(self._xdist[FOLDER_KEY]) / plan.slug, self._xdist["workercount"])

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
        if outcome == "failed" and delivery.item.kind == "advice":
            outcome, message = "skipped", f"Advice not followed: {message}"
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
        if FOLDER_KEY in self._xdist and not session.config.getoption("maxfail"):
            items = (item for item in session.items if isinstance(item, ConstraintItem))
            for plan in {item.plan.slug: item.plan for item in items}.values():
                if plan.slug not in self._results:
                    self._verify(plan)
        return result


def _is_first_selected(item: pytest.Item) -> bool:
    """An initial state's error is reported on this item, since its first may be deselected."""
    return item is next(other for other in item.session.items if other.parent is item.parent)
