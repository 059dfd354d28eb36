"""Runs every spoiled AM, and tells which ones the spec accepts and what they cost."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing

from pytest_fcl.errors import FclError, SimulatorError, TraceError
from pytest_fcl.figures import count
from pytest_fcl.limits import usable_cores
from pytest_fcl.report.audit import Audit, Caught, Survivor
from pytest_fcl.report.comparison import Difference, rounded, tell_lost
from pytest_fcl.report.model import Report
from pytest_fcl.verifier.audit.remedies import Remedies
from pytest_fcl.verifier.audit.spoilers import Spoiler, spoilers_of
from pytest_fcl.verifier.audit.trial import Trial
from pytest_fcl.verifier.evidence import RISK
from pytest_fcl.verifier.executors import GrowingWorkers
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.paired import lost_share, paired_difference
from pytest_fcl.verifier.verify import verify_on
from pytest_fcl.verifier.workers import Recorder

_SECONDS_ALONE = 15.0
"""Most batches of an audit are small, so only a slow simulator gains by more cores."""


def audit(job: Job, show_progress: Callable[[str, int, int, str], None] = lambda *_: None) -> Audit:
    with closing(GrowingWorkers(job, usable_cores(), seconds_alone=_SECONDS_ALONE)) as workers:
        recorder = Recorder(workers)
        report = verify_on(job, recorder)
        if not report.valid:
            why = [error.message for error in report.errors]
            why = why or [f"To see why: {shlex.join(job.command)}"]
            raise FclError("\n".join([f"An audit needs a valid AM. {report.verdict}", *why]))
        assert job.spec.architecture
        assert report.architecture_coverage
        spoilers = list(spoilers_of(job.spec.architecture, report.architecture_coverage.ensembles))
        good = Trial(job, workers, records={plan.slug: recorder.sample(plan) for plan in job.plans})
        auditor = _Auditor(job, good, report, len(spoilers))
        for done, spoiler in enumerate(spoilers):
            show_progress("audit", done, len(spoilers), "spoiled AMs")
            auditor.try_out(spoiler)
        show_progress("audit", len(spoilers), len(spoilers), "spoiled AMs; seeking remedies")
        return auditor.result()


class _Auditor:
    def __init__(self, job: Job, good: Trial, report: Report, spoilers: int) -> None:
        self._job, self._report = job, report
        self._goal = job.spec.goals[0] if job.spec.goals else None
        self._metrics = list(dict.fromkeys(name for one in report.metrics.values() for name in one))
        means = report.metrics.values()
        if self._goal and all(one.get(self._goal.metric) is None for one in means):
            raise FclError(f"No run reported the metric `{self._goal.metric}`, which is the goal.")
        self._confidence = 1 - RISK / spoilers
        """The spoiled AMs share the risk, so only 1 audit in 20 takes noise for harm."""
        self._good = good
        self._survivors: list[tuple[float, Survivor, Trial]] = []
        self._caught: list[Caught] = []
        self._unchanged = 0
        self._trials = [self._good]

    def try_out(self, spoiler: Spoiler) -> None:
        trial = self._good.spoiled(spoiler)
        caught = Caught(description=spoiler.description, ensemble=spoiler.change.ensemble)
        try:
            if catch := trial.judge(self._good):
                caught.state, caught.constraints = catch.state, sorted(catch.slugs)
                caught.undecided = catch.is_undecided
                self._caught.append(caught)
            else:
                self._weigh(spoiler, trial)
        except (SimulatorError, TraceError) as error:
            caught.error = str(error)
            self._caught.append(caught)
        self._trials.append(trial)

    def _weigh(self, spoiler: Spoiler, trial: Trial) -> None:
        if trial.acts_like(self._good):
            self._unchanged += 1
            return
        differences = {}
        for metric in self._metrics:
            values = self._good.values(metric), trial.values(metric)
            if difference := paired_difference(*values, self._confidence):
                differences[metric] = difference
        survivor = Survivor(
            description=spoiler.description,
            ensemble=spoiler.change.ensemble,
            harmful=False,
            effect=_effect(differences, [goal.metric for goal in self._job.spec.goals]),
            differences=differences,
        )
        self._survivors.append((self._harm(survivor, trial), survivor, trial))

    def _harm(self, survivor: Survivor, trial: Trial) -> float:
        """The greater, the worse. Without a goal, any change counts."""
        if not self._goal:
            changes = [one for one in survivor.differences.values() if one.is_certain]
            return max((abs(one.mean) / (abs(one.base) or 1) for one in changes), default=0)
        metric, maximize = self._goal.metric, self._goal.maximize
        lost = lost_share(self._good.values(metric), trial.values(metric), self._confidence)
        if lost:
            survivor.harmful = True
            survivor.effect = f"`{metric}` has {tell_lost(lost)}. {survivor.effect}"
            return math.inf
        difference = survivor.differences.get(metric)
        if not difference:
            return 0
        survivor.harmful = difference.is_worse(maximize)
        return -difference.mean if maximize else difference.mean

    def result(self) -> Audit:
        self._survivors.sort(key=lambda entry: (not entry[1].harmful, -entry[0]))
        checked_runs = self._find_remedies()
        spec = self._job.spec
        deciding = [one.slug for one in spec.constraints if not one.is_advice]
        deciding += [one.slug for one in spec.targets]
        catches = Counter(slug for one in self._caught for slug in one.constraints)
        useful_states = {one.state for one in self._caught}
        assert self._report.am
        result = Audit(
            verdict="",
            am=self._report.am.name,
            spec=self._report.spec,
            goal=next((f"{way} {metric}" for metric, way in self._report.goals.items()), None),
            survivors=[survivor for _, survivor, _ in self._survivors],
            caught=self._caught,
            unchanged=self._unchanged,
            catches={slug: catches[slug] for slug in deciding},
            idle_constraints=[slug for slug in deciding if not catches[slug]],
            idle_states=[one.name for one in self._job.plans[1:] if one.name not in useful_states],
            checked_runs=checked_runs,
            runs=sum(self._report.runs.values()) + sum(trial.runs for trial in self._trials),
        )
        result.verdict = _verdict(result)
        return result

    def _find_remedies(self) -> int:
        """Gives the number of the good AM's runs that they were checked on."""
        if not self._survivors:
            return 0
        remedies = Remedies(self._job, self._good)
        survivors = [(survivor, trial) for _, survivor, trial in self._survivors]
        for (survivor, _), remedy in zip(survivors, remedies.find(survivors), strict=True):
            survivor.remedy = remedy
        return remedies.checked_runs


def _effect(differences: dict[str, Difference], goals: Iterable[str]) -> str:
    """The goals come first."""
    told = []
    for metric in dict.fromkeys([*goals, *differences]):
        difference = differences.get(metric)
        if difference and difference.is_certain:
            base, after = difference.base, difference.base + difference.mean
            change = "rises" if difference.mean > 0 else "falls"
            if base > 0:
                change += f" by {rounded(100 * abs(difference.mean) / base, 2)}%,"
            told.append(f"`{metric}` {change} from {rounded(base)} to {rounded(after)}")
    return "; ".join(told) + "." if told else "No metric changes beyond the noise."


def _verdict(result: Audit) -> str:
    spoiled = count(len(result.survivors) + len(result.caught), "spoiled AM")
    verdict = f"{result.spec} accepts {len(result.survivors):,} of {spoiled}"
    if not result.survivors:
        return f"{verdict}."
    if result.goal:
        return f"{verdict}, {len(result.harmful):,} of them harmful to the goal ({result.goal})."
    return (
        f"{verdict}. To see which do harm, give it a goal: `minimize METRIC` or `maximize METRIC`."
    )
