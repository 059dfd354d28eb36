import pytest

from pytest_fcl.vibe.attempt import Attempt, Change, compare, find_dead_end
from pytest_fcl.vibe.examiner import Joined
from pytest_fcl.vibe.feedback import write_feedback
from pytest_fcl.vibe.verdict import Example, Finding, Verdict


def finding(slug, story="It went wrong.", generic=False, failed_runs=1, size=1):
    example = Example(code="c", story=story * size, state="S" * size, seed=1, lines=[1, 2, 3])
    return Finding(
        slug=slug,
        sentence=f"Rule {slug}." + " word" * (size - 1),
        generic=generic,
        examples=[example] * (3 if size > 1 else 1),
        formula="p" * size,
        failed_runs=failed_runs,
        runs=9,
    )


def attempt(*findings, passed=(), **verdict):
    verdict = Verdict(findings=list(findings), passed=list(passed), **verdict)
    return Attempt(iteration=1, has_code=True, verdict=verdict, joined=Joined())


@pytest.mark.parametrize("form", ["full", "generic", "metrics"])
@pytest.mark.parametrize("number", [1, 14, 500])
@pytest.mark.parametrize("size", [1, 30, 1000])
def test_feedback_is_short_however_bad_the_am_is(form, number, size):
    bad = attempt(
        *(finding(str(each), generic=True, size=size) for each in range(number)),
        missing_names=["name" * size] * number,
        metrics={f"State {each}": {"m" * size: 1.0} for each in range(number)},
    )
    bad.fixed = bad.broke = [Change("slug", "word " * size, True)] * number

    feedback = write_feedback(bad, "\n".join(["x = 1; " * size] * 3), form)

    assert len(feedback) < 4000
    assert feedback.endswith("code block.")
    assert form == "metrics" or "Rule 0." in feedback


def test_stories_are_shortened_before_a_constraint_is_left_out():
    long = attempt(*(finding(str(each), "A long story. " * 60) for each in range(14)))

    feedback = write_feedback(long, "environment.assign_group(villager, 'farm')", "full")

    assert all(feedback.count(f"Rule {each}.") == 1 for each in range(14))
    assert feedback.count("\n   A long story.") == 14


def test_local_paths_and_escape_codes_are_taken_out():
    story = "ImportError: no x in 'numpy' (/home/me/lib/numpy/__init__.py) at a/b/c \x1b[2J"

    feedback = write_feedback(attempt(finding("loads", story)), "", "full")

    assert "(__init__.py) at a/b/c \\x1b[2J" in feedback


def test_the_rest_is_called_met_only_if_it_all_passed():
    def says_so(form="full", **verdict):
        return "is met" in write_feedback(attempt(finding("a", generic=True), **verdict), "", form)

    assert says_so(passed=["b"])
    assert not says_so("generic", passed=["b"])
    assert not says_so(passed=["b"], undecided=["c"])
    assert not says_so()


def test_an_undecided_constraint_is_neither_fixed_nor_forgotten():
    first = attempt(finding("a"), passed=["b", "loads"])
    crash = attempt(finding("loads"))
    third = attempt(finding("b"), passed=["a", "loads"])

    def slugs(*attempts):
        return [[each.slug for each in side] for side in compare(attempts[-1], attempts[:-1])]

    assert slugs(first, crash) == [[], ["loads"]]
    assert slugs(first, crash, third) == [["a", "loads"], ["b"]]


@pytest.mark.parametrize(
    ("story", "failed_runs", "is_dead_end"),
    [
        ("KeyError at generated.py:40", 1, True),
        ("NameError at generated.py:7", 1, False),
        ("KeyError at generated.py:7", 2, False),
    ],
)
def test_the_same_failure_on_another_line_is_a_dead_end(story, failed_runs, is_dead_end):
    earlier = attempt(finding("runs-cleanly", "KeyError at generated.py:7", generic=True))
    now = attempt(finding("runs-cleanly", story, generic=True, failed_runs=failed_runs))

    assert bool(find_dead_end(now.verdict, [earlier])) == is_dead_end
