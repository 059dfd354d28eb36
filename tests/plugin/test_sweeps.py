"""Many runs: rare faults, shares, targets and coverage."""

from random import Random

import pytest

from pytest_fcl.figures import percent
from tests.plugin import lamps

RARE = lamps.am('"dark" if environment.room.luck < 0.005 else "lit"')
MOSTLY = lamps.am('"lit" if environment.room.luck < 0.8 else "dark"')
SAMPLED = """
initial state "Night"
  runs: 20
constraint "Half." as half in 50% of runs
  eventually |Lit| == 2
constraint "Nearly all." as nearly-all in 95% of runs
  eventually |Lit| == 2
target "Modest." as modest mean lit <= 7.9
target "Bright." as bright min lit >= 1
target "Absent." as absent mean absent <= 1
"""
VACUOUS = {
    "antecedent": "room.luck > 2 implies |Lit| == 0",
    "empty-set": "forall l in Spare: l.watts > 99",
    "empty-filter": "forall l in {x in Lamps | x.watts > 99}: eventually l in Dark",
    "empty-window": "MAX == 0 implies within(MAX, MAX) |Dark| == 2",
}


def test_a_fault_on_one_seed_in_200_is_found_and_reproduced(verify, run_pytest):
    state = 'initial state "Night"\n  runs: 600\n  steps: 2..5\n  lamps: [1, 2]\n'
    sweep = verify(RARE, "--fcl-no-am-coverage", **lamps.project(state + lamps.GETS_LIT))
    found = sweep.item("gets-lit")
    (example,) = found.violations
    assert 1 <= found.failed_runs <= 10
    assert sweep.report.am.coverage is None
    steps, count = example.parameters["steps"], example.parameters["lamps"]
    assert f"Seed {example.seed} (steps {steps}, lamps {count}):" in found.message

    again = run_pytest(sweep.folder, *lamps.printed_arguments(found)).item("gets-lit")
    assert (again.runs, again.failed_runs) == (1, 1)
    assert again.violations[0].story == example.story
    assert again.violations[0].parameters == example.parameters


@pytest.fixture(scope="module")
def sampled(verify):
    # Seed 9004 is unlucky, and must not count.
    return verify(MOSTLY, "--fcl-extra-case=night:9004", **lamps.project(SAMPLED))


def test_a_share_is_judged_on_the_sample_with_an_interval(sampled):
    runs = sampled.item("half").runs
    held = sum(Random(seed).random() < 0.8 for seed in range(runs))
    assert Random(9004).random() >= 0.8
    half, most = sampled.item("half"), sampled.item("nearly-all")
    assert (half.outcome, most.outcome) == ("passed", "failed")
    assert (most.runs, most.failed_runs, sampled.item("loads").runs) == (
        runs,
        runs - held,
        runs + 1,
    )
    assert most.rate.low < most.rate.observed == held / runs < most.rate.high
    assert f"so it held in {percent(held / runs)} (" in most.violations[0].story
    assert f"half held in {percent(held / runs)} of the runs (" in sampled.output


def test_targets_are_items(sampled):
    assert sampled.item("modest").outcome == "passed"
    assert sampled.item("modest").observed == sampled.report.metrics["Night"]["lit"]
    assert "The min of lit is 0, over" in sampled.item("bright").message
    assert sampled.item("absent").outcome == "failed"
    assert " runs has a value for absent" in sampled.item("absent").message


def test_a_failed_share_is_reproduced_on_its_whole_sample(sampled, run_pytest, tmp_path):
    lamps.write(tmp_path, MOSTLY, SAMPLED)
    again = run_pytest(tmp_path, *lamps.printed_arguments(sampled.item("nearly-all")))
    assert again.item("nearly-all").message == sampled.item("nearly-all").message
    assert again.slugs("failed") == {"nearly-all"}


def test_a_single_case_decides_no_share_and_no_target(verify):
    run = verify(lamps.am(), "--fcl-case=night:1", **lamps.project(SAMPLED))
    assert (run.status, run.report.valid, run.slugs("passed")) == (0, False, lamps.GENERIC)
    assert "5 items skipped. Left out: a share or a target needs a sample" in run.output
    assert not run.slugs("failed")


@pytest.fixture(scope="module")
def covered(verify):
    constraints = [f'constraint "{slug}"\n  {formula}\n' for slug, formula in VACUOUS.items()]
    constraints.append('constraint "soon"\n  within(1, 3) |Lit| == 2\n')
    before = "if step > 99:\n    print('late')\ngetattr(components[0], 'volts', 0)"
    source = lamps.am('"lit" if step > 1 else "dark"', before)
    return verify(source, *lamps.HTML, **lamps.project(lamps.STATE + "".join(constraints)))


@pytest.mark.parametrize("slug", VACUOUS)
def test_a_vacuous_pass_is_called_that(covered, slug):
    item = covered.item(slug)
    assert item.outcome == "passed"
    assert item.coverage.vacuous
    assert f"Vacuous pass: night::{slug}: {item.coverage.vacuous}" in covered.output


def test_coverage_of_constraints_architecture_and_am(covered):
    soon, report = covered.item("soon").coverage, covered.report
    assert (soon.triggers, soon.vacuous) == (6, None)
    assert soon.closest_call.startswith("Seed 1")
    assert report.architecture_coverage.ensembles == {"Lit": 36, "Dark": 12, "Spare": 0}
    (move,) = report.architecture_coverage.moves
    assert (move.source, move.target, move.count) == ("Dark", "Lit", 12)
    assert (report.am.coverage.missing_lines, report.am.coverage.missing_branches) == (
        [7],
        [(6, 7)],
    )
    assert report.missing_names == ["Lamp.volts"]
    assert (
        "Coverage: 1 of 5 constraints put to the test; 2 of 3 ensembles used, "
        "with 1 distinct move; 8 of 9 lines and 3 of 4 branches of the AM"
    ) in covered.output


def test_the_html_page_has_our_section_and_stands_alone(covered):
    page = (covered.folder / "report.html").read_text(encoding="utf-8")
    outcome, risk = covered.report.verdict.split(". ")
    assert outcome in page
    assert risk in page
    assert not (covered.folder / "assets").exists()
