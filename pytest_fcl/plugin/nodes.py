"""Collection: one item for each constraint and initial state."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_fcl.verifier.job import GenericConstraint, Job, Plan, Requirement


def nodes_of(job: Job) -> dict[str, tuple[Plan, Requirement]]:
    """All the items, by node id."""
    return {
        f"{job.node_id(plan)}::{requirement.slug}": (plan, requirement)
        for plan in job.plans
        for requirement in job.requirements
    }


class SpecNode(pytest.Collector):
    """Not a `pytest.File`, as pytest would then tie ids and conftests to the spec's folder."""

    def __init__(self, *, job: Job, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._job = job

    def collect(self) -> Iterator["StateNode"]:
        for plan in self._job.plans:
            yield StateNode.from_parent(self, name=plan.slug, job=self._job, plan=plan)


class StateNode(pytest.Collector):
    def __init__(self, *, job: Job, plan: Plan, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._job = job
        self._plan = plan

    def collect(self) -> Iterator["ConstraintItem"]:
        for requirement in self._job.requirements:
            yield ConstraintItem.from_parent(
                self,
                name=requirement.slug,
                spec=self._job.spec.path,
                plan=self._plan,
                requirement=requirement,
            )


class ConstraintItem(pytest.Item):
    def __init__(self, *, spec: Path, plan: Plan, requirement: Requirement, **arguments: Any):
        super().__init__(**arguments)
        self._spec = spec
        self.plan = plan
        self.requirement = requirement
        self.add_marker("fcl")

    def runtest(self) -> None:
        """The runner puts the verdict on the report. An exception would only add a traceback."""

    def reportinfo(self) -> tuple[Path, int, str]:
        line = 0
        if not isinstance(self.requirement, GenericConstraint):
            line = self.requirement.span.line - 1
        return self._spec, line, f"{self.plan.slug}::{self.name}"


class Collection:
    def __init__(self, job: Job, node_ids: list[str]) -> None:
        self._job = job
        self._selections = [node_id.split("::")[1:] for node_id in node_ids]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            name, folder = self._job.node_name, collector.config.invocation_params.dir
            node = SpecNode.from_parent(
                collector, name=name, nodeid=name, path=folder, job=self._job
            )
            report.result.append(node)
        return report

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        unwanted = [item for item in items if self._selections and not self._is_wanted(item)]
        if unwanted:
            items[:] = filter(self._is_wanted, items)
            config.hook.pytest_deselected(items=unwanted)

    def _is_wanted(self, item: pytest.Item) -> bool:
        if not isinstance(item, ConstraintItem):
            return True
        names = [item.plan.slug, item.name]
        return any(names[: len(selection)] == selection for selection in self._selections)
