"""What makes an AM valid, and what the exit status says."""

import xml.etree.ElementTree as ET

import pytest

from tests.plugin import lamps

UNLUCKY = lamps.am('"lit" if environment.room.luck < 0.7 else "dark"', 'print("step", step)')
TWO_STATES = lamps.SPEC + 'initial state "Long night"\n  runs: 3\n  steps: 6\n'


@pytest.fixture(scope="module")
def failing(verify):
    return verify(UNLUCKY, "--junitxml=junit.xml", **lamps.project(TWO_STATES))


def test_a_valid_am_passes_with_a_short_summary(verify):
    run = verify(lamps.am(), **lamps.project())
    assert run.status == 0
    assert run.report.valid
    assert run.slugs("passed") == {*lamps.GENERIC, "gets-lit", "no-spare"}
    assert "fcl confinement: " in run.output
    assert "Night: 6 of 6 runs clean; mean lit 8, luck " in run.output
    assert "generated.py is valid: 6 of 6 items passed, in 6 runs." in run.output


def test_the_report_has_the_fixed_keys(failing):
    report = lamps.report_json(failing)
    assert (report["format"], report["valid"]) == (1, False)
    assert report["items"][4].items() >= {
        ("state", "Night"),
        ("constraint", "Every lamp is lit at some time."),
        ("kind", "functional"),
        ("outcome", "failed"),
        ("runs", 6),
        ("failed_runs", 2),
    }
    assert report["metrics"]["Night"]["lit"] == pytest.approx(8 * 4 / 6)
    assert report["metrics"]["Night"]["absent"] is None
    assert report["passed_runs"]["Night"] == 4


def test_a_failure_tells_the_story_and_counts_its_repeats(failing):
    item = failing.item("gets-lit")
    lines = item.message.splitlines()
    assert failing.status == 1
    assert lines[0] == "Every lamp is lit at some time."
    assert lines[1] == f"  {item.formula:60}  lamps.fcdsl:6"
    assert item.formula == "forall l in Lamps: eventually l in Lit"
    assert lines[2] == "Violated in 2 of 6 runs, 4 times in all. Seed 2:"
    assert '"dark" in steps 1-4 (generated.py:8)' in item.message
    assert "Other failing seeds: 6.\nThe AM's last output:\n  | step 1\n" in item.message
    assert lines[-1] == "Reproduce: pytest --am=generated.py --spec=lamps.fcdsl --fcl-case=night:2"
    assert item.message in failing.output
    assert "site-packages" not in failing.output
    (example,) = item.violations
    assert (example.code, example.seed, example.component) == ("constraint", 2, "l1")
    assert (example.steps, example.line, example.count) == ((1, 4), 8, 4)


def test_junit_has_each_item_and_the_message(failing):
    cases = ET.parse(failing.folder / "junit.xml").findall(".//testcase")
    assert len(cases) == 12
    assert cases[4].get("classname") == "lamps.fcdsl.night"
    assert cases[4].find("failure").text == failing.item("gets-lit").message


def test_the_same_command_gives_the_same_report_even_if_the_am_draws(verify, failing):
    drawing = lamps.am('random.choice(["lit", "dark", "dark"])')
    first, second = (verify(drawing, **lamps.project(TWO_STATES)) for _ in range(2))
    assert first.slugs("failed") == {"gets-lit"}
    assert not first.report.warnings
    assert lamps.report_json(first) == lamps.report_json(second)
    assert first.report.behaviour != failing.report.behaviour
    assert first.report.metrics["Night"]["luck"] == failing.report.metrics["Night"]["luck"]


def test_selections_pass_without_making_the_am_valid(run_pytest, tmp_path):
    command = lamps.write(tmp_path, UNLUCKY, TWO_STATES)
    run = run_pytest(tmp_path, *command, "-k", "no-spare")
    assert (run.status, run.report.valid) == (0, False)
    assert "2 passed, 10 deselected" in run.output
    assert "No verdict on generated.py: 2 of 12 items passed" in run.output

    run = run_pytest(tmp_path, *command, "-x")
    assert "1 failed, 4 passed" in run.output
    assert list(run.report.runs) == ["Night"]

    (tmp_path / "generated.py").write_text(lamps.am())
    run = run_pytest(tmp_path, *command, "--lf")
    assert (run.status, run.report.valid) == (0, False)
    assert run.slugs("passed") == {"gets-lit"}


def test_a_case_runs_exactly_that(run_pytest, tmp_path):
    command = lamps.write(tmp_path, lamps.am(), TWO_STATES)
    run = run_pytest(tmp_path, *command, "--fcl-case=long-night:9", "--fcl-case=Long night:70")
    assert (run.status, run.report.valid) == (0, False)
    assert {(item.state, item.runs) for item in run.report.items} == {("Long night", 2)}
    assert "6 of 6 items passed, in 2 runs picked with --fcl-case" in run.report.verdict


def test_collection_gives_short_ids_wherever_the_spec_lies(run_pytest, tmp_path):
    (tmp_path / "test_own.py").write_text("def test_own(): pass")
    run = run_pytest(tmp_path, "--spec", "dragon.fcdsl", "--collect-only", "-q")
    assert run.status == 0
    assert "dragon.fcdsl::no-warriors::warriors-go\n" in run.output
    assert "28 tests collected" in run.output


def test_a_node_id_selects_and_names_the_spec(run_pytest, tmp_path):
    lamps.write(tmp_path, UNLUCKY, TWO_STATES)
    run = run_pytest(tmp_path, "--am", "generated.py", "lamps.fcdsl::night::gets-lit")
    assert "1 failed, 11 deselected" in run.output


def test_an_item_that_another_plugin_skips_is_undecided(verify):
    conftest = "def pytest_collection_modifyitems(items):\n    items[0].add_marker('skip')"
    run = verify(lamps.am(), **lamps.project(conftest=conftest))
    assert (run.status, run.report.valid, run.slugs("skipped")) == (1, False, {"loads"})


def test_stopping_early_leaves_the_rest_undecided(verify):
    run = verify(lamps.am('"spare"'), "--fcl-stop-early", **lamps.project())
    assert run.slugs("failed") == {"no-spare"}
    assert run.slugs("passed") == {"loads"}
    assert "stopped 6 of 6 runs early" in run.item("gets-lit").message


def test_in_process_is_marked_as_unconfined_and_runs_a_case_once(verify):
    source = lamps.am(before="print('pytest' in sys.modules, 'in step', step)")
    run = verify(source, "--fcl-in-process", "--fcl-case=night:1", "-s", **lamps.project())
    assert run.status == 0
    assert run.output.count("True in step 1") == 1
    assert "the AM runs unconfined" in run.output
    assert run.report.am.confinement == []


def test_own_tests_alone_do_not_make_the_run_pass(verify):
    project = lamps.project(test_own="def test_own(): assert 1 + 1 == 2")
    run = verify(lamps.am('"spare"'), "test_own.py", "-ktest_own", **project)
    assert "1 passed" in run.output
    assert (run.status, run.report.valid) == (5, False)


def test_a_bundled_spec_is_called_that(run_pytest, tmp_path):
    run = run_pytest(tmp_path, "--spec=dragon.fcdsl", "--collect-only")
    assert "against the bundled dragon.fcdsl" in run.output


def test_measuring_coverage_does_not_make_an_am_late(verify):
    slow_if_traced = lamps.am(before="while sys.gettrace(): pass")
    run = verify(slow_if_traced, "--fcl-timeout=0.5", "--fcl-runs=1", **lamps.project())
    assert run.report.valid
