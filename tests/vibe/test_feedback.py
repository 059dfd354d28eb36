import pytest

from pytest_fcl import limits
from pytest_fcl.report.model import Counterexample, Item, Quote, Rate, Report
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.feedback import write_feedback
from pytest_fcl.vibe.settings import Rules
from pytest_fcl.vibe.verdict import Verdict


def item(slug, outcome="passed", **fields):
    usual = {"state": "S", "state_slug": "s", "kind": "functional", "runs": 9, "failed_runs": 0}
    fields = {**usual, "constraint": f"Rule {slug}.", "message": "", **fields}
    return Item(slug=slug, outcome=outcome, **fields)


def finding(slug, story="It went wrong.", generic=False, failed_runs=1, size=1):
    place = {"seed": 1, "component": None, "steps": None, "line": 1, "lines": [1, 2, 3], "count": 1}
    return item(
        slug,
        "failed",
        state="S" * size,
        constraint=f"Rule {slug}." + " word" * (size - 1),
        kind="generic" if generic else "functional",
        violations=[
            Counterexample(code=code, story=story * size, **place) for code in "abc"[:size]
        ],
        formula="p" * size,
        failed_runs=failed_runs,
    )


def attempt(*findings, passed=(), undecided=(), source="", metrics=None, **report):
    items = [*findings, *map(item, passed), *(item(slug, "skipped") for slug in undecided)]
    report = Report(valid=False, items=items, metrics=metrics or {}, **report)
    return Attempt(iteration=1, source=source, verdict=Verdict([report]))


@pytest.mark.parametrize("form", ["full", "generic", "metrics"])
@pytest.mark.parametrize("number", [1, 14, 80])
@pytest.mark.parametrize("size", [1, 300])
def test_feedback_is_short_however_bad_the_am_is(form, number, size):
    bad = attempt(
        *(finding(str(each), generic=True, size=size) for each in range(number)),
        missing_names=["name" * size] * number,
        source="\n".join(["x = 1; " * size] * 3),
        metrics={f"State {each}": {"m" * size: 1.0} for each in range(number)},
    )
    bad.fixed = bad.broke = bad.verdict.broken

    feedback = write_feedback(bad, Rules(feedback=form))

    assert len(feedback) < 4000
    assert feedback.endswith("code block.")
    assert form == "metrics" or "Rule 0." in feedback


def test_stories_are_shortened_before_a_constraint_is_left_out():
    long = attempt(*(finding(str(each), "A long story. " * (60 + each)) for each in range(14)))

    feedback = write_feedback(long, Rules())

    assert all(feedback.count(f"Rule {each}.") == 1 for each in range(14))
    assert feedback.count("\n   A long story.") == 14


def test_a_table_that_does_not_fit_keeps_its_first_rows():
    broken = finding("a")
    (violation,) = broken.violations
    violation.table = [[f"row {number}.", *["a wide cell"] * 13] for number in range(25)]

    feedback = write_feedback(attempt(broken), Rules())

    assert [number for number in range(25) if f"row {number}." in feedback] == [0, 1, 2, 3]


def test_what_did_not_hold_is_cut_last_and_twelve_lines_are_quoted_at_most():
    def rich(number):
        broken = finding(str(number), f"Miss {number}.")
        broken.formula = "a long formula " * 30
        (violation,) = broken.violations
        violation.table = [[f"row {number}", *["cell"] * 20]] * 5
        violation.quotes = [Quote(line=10 * number + rank, code="x") for rank in range(8)]
        return broken

    lone, crowd = (write_feedback(attempt(*map(rich, range(n))), Rules()) for n in (1, 9))

    assert (lone.count("generated.py:"), lone.count("row 0"), lone.count("Checked as")) == (8, 5, 1)
    assert all(f"Miss {n}." in crowd and f"generated.py:{10 * n}:" in crowd for n in range(9))
    assert crowd.count("generated.py:") == 12
    assert crowd.count("Checked as") < 9


def test_local_paths_and_escape_codes_are_taken_out():
    story = "ImportError: no x in 'numpy' (/home/me/lib/numpy/__init__.py) at a/b/c \x1b[2J"

    feedback = write_feedback(attempt(finding("loads", story)), Rules())

    assert "(__init__.py) at a/b/c \\x1b[2J" in feedback


def test_the_rest_is_called_met_only_if_it_all_passed():
    def says_so(form="full", **verdict):
        broken = attempt(finding("a", generic=True), **verdict)
        return "other requirement is met" in write_feedback(broken, Rules(feedback=form))

    assert says_so(passed=["b"])
    assert not says_so("generic", passed=["b"])
    assert not says_so(passed=["b"], undecided=["c"])
    assert not says_so()


def test_what_is_met_is_named_only_to_a_model_that_may_know_the_requirements():
    broken = attempt(finding("a"), passed=["b"], undecided=["c"])

    assert "What is met already:\n- Rule b.\n\n" in write_feedback(broken, Rules())
    assert "Rule b." not in write_feedback(broken, Rules(requirements=False))
    assert "Rule b." not in write_feedback(broken, Rules(feedback="generic"))


def test_what_is_met_comes_with_the_figure_that_has_the_least_to_spare():
    waits = [item("wait", observed=seen, bound=100) for seen in (80, 96)]
    share = item("calm", share=0.9, rate=Rate(observed=0.975, low=0.93, high=0.99))

    feedback = write_feedback(attempt(finding("a"), *waits, share), Rules())

    assert "- Rule wait. [it is 96]\n- Rule calm. [held in 97.5% of runs]" in feedback


def test_those_figures_stay_when_the_findings_fill_the_feedback():
    findings = [finding(str(each), size=30) for each in range(14)]
    others = [f"long{'g' * 100}{each}" for each in range(12)]
    crowded = attempt(*findings, item("wait", observed=96, bound=100), passed=others)

    feedback = write_feedback(crowded, Rules())

    assert "What is met already:\n- Rule wait. [it is 96]\n\n" in feedback
    assert len(feedback) < limits.FEEDBACK_CHARACTERS


def test_an_undecided_constraint_is_neither_fixed_nor_forgotten():
    first = attempt(finding("a"), passed=["b", "loads"])
    crash = attempt(finding("loads"))
    third = attempt(finding("b"), passed=["a", "loads"])

    def slugs(*attempts):
        *earlier, last = attempts
        last.note_changes(earlier)
        return [[each.slug for each in side] for side in (last.fixed, last.broke)]

    assert slugs(first, crash) == [[], ["loads"]]
    assert slugs(first, crash, third) == [["a", "loads"], ["b"]]
