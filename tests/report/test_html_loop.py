from playwright.sync_api import expect

from pytest_fcl.report.html_loop import Round, Story, loop_page
from pytest_fcl.report.model import Am, Item, Report

MARKUP = "<script>window.ran = 1</script>"


def attempt(iteration, source, damage, valid=True, **more):
    outcome = "passed" if valid else "failed"
    item = Item(
        state="Day",
        state_slug="day",
        constraint="Calm.",
        slug="calm",
        kind="functional",
        outcome=outcome,
        runs=100,
        failed_runs=0 if valid else 3,
        message="",
    )
    report = Report(
        valid=valid,
        verdict=outcome,
        am=Am(name="am.py", source=source),
        items=[item],
        metrics={"Day": {"damage": damage}},
        runs={"Day": 100},
    )
    reports = {"own seeds": report, "fresh seeds": report}
    return Round(
        iteration=iteration,
        source=source,
        outcome=outcome,
        valid=valid,
        reports=reports,
        goal_value=damage,
        **more,
    )


def test_the_page_tells_each_attempt_and_plots_the_goal(show, tmp_path):
    rounds = [
        attempt(1, "x = 1", 90, valid=False, feedback=MARKUP),
        Round(iteration=2, source=None, outcome="no code", valid=False),
        attempt(3, "x = 2", 70, fixed=["Calm."], kept=True, tokens=1234, seconds=3),
        attempt(4, f"x = 3  # {MARKUP}", 80),
        attempt(5, "x = 4", 50, kept=True),
    ]
    goal = "damage", "minimize"
    story = Story(
        spec="s.fcdsl",
        origin="m",
        ending="Done.",
        prompt=MARKUP,
        goal=goal,
        chosen=5,
        rounds=rounds,
    )
    (tmp_path / "loop.html").write_text(loop_page(story), encoding="utf-8")
    page = show(tmp_path / "loop.html")
    expect(page.locator(".fcl-verdict").first).to_contain_text("800 runs in all")
    dots = page.locator(".fcl-plot", has_text="damage").locator("circle").all()
    depths = [dot.bounding_box()["y"] for dot in dots]
    assert depths[0] < depths[2] < depths[1] < depths[3]

    dots[-1].click()
    change = page.locator(".fcl-card:target details", has_text="The change from attempt 3")
    expect(change.locator(".fcl-failed")).to_have_text("-x = 2")
    first = page.locator("#attempt-1")
    first.get_by_text("Evidence: fresh seeds").click()
    first.get_by_role("link", name="failed in 3 of 100").click()
    expect(first.locator(".fcl-card:target")).to_be_in_viewport()
