"""The HTML report in a real browser."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from pytest_fcl.cli import main
from pytest_fcl.report.audit import Audit, Caught, Survivor
from pytest_fcl.report.html import render, render_page
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.verifier.job import make_job, plan_states
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.verify import verify_job
from tests.domains import breakers
from tests.verifier import rides

HTML = ("-ppytest_html.plugin", "-ppytest_metadata.plugin", "--html=report.html")
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
MORE_REQUIREMENTS = """
advice "Two ride at once."
  forall r in Requests: r not in Decline implies sum(c in Cars: |Match[c]|) == 2
constraint "Few are declined." in 30% of runs
  within(0.75 * MAX, MAX) |Decline| == 0
constraint "No crowd at the start."
  not within(3, 3) |Decline| > 5
target "Many are served."
  mean served >= 15
"""


@pytest.fixture
def show_am(show, tmp_path):
    """The page without pytest-html, for one case or for the spec's runs."""

    def open_page(source, spec="dragon.fcdsl", case=None, **options):
        (tmp_path / "am.py").write_text(source)
        job = replace(
            make_job(tmp_path / "am.py", spec, RunOptions(**options)), draws_timelines=True
        )
        if case:
            job = replace(job, plans=plan_states(job.spec.states, RunOptions(only=(case,))))
        (tmp_path / "page.html").write_text(render_page(verify_job(job)), encoding="utf-8")
        assert (tmp_path / "page.html").stat().st_size < 300_000
        return show(tmp_path / "page.html")

    return open_page


@pytest.fixture(scope="module")
def hunt(verify):
    spec = find_spec("dragon.fcdsl").read_text().replace("Every Warrior goes", f"{MARKUP} goes")
    adsl = find_spec("dragon.adsl").read_text().replace('"village"', f'"{MARKUP}"')
    am = breakers.changed(
        "dragon/faulty.py",
        (
            "wheat = environment.farm.wheat",
            "wheat = environment.farm.wheat\n"
            f"        if wheat < 0:\n            print('never')  # {MARKUP}",
        ),
    )
    files = {"hunt.fcdsl": spec.replace("No Warriors", "<b>None</b>"), "dragon.adsl": adsl}
    return verify(am, *HTML, "--fcl-runs=5", spec="hunt.fcdsl", files=files)


def test_a_failed_cell_leads_to_its_timeline(show, hunt):
    page = show(hunt.folder / "report.html")
    expect(page.locator(".fcl-verdict")).to_be_in_viewport()
    expect(page.locator(".fcl-verdict")).to_contain_text("generated.py is not valid")
    row = page.locator("#fcl-grid tr", has_text=f"{MARKUP} goes to the Cave.")
    row.get_by_role("link").last.click()

    failure = page.locator(".fcl-card:target")
    expect(failure.locator("h3")).to_contain_text(f"{MARKUP} goes to the Cave. <b>None</b>")
    expect(failure.locator(".fcl-picture")).to_be_in_viewport()
    violation = [item for item in hunt.report.items if item.violations][-1].violations[0]
    expect(failure.locator(".fcl-culprit")).to_have_text(violation.component)
    window = failure.locator("path.fcl-misses").bounding_box()
    tick = failure.locator(".fcl-ticks").get_by_text(str(violation.steps[0]), exact=True)
    assert window["x"] < tick.bounding_box()["x"] < window["x"] + window["width"]
    strokes = "bars => bars.map(bar => getComputedStyle(bar).stroke)"
    colours = failure.locator(".fcl-bar:has(title)").evaluate_all(strokes)
    assert len(set(colours)) == failure.locator("figcaption i:not(.fcl-misses)").count() == 7

    anchor = failure.get_attribute("id")
    failure.locator("p", has_text="was assigned to").get_by_role("link").click()
    expect(page.locator(".fcl-blamed:target")).to_contain_text('assign_group(villager, "farm")')
    page.locator(".fcl-blamed:target").get_by_role("link", name="<b>None</b>").click()
    expect(failure).to_have_id(anchor)


def test_a_phone_shows_the_results_and_pytest_html_follows_closely(show, hunt):
    page = show(hunt.folder / "report.html")
    count, filters = (page.locator(one).bounding_box() for one in (".run-count", ".filters"))
    assert filters["y"] - count["y"] < 100
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#fcl-grid td").nth(1)).to_be_in_viewport(ratio=1)
    assert "`" not in page.locator(".fcl-triggers").text_content()


def test_what_was_not_tested_is_marked(show, hunt):
    page = show(hunt.folder / "report.html")
    expect(page.locator(".fcl-never-run")).to_contain_text(f"print('never')  # {MARKUP}")
    expect(page.locator(".fcl-untaken")).to_contain_text("if wheat < 0:")
    expect(page.locator("#fcl-grid tr:has(.fcl-vacuous)")).to_contain_text("After 10 steps")
    expect(page.locator(".fcl-metrics")).to_contain_text("steps_to_win")
    page.get_by_text("Ensembles, and moves between them").click()
    expect(page.locator(".fcl tr", has_text="GoToVillage")).to_contain_text("never used")


def test_a_log_with_markup_in_its_names_stays_text(show, run_pytest, tmp_path):
    cats = [{"id": MARKUP, "mood": MARKUP}]
    step = {"components": {"Cats": cats}, "ensembles": {"On": {MARKUP: [MARKUP]}}}
    (tmp_path / "log.jsonl").write_text(json.dumps(step))
    (tmp_path / "cats.fcdsl").write_text('constraint "Calm." forall c in Cats: c.mood == "calm"')
    run_pytest(tmp_path, "--fcl-spec=cats.fcdsl", "--fcl-trace=log.jsonl", *HTML)
    page = show(tmp_path / "report.html")
    expect(page.locator(".fcl-culprit")).to_contain_text("<script>")
    expect(page.locator("figcaption")).to_contain_text(f"On {MARKUP}")


