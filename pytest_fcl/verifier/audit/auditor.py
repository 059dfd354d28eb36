"""Runs every spoiled AM, and tells which ones the spec accepts and what they cost."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing

from pytest_fcl.errors import FclError
from pytest_fcl.figures import count
from pytest_fcl.limits import usable_cores
from pytest_fcl.report.audit import Audit, Survivor
from pytest_fcl.report.comparison import Difference, rounded, tell_lost
from pytest_fcl.report.model import Report
from pytest_fcl.spec.specification import Goal
from pytest_fcl.verifier.audit.baseline import Baseline
from pytest_fcl.verifier.audit.remedies import Remedies
from pytest_fcl.verifier.audit.spoilers import spoilers_of
from pytest_fcl.verifier.audit.trial import Trial, run_trial
from pytest_fcl.verifier.evidence import RISK
from pytest_fcl.verifier.executors import GrowingWorkers
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.paired import lost_share, paired_difference, values_of
from pytest_fcl.verifier.verify import verify_on
from pytest_fcl.verifier.workers import Recorder


def audit(job: Job, show_progress: Callable[[str, int, int, str], None] = lambda *_: None) -> Audit:
    with closing(GrowingWorkers(job, usable_cores())) as workers:
        recorder = Recorder(workers)
        report = verify_on(job, recorder)
        _refuse_unfit(job, report)
        good = Baseline(job, workers, {plan.slug: recorder.sample(plan) for plan in job.plans})

        assert job.spec.architecture
        assert report.architecture_coverage
        spoilers = list(spoilers_of(job.spec.architecture, report.architecture_coverage.ensembles))
        trials: list[Trial] = []
        for trial in workers.map(run_trial, map(good.trial_of, spoilers)):
            trials.append(trial)
            show_progress("audit", len(trials), len(spoilers), "spoiled AMs")

        accepted = [trial for trial in trials if not trial.caught and not good.acts_like(trial)]
        # The spoiled AMs share the risk, so only 1 audit in 20 takes noise for harm.
        confidence = 1 - RISK / len(spoilers)
        weighed = [(_weigh(trial, good, confidence), trial) for trial in accepted]
        weighed.sort(key=lambda pair: _harm(pair[0], job.spec.goals), reverse=True)

        result = _summary(job, report, trials, [survivor for survivor, _ in weighed])
        if weighed:
            show_progress("audit", len(trials), len(spoilers), "spoiled AMs; seeking remedies")
            remedies = Remedies(job, good)
            for survivor, trial in weighed:
                survivor.remedy = remedies.find(survivor, trial)
            result.checked_runs = remedies.checked_runs
        result.runs = sum(report.runs.values()) + good.runs + sum(trial.runs for trial in trials)
        return result


def _refuse_unfit(job: Job, report: Report) -> None:
    if not report.valid:
        why = [error.message for error in report.errors]
        why = why or [f"To see why: {shlex.join(job.command)}"]
        raise FclError("\n".join([f"An audit needs a valid AM. {report.verdict}", *why]))
    for goal in job.spec.goals[:1]:
        if all(means.get(goal.metric) is None for means in report.metrics.values()):
            raise FclError(f"No run reported the metric `{goal.metric}`, which is the goal.")


def _weigh(trial: Trial, good: Baseline, confidence: float) -> Survivor:
    """Compare a spoiled AM's metrics with the good one's, seed by seed."""
    survivor = Survivor(
        description=trial.spoiler.description,
        ensemble=trial.spoiler.change.ensemble,
        harmful=False,
        effect="No metric changes beyond the noise.",
        differences={},
        undecided=sorted(trial.undecided),
    )
    for metric in good.metrics:
        values = values_of(good.records, metric), values_of(trial.records, metric)
        difference = paired_difference(*values, confidence)
        if difference:
            survivor.differences[metric] = difference
    changes = [
        _tell_change(metric, difference)
        for metric, difference in survivor.differences.items()
        if difference.is_certain
    ]
    if changes:
        survivor.effect = "; ".join(changes) + "."

    for goal in trial.job.spec.goals[:1]:
        values = values_of(good.records, goal.metric), values_of(trial.records, goal.metric)
        lost = lost_share(*values, confidence)
        difference = survivor.differences.get(goal.metric)
        if lost:
            survivor.harmful = True
            survivor.effect = f"`{goal.metric}` has {tell_lost(lost)}. {survivor.effect}"
        elif difference:
            survivor.harmful = difference.is_worse(goal.maximize)
    return survivor


def _tell_change(metric: str, difference: Difference) -> str:
    before, after = difference.base, difference.base + difference.mean
    change = "rises" if difference.mean > 0 else "falls"
    if before > 0:
        change += f" by {rounded(100 * abs(difference.mean) / before, 2)}%,"
    return f"`{metric}` {change} from {rounded(before)} to {rounded(after)}"


def _harm(survivor: Survivor, goals: Sequence[Goal]) -> tuple[bool, float]:
    """The greater, the worse. Without a goal, any change counts."""
    if not goals:
        changes = [one for one in survivor.differences.values() if one.is_certain]
        return False, max((abs(one.mean) / (abs(one.base) or 1) for one in changes), default=0)
    difference = survivor.differences.get(goals[0].metric)
    if not difference or difference.lost:
        return survivor.harmful, math.inf
    return survivor.harmful, -difference.mean if goals[0].maximize else difference.mean


def _summary(job: Job, report: Report, trials: list[Trial], survivors: list[Survivor]) -> Audit:
    caught = [trial.caught for trial in trials if trial.caught]
    deciding = [one.slug for one in job.spec.constraints if not one.is_advice]
    deciding += [one.slug for one in job.spec.targets]
    catches = Counter(slug for one in caught for slug in one.constraints)
    useful_states = {one.state for one in caught}
    assert report.am
    result = Audit(
        verdict="",
        am=report.am.name,
        spec=report.spec,
        goal=next((f"{way} {metric}" for metric, way in report.goals.items()), None),
        survivors=survivors,
        caught=caught,
        unchanged=len(trials) - len(survivors) - len(caught),
        catches={slug: catches[slug] for slug in deciding},
        idle_constraints=[slug for slug in deciding if not catches[slug]],
        idle_states=[one.name for one in job.plans[1:] if one.name not in useful_states],
    )
    result.verdict = _verdict(result)
    return result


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
