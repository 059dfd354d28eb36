"""Faults that are not the AM's."""

import os

import pytest

from tests.plugin import lamps


def test_a_mistake_in_the_spec_replaces_an_earlier_report(run_pytest, tmp_path):
    command = lamps.write(tmp_path, lamps.am(), lamps.SPEC.replace("in Lit", "in Lid"))
    (tmp_path / "report.json").write_text('{"valid": true}')
    (tmp_path / "report.html").write_text("valid")
    run = run_pytest(tmp_path, *command, *lamps.HTML)
    (error,) = run.report.errors
    assert (run.status, run.report.valid, error.kind) == (4, False, "spec")
    assert error.message.startswith("lamps.fcdsl:6:")
    assert error.message in run.output
    assert "lamps.fcdsl:6:" in (tmp_path / "report.html").read_text()


def test_no_verdict_outlives_a_command_that_pytest_refuses(run_pytest, tmp_path):
    command = [*lamps.write(tmp_path, lamps.am()), *lamps.HTML]
    assert run_pytest(tmp_path, *command).report.valid
    reports = {path: path.read_bytes() for path in tmp_path.glob("report.*")}
    for mistake in ("--fcl-run=5", "--fcl-runs"):
        for path, content in reports.items():
            path.write_bytes(content)
        run = run_pytest(tmp_path, *command, mistake)
        assert (run.status, run.report.valid) == (4, False)
        assert "is valid" not in (tmp_path / "report.html").read_text()


def test_a_space_lets_no_other_configuration_win(run_pytest, tmp_path):
    lamps.write(tmp_path / "other", lamps.am())
    (tmp_path / "other/pytest.ini").write_text("[pytest]\naddopts = -k loads")
    run = run_pytest(tmp_path, "--am=other/generated.py", "--spec", "other/lamps.fcdsl")
    assert run.status == 4
    assert "Write --fcl-spec=other/lamps.fcdsl" in run.output
    (tmp_path / "other/old.html").touch()
    options = "--am=other/generated.py", "--spec=other/lamps.fcdsl"
    run = run_pytest(tmp_path, *options, *lamps.HTML, "--html", "other/old.html")
    assert "Write --html=other/old.html" in run.output


def test_arguments_may_come_from_a_file_and_items_are_marked(run_pytest, tmp_path):
    (tmp_path / "args").write_text("\n".join(lamps.write(tmp_path, lamps.am())))
    assert run_pytest(tmp_path, "@args", "-mfcl", "--strict-markers").report.valid


def test_a_killed_run_leaves_a_report_that_is_not_valid(run_pytest, tmp_path):
    simulator = lamps.SIMULATOR.replace("lit = 0", "__import__('os')._exit(0)")
    command = lamps.write(tmp_path, lamps.am(), simulator=simulator)
    (tmp_path / "report.json").write_text('{"valid": true}')
    report = run_pytest(tmp_path, *command).report
    assert (report.valid, report.verdict) == (False, "No verdict: the verification did not finish.")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("lit = 0", "lit = 1 / 0", "ZeroDivisionError"),
        ("range(steps)", "range(0)", "state"),
        (
            "random.random()",
            "__import__('random').SystemRandom().random()",
            "two different runs for seed 1",
        ),
    ],
)
def test_the_simulators_mistake_is_its_own(verify, old, new, words):
    run = verify(lamps.am(), **lamps.project(simulator=lamps.SIMULATOR.replace(old, new)))
    (error,) = run.report.errors
    assert (run.status, run.report.valid, error.kind) == (3, False, "simulator")
    assert words in error.message
    assert error.message in run.output
    assert "Simulator error: Night: " in run.output
    assert " 5 skipped, 1 error in " in run.output


