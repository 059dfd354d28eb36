"""Monitors a run as it goes: for the AM's obligations, and to stop at a certain violation."""

from typing import Any

from msgspec.structs import asdict

from pytest_fcl.adaptation.observer import Observation
from pytest_fcl.spec.model import Architecture, Constraint


class Watcher:
    """Of one run. If neither use is asked for, it does nothing and the monitor is not loaded."""

    def __init__(
        self, architecture: Architecture, constraints: tuple[Constraint, ...], stop_early: bool
    ) -> None:
        self.violated = False
        """A constraint that must hold in every run is certainly broken."""
        self._tells_obligations = architecture.interface.sees_obligations
        self._decisive = {one.sentence for one in constraints if stop_early and one.share is None}
        self._watch = None
        if self._tells_obligations or self._decisive:
            from pytest_fcl.logic.monitor.watch import Watch

            watched = [
                (one.sentence, one.formula)
                for one in constraints
                if self._tells_obligations or one.sentence in self._decisive
            ]
            attributes = [each for one in architecture.components for each in one.attributes]
            hidden = {attribute.path for attribute in attributes if attribute.hidden}
            self._watch = Watch(watched, architecture.schema, hidden=hidden)

    def obligations(self, observation: Observation) -> list[dict[str, Any]] | None:
        if not self._watch or not self._tells_obligations:
            return None
        return [
            asdict(one) for one in self._watch.outlook(observation.step, observation.step_limit)
        ]

    def note(self, step: dict[str, Any]) -> None:
        if self._watch:
            violations = [one for one in self._watch.step(step) if not one.unreadable]
            self.violated |= any(one.constraint in self._decisive for one in violations)