def test_an_am_that_does_not_load_has_a_report(show_am):
    page = show_am("x = 1\ndef broken(:\n")
    expect(page.locator(".fcl-blamed")).to_contain_text("def broken(:")
    expect(page.locator("#fcl-grid .fcl-skipped").first).to_contain_text("skipped")
    expect(page.locator(".fcl")).not_to_contain_text("were not vacuous")


def test_an_exception_marks_its_step_and_links_to_its_line(show_am):
    am = breakers.dragon(("        farmers = []", "        farmers = [] if step < 7 else 1 / 0"))
    page = show_am(am, case="no-warriors:1")
    expect(page.locator("figcaption")).to_contain_text("failing: step 7")
    assert page.locator("path.fcl-misses").bounding_box()["width"] > 50
    page.locator(".fcl-message").get_by_role("link").first.click()
    expect(page.locator(".fcl-blamed:target")).to_contain_text("1 / 0")


def test_advice_shares_targets_the_search_and_warnings_are_shown(show_am, tmp_path):
    spec = rides.write(tmp_path) / "rides.fcdsl"
    spec.write_text(spec.read_text() + MORE_REQUIREMENTS)
    page = show_am(rides.FILES["good.py"], spec, runs=40, search=5)
    expect(page.locator(".fcl-verdict.fcl-passed")).to_contain_text("am.py is valid")
    expect(page.locator(".fcl-warning")).to_contain_text("rides.fcdsl:")
    grid = page.locator("#fcl-grid")
    expect(grid.locator("tr", has_text="Few are declined.")).to_contain_text("violated by seed")
    expect(grid.locator("tr", has_text="Many are served.")).to_contain_text("mean served >= 15")
    expect(grid.locator(".fcl-metrics")).to_contain_text("The search found no failure in 5 runs.")
    expect(grid.locator(".fcl-metrics")).to_contain_text("(higher is better)")
    grid.get_by_role("link", name="not followed").first.click()
    expect(page.locator(".fcl-card:target .fcl-term").last).to_contain_text(".speed")


def test_a_mistyped_am_replaces_an_old_page_with_the_cause(show, run_pytest, tmp_path):
    (tmp_path / "report.html").write_text("valid")
    run_pytest(tmp_path, "--am=gone.py", "--fcl-spec=dragon.fcdsl", *HTML)
    expect(show(tmp_path / "report.html").locator(".fcl-message")).to_contain_text("gone.py")


def test_an_audit_leads_from_a_survivor_to_its_remedy(show, tmp_path):
    survivors = [
        Survivor(
            description=text, ensemble="On", harmful=True, effect="", differences={}, remedy=text
        )
        for text in ("Nobody is served.", MARKUP)
    ]
    caught = [Caught(description=MARKUP, ensemble=None, error=MARKUP)]
    audit = Audit(verdict="Two pass.", spec="s.fcdsl", survivors=survivors, caught=caught)
    (tmp_path / "audit.html").write_text(render("audit.html.jinja", result=audit), encoding="utf-8")
    page = show(tmp_path / "audit.html")
    expect(page.locator(".fcl-warning")).to_contain_text("The simulator failed on 1 spoiled AM")
    page.locator("tr", has_text=MARKUP).get_by_role("link").click()
    expect(page.locator(".fcl-card:target pre")).to_have_text(MARKUP)


def test_a_comparison_marks_the_worse_am(show, tmp_path, monkeypatch):
    monkeypatch.chdir(rides.write(tmp_path))
    assert main(["compare", "good.py", "slow.py", "--html=table.html"]) == 0
    row = show(tmp_path / "table.html").locator("tr", has_text="served: difference")
    expect(row.locator(".fcl-failed")).to_have_attribute("data-label", "slow.py")


def test_a_thousand_villagers_make_a_small_page(show_am):
    am = breakers.dragon(
        (
            "        # One birth in a step",
            """\
        parents = 2 * min(len(farmers) // 2, environment.farm.wheat // 10)
        for rank, farmer in enumerate(farmers):
            environment.assign_group(farmer, "spawn farmer" if rank < parents else "farm")
        return
        #""",
        ),
    )
    caption = show_am(am, case="no-warriors:1").locator("figcaption").first
    expect(caption).to_contain_text("979 more")  # of 1,002 villagers and the Dragon
    expect(caption).to_contain_text("failing: steps 1-30 and the final state")


def test_three_hundred_restless_steps_make_a_small_page(show_am):
    am = breakers.farm(
        ("import math", "import math, random"),
        ('f"protecting {field.id}"', "random.choice(group_ids)"),
    )
    page = show_am(am, "farm.fcdsl", case="fresh-start:1")
    failure = page.locator(".fcl-card").first
    expect(failure.locator("figcaption")).to_contain_text("protecting Field_4")
    close_up = failure.locator(".fcl-picture").first
    assert close_up.locator("path.fcl-misses").bounding_box()["width"] > 50
    expect(close_up.locator(".fcl-term")).to_contain_text("|Protecting[f]| <= f.drones_for_full")
    expect(page.locator(".fcl-card")).to_have_count(5)
    counted = page.locator(".fcl-card", has_text="keep the field they had")
    expect(counted.locator("figcaption")).to_contain_text("fell short")
    assert counted.locator("path.fcl-misses").last.get_attribute("d").count("M") > 3
    expect(page.locator(".fcl-term", has_text="f.id")).to_have_count(0)