def test_a_constraint_that_cannot_be_judged_spoils_only_its_item(verify):
    spec = lamps.SPEC + 'constraint "Odd." as odd\n  room.mode < 3\n'
    run = verify(lamps.am(), **lamps.project(spec))
    assert (run.status, run.slugs("error"), len(run.slugs("passed"))) == (3, {"odd"}, 6)
    assert [error.kind for error in run.report.errors] == ["spec"]
    assert "Seed 1" in run.item("odd").message


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("--fcl-timeout=nan", "--fcl-timeout must be seconds"),
        ("--am=another.py", "--am takes one AM"),
        ("--fcl-save-traces=simulator.py/traces", "Cannot write"),
        ("lamps.fcdsl::night::get-lit", "Did you mean `lamps.fcdsl::night::gets-lit`?"),
    ],
)
def test_a_mistake_on_the_command_line_is_found_before_any_run(verify, argument, words):
    run = verify(lamps.am(), argument, **lamps.project())
    assert (run.status, run.report.errors[0].kind) == (4, "usage")
    assert words in run.output


def test_a_report_never_replaces_an_input(verify):
    run = verify(lamps.am(), "--fcl-report=generated.py", **lamps.project())
    assert "The report would replace generated.py" in run.output
    assert (run.folder / "generated.py").read_text() == lamps.am()


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is full")
def test_a_full_disk_is_one_sentence(verify):
    run = verify(lamps.am(), "--fcl-report=/dev/full", **lamps.project())
    assert run.status == 3
    assert "Cannot write /dev/full: No space left on device." in run.output


def test_a_fault_of_ours_is_named_as_ours(verify):
    conftest = "from pytest_fcl.verifier import judging\njudging.judge = None"
    run = verify(lamps.am(), **lamps.project(conftest=conftest))
    assert (run.status, run.slugs("passed"), run.slugs("failed")) == (3, set(), set())
    assert [error.kind for error in run.report.errors] == ["internal"]
    assert "Internal error: This is a fault of pytest-fcl: TypeError" in run.output


def test_leaving_the_debugger_interrupts(verify):
    run = verify(lamps.am(before="breakpoint()"), "--fcl-in-process", **lamps.project())
    assert (run.status, run.report.valid, run.report.errors) == (2, False, [])


def test_a_missing_am_is_named(run_pytest, tmp_path):
    run = run_pytest(tmp_path, "--am=missing.py", "--spec=dragon.fcdsl", "--fcl-report=report.json")
    assert (run.status, run.report.errors[0].kind) == (4, "usage")
    assert "Cannot read missing.py" in run.output


def test_a_second_spec_of_the_same_name_is_not_dropped(run_pytest, tmp_path):
    lamps.write(tmp_path / "other", lamps.am())
    run = run_pytest(tmp_path, *lamps.write(tmp_path, lamps.am()), "other/lamps.fcdsl")
    assert run.status == 4
    assert "One run takes one spec" in run.output


@pytest.mark.parametrize("page", ["folder", "generated.py/report.html"])
def test_a_page_that_cannot_be_written_is_one_sentence(run_pytest, tmp_path, page):
    (tmp_path / "folder").mkdir()
    run = run_pytest(tmp_path, *lamps.write(tmp_path, lamps.am()), *lamps.HTML, f"--html={page}")
    assert run.status == 4
    assert "Cannot write" in run.output
    assert "Traceback" not in run.output


def test_a_metric_that_is_never_reported_is_not_the_ams_fault(verify):
    run = verify(lamps.am(), **lamps.project(lamps.SPEC + 'target "Few." as few mean lits <= 9'))
    assert (run.status, run.slugs("error"), run.slugs("failed")) == (3, {"few"}, set())
    assert "Did you mean `lit`?" in run.item("few").message


def test_a_simulator_that_first_uses_numpys_generator_in_a_run_repeats(verify):
    simulator = "import numpy\n" + lamps.SIMULATOR.replace("random.random", "numpy.random.random")
    assert verify(lamps.am(), **lamps.project(simulator=simulator)).status == 0


def test_an_am_in_process_is_seeded_from_its_first_run(verify):
    source = lamps.am('"lit" if numpy.random.random() < 0.5 else "dark"', "import numpy")
    assert verify(source, "--fcl-in-process", **lamps.project()).report.warnings == []
