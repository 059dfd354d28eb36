"""The HTML report in a real browser."""

import json

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from pytest_fcl.report.html import render_page
from pytest_fcl.report.model import Error
from pytest_fcl.spec.lookup import find_spec
from tests.domains import breakers

HTML = ("-ppytest_html.plugin", "-ppytest_metadata.plugin", "--html=report.html")
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


@pytest.fixture
def show(show):
    return lambda run: show(run.folder / "report.html")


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
    page = show(hunt)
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
    failure.get_by_role("link", name=f"generated.py:{violation.line}").first.click()
    expect(page.locator(".fcl-blamed:target")).to_contain_text('assign_group(villager, "farm")')
    page.locator(".fcl-blamed:target").get_by_role("link", name="<b>None</b>").click()
    expect(failure).to_have_id(anchor)


def test_a_phone_shows_the_results_and_pytest_html_follows_closely(show, hunt):
    page = show(hunt)
    count, filters = (page.locator(one).bounding_box() for one in (".run-count", ".filters"))
    assert filters["y"] - count["y"] < 100
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#fcl-grid td").nth(1)).to_be_in_viewport(ratio=1)
    assert "`" not in page.locator(".fcl-triggers").text_content()


def test_what_was_not_tested_is_marked(show, hunt):
    page = show(hunt)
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
    page = show(run_pytest(tmp_path, "--fcl-spec=cats.fcdsl", "--fcl-trace=log.jsonl", *HTML))
    expect(page.locator(".fcl-culprit")).to_contain_text("<script>")
    expect(page.locator("figcaption")).to_contain_text(f"On {MARKUP}")


def test_an_am_that_does_not_load_has_a_report(show, verify):
    page = show(verify("x = 1\ndef broken(:\n", *HTML))
    expect(page.locator(".fcl-blamed")).to_contain_text("def broken(:")
    expect(page.locator("#fcl-grid .fcl-skipped").first).to_contain_text("skipped")
    expect(page.locator(".fcl")).not_to_contain_text("were not vacuous")


def test_an_exception_marks_its_step_and_links_to_its_line(show, verify):
    am = breakers.dragon(("        farmers = []", "        farmers = [] if step < 7 else 1 / 0"))
    page = show(verify(am, *HTML, "--fcl-case=no-warriors:1"))
    expect(page.locator("figcaption")).to_contain_text("failing: step 7")
    assert page.locator("path.fcl-misses").bounding_box()["width"] > 50
    page.locator(".fcl-message").get_by_role("link").first.click()
    expect(page.locator(".fcl-blamed:target")).to_contain_text("1 / 0")


def test_a_page_needs_no_pytest_and_shows_warnings_and_errors(browser, hunt):
    report = replace(hunt.report, warnings=["The AM varies."])
    report.errors = [Error(kind="usage", message="Cannot read `am.py`.")]
    page = browser.new_page()
    page.set_content(render_page(report))
    expect(page).to_have_title(report.verdict)
    expect(page.locator(".fcl-warning")).to_have_text("The AM varies.")
    expect(page.locator("pre.fcl-message")).to_have_text("Cannot read am.py.")
    page.close()


def test_a_thousand_villagers_make_a_small_page(show, verify):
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
    run = verify(am, *HTML, "--fcl-case=no-warriors:1")
    caption = show(run).locator("figcaption").first
    expect(caption).to_contain_text("979 more")  # of 1,002 villagers and the Dragon
    expect(caption).to_contain_text("failing: steps 1-30 and the final state")
    assert (run.folder / "report.html").stat().st_size < 200_000


def test_three_hundred_restless_steps_make_a_small_page(show, verify):
    am = breakers.farm(
        ("import math", "import math, random"),
        ('f"protecting {field.id}"', "random.choice(group_ids)"),
    )
    run = verify(am, *HTML, "--fcl-case=fresh-start:1", spec="farm.fcdsl")
    failure = show(run).locator(".fcl-card").first
    expect(failure.locator("figcaption")).to_contain_text("protecting Field_4")
    close_up = failure.locator(".fcl-picture").first
    assert close_up.locator("path.fcl-misses").bounding_box()["width"] > 50
    expect(close_up.locator(".fcl-term")).to_contain_text("|Protecting[f]| <= f.drones_for_full")
    assert len(run.slugs("failed")) == 5
    assert (run.folder / "report.html").stat().st_size < 300_000
