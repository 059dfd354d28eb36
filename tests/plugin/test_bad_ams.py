"""No AM, however bad, passes, hangs or takes pytest down."""

import pytest

from tests.plugin import lamps

# One pytest run tries them all: each is an initial state, whose mode tells the AM what to do.
MISDEEDS = {
    "raises": ("1 / 0", "runs-cleanly", "ZeroDivisionError"),
    "loops": ("while True: pass", "runs-cleanly", "time limit of 1 s"),
    "exits": ("sys.exit(0)", "runs-cleanly", "exit"),
    "vanishes": ("os._exit(0)", "runs-cleanly", "exit"),
    "prints": ("while True: print('x' * 999)", "runs-cleanly", "print"),
    "allocates": ("while True: components.append(bytes(10**8))", "runs-cleanly", "memory"),
    "asks": ("input()", "runs-cleanly", "input"),
    "writes": ("environment.room.luck = 0", "runs-cleanly", "luck"),
    "invents": ("environment.assign_group(components.pop(), 'lid')", "known-groups", '"lid"'),
    "repeats": ("environment.assign_group(components[0], 'dark')", "assigns-once", "twice"),
    "forgets": ("components.pop()", "assigns-once", "l2"),
    "oversteps": ("environment.assign_group(environment.room, 'lit')", "assigns-once", "room"),
}


@pytest.fixture(scope="module")
def misbehaving(verify):
    before = "\n".join(
        f"if step == 3 and environment.room.mode == {mode!r}:\n    {code}"
        for mode, (code, _, _) in MISDEEDS.items()
    )
    states = "".join(f'initial state "{m}"\n  runs: 2\n  mode: "{m}"\n' for m in MISDEEDS)
    spec = states + lamps.GETS_LIT + lamps.NO_SPARE
    return verify(lamps.am(before=before), "--fcl-timeout=1", **lamps.project(spec))


@pytest.mark.parametrize("mode", MISDEEDS)
def test_a_misdeed_fails_its_own_item(misbehaving, mode):
    _, slug, word = MISDEEDS[mode]
    items = {item.slug: item for item in misbehaving.report.items if item.state == mode}
    assert (misbehaving.status, misbehaving.report.errors) == (1, [])
    assert [item.slug for item in items.values() if item.outcome == "failed"] == [slug]
    assert word in items[slug].violations[0].story
    assert items[slug].message.endswith(f"--fcl-timeout=1 --fcl-case={mode}:0")
    assert items["no-spare"].outcome == ("skipped" if slug == "runs-cleanly" else "passed")
    assert items[slug].runs == (1 if mode in ("loops", "prints", "allocates") else 2)


@pytest.mark.parametrize(
    "source",
    [
        "",
        "class Smart(",
        lamps.am().replace("Smart", "Clever"),
        lamps.am().replace("(Lighting)", ""),
        "import os\nos._exit(0)",
    ],
    ids=["empty", "syntax", "class", "base", "exit"],
)
def test_an_am_that_does_not_load_leaves_the_rest_undecided(verify, source):
    run = verify(source, **lamps.project())
    assert (run.status, run.slugs("failed"), run.slugs("passed")) == (1, {"loads"}, set())
    assert "5 items skipped. Undecided: the AM did not load." in run.output


def test_a_stopped_run_fails_only_what_is_certain_also_when_saved(verify, run_pytest):
    source = lamps.am('"spare" if step == 2 else "dark"', "assert step < 4")
    live = verify(source, "--fcl-save-traces=traces", **lamps.project())
    assert live.slugs("failed") == {"runs-cleanly", "no-spare"}
    assert live.item("no-spare").violations[0].lines == [8]
    assert live.item("gets-lit").outcome == "skipped"

    trace = "--fcl-trace=traces/night-1.jsonl"
    saved = run_pytest(live.folder, "--spec=lamps.fcdsl", trace, "--fcl-report=report.json")
    assert (saved.slugs("failed"), saved.slugs("skipped")) == ({"no-spare"}, {"gets-lit"})


def test_a_failure_that_does_not_repeat_says_so(verify):
    source = lamps.am('random.SystemRandom().choice(["spare", "lit"])')
    run = verify(source, **lamps.project(lamps.STATE + "  lamps: 20\n" + lamps.NO_SPARE))
    assert "This run does not repeat: the AM acted differently" in run.item("no-spare").message
    assert "warning: The AM acted differently on the same seed" in run.output
    assert not run.report.errors


def test_assignment_faults_do_not_hide_the_other_news(verify):
    source = """
from dragon import DragonHuntAdaptation

class SmartAdaptation(DragonHuntAdaptation):
    seen = set()

    def assign_in_village(self, components, environment, group_ids, step):
        for villager in components:
            environment.assign_group(villager, "cave" if step > 1 else "attack")

    def assign_in_cave(self, components, environment, group_ids, step):
        self.seen |= set(components)
        for villager in sorted(self.seen):
            environment.assign_group(villager, "attack")
"""
    run = verify(source, "--fcl-runs=5")
    assert {"known-groups", "assigns-once", "farmers-stay"} <= run.slugs("failed")
    assert not run.slugs("skipped")
    assert "a group of `assign_in_cave`" in run.item("known-groups").message
    assert [one.code for one in run.item("assigns-once").violations] == ["stale-component"]
