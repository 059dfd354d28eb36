"""Gathers the results, from this process or from xdist's workers, and gives them their forms."""

from collections.abc import Sequence
from typing import Any

import pytest

from pytest_fcl.errors import FclError, printable
from pytest_fcl.plugin.nodes import nodes_of
from pytest_fcl.plugin.runner import Delivery
from pytest_fcl.report.model import Error, Item, Outcome, Report
from pytest_fcl.report.output_files import OutputFiles
from pytest_fcl.report.terminal import summary_lines
from pytest_fcl.spec.lookup import introduced
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.summary import StateSummary, build_report
from pytest_fcl.verifier.verdicts import unrun_item


class Reporter:
    def __init__(self, job: Job, files: OutputFiles, confinement: Sequence[str]) -> None:
        self._job = job
        self._nodes = nodes_of(job)
        self._is_interrupted = False
        self._files = files
        self._confinement = confinement
        self._items: dict[str, Item] = {}
        self._summaries: dict[str, StateSummary] = {}
        self._errors: list[Error] = []
        self._report: Report | None = None

    def pytest_report_header(self) -> list[str]:
        job = self._job
        subject = "no AM"
        if job.am:
            subject = job.am.name
        elif job.recorded:
            subject = job.plans[0].name
        lines = [printable(f"fcl: {subject} against {introduced(job.spec.path)}")]
        if job.am:
            layers = ", ".join(self._confinement) or "none, the AM runs unconfined in this process"
            lines.append(f"fcl confinement: {layers}")
        return lines

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self._nodes:
            return
        delivery = Delivery.on(report)
        if delivery:
            self._items[report.nodeid] = delivery.item
            if delivery.summary:
                self._summaries[delivery.summary.name] = delivery.summary
            self._errors += delivery.errors
        elif report.skipped:
            self._overrule(report.nodeid, "skipped", "Undecided: another plugin skipped it.")
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            cause = crash.message if crash else report.longreprtext
            self._overrule(report.nodeid, "error", cause)
            self._errors.append(Error(kind="internal", message=f"{report.nodeid}: {cause}"))

    def _overrule(self, node_id: str, outcome: Outcome, message: str) -> None:
        self._items[node_id] = unrun_item(*self._nodes[node_id], outcome, message)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self._errors.append(Error(kind="internal", message="An xdist worker died."))

    def pytest_keyboard_interrupt(self) -> None:
        self._is_interrupted = True

    def pytest_internalerror(self, excrepr: object) -> None:
        self._errors.append(Error(kind="internal", message=str(excrepr)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        report = self._report = self._build()
        try:
            self._files.write_json(report)
        except FclError as error:
            report.errors.append(Error(kind="usage", message=str(error)))
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            if report.errors:
                session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
            elif not self._is_satisfied(report):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif not (self._items or session.exitstatus or session.config.option.collectonly):
                session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def _is_satisfied(self, report: Report) -> bool:
        """Whether the selected items leave nothing to mend."""
        deciding = [item for item in self._items.values() if item.decides]
        return all(item.outcome == "passed" for item in deciding) and not report.tests_nothing

    def _build(self) -> Report:
        job = self._job
        items = [
            self._items.get(node_id)
            or unrun_item(*node, "skipped", "Not selected, or not reached.")
            for node_id, node in self._nodes.items()
        ]
        summaries = [self._summaries[one.name] for one in job.plans if one.name in self._summaries]
        report = build_report(job, items, summaries, self._errors)
        if report.am and not summaries:
            report.am.confinement = list(self._confinement)
        if self._is_interrupted and not report.failures:
            report.valid, report.verdict = False, "No verdict: the verification was interrupted."
        return report

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        report = self._report
        if report is not None and not config.option.collectonly:
            terminalreporter.write_sep("=", "fcl")
            for line in summary_lines(report):
                terminalreporter.write_line(line)
            colour = "green" if report.valid else "yellow"
            if report.needs_mending:
                colour = "red"
            terminalreporter.write_line(report.verdict, bold=True, **{colour: True})

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        from pytest_fcl.report.html import render_section

        if self._report is not None:
            prefix.append(render_section(self._report))
