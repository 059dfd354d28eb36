"""The HTML report in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_fcl.spec.lookup import find_spec
from tests.domains import breakers

HTML = ("-ppytest_html.plugin", "-ppytest_metadata.plugin", "--html=report.html")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or else the one from `playwright install chromium`."""
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which(playwright.chromium.executable_path)
        if not program:
            pytest.skip("No browser: install chromium, or run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report away from its folder. It must need no other file, and run none of its text."""
    page, path = browser.new_page(), tmp_path / "moved.html"
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(run):
        page.goto(shutil.copy(run.folder / "report.html", path).as_uri())
        return page

    yield open_report
    assert page.evaluate("window.ran") is None
    assert (problems, requests) == ([], [path.as_uri()])
    page.close()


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

    failure = page.locator(".fcl-failure:target")
    expect(failure.locator("h3")).to_contain_text(f"{MARKUP} goes to the Cave. <b>None</b>")
    expect(failure.locator("svg")).to_be_in_viewport()
    violation = [item for item in hunt.report.items if item.violations][-1].violations[0]
    expect(failure.locator(".fcl-culprit")).to_have_text(violation.component)
    expect(failure.locator(".fcl-names")).to_contain_text(f"{violation.component}.role")
    window = failure.locator(".fcl-window").bounding_box()
    tick = failure.locator("g.fcl-ticks").get_by_text(str(violation.steps[0]), exact=True)
    assert window["x"] < tick.bounding_box()["x"] < window["x"] + window["width"]
    strokes = "bars => bars.map(bar => getComputedStyle(bar).stroke)"
    colours = failure.locator(".fcl-bar:has(title)").evaluate_all(strokes)
    assert len(set(colours)) == len(colours) == 7

    failure.get_by_role("link", name=f"generated.py:{violation.line}").click()
    expect(page.locator(".fcl-blamed:target")).to_contain_text('assign_group(villager, "farm")')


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
    expect(show(run).locator("figcaption").first).to_contain_text("protecting Field_4")
    assert len(run.slugs("failed")) == 5
    assert (run.folder / "report.html").stat().st_size < 300_000
