"""Each bundled constraint catches an AM that breaks it, and says what to change."""

import pytest

from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec
from tests.domains.breakers import AMS

# For each: what the message must say, and words of an AM line that it must blame.
DRAGON = {
    "game-won": (["0 of steps 1-30", "`d.hp` was 32"], "(warrior, task)"),
    "early-attack": (["0 of steps 1-15", "1 is needed"], "(warrior, task)"),
    "farmers-stay": (["v5", '`f.location` was "Cave"', "in step 4"], '(villager, "cave")'),
    "warriors-go": (["v3 (role Warrior", '"farm" in steps 1-12'], 'villager.name == "v3"'),
    "spawn-warriors": (["2 of steps 1-16", "3 are needed"], "(farmer, task)"),
    "spawn-farmers": (["2 of steps 1-11", "3 are needed"], "(farmer, task)"),
    "attack-after-arrival": (["v3", '"attack"', "0 of steps 2-13"], 'warrior.name == "v3"'),
    "mostly-in-cave": (["4 of steps 1-12", "11 are needed", "steps 1-9"], "if step > 8"),
    "warrior-every-ten-steps": (["step 11", "`|SpawnWarrior|` was 0"], "(farmer, task)"),
    "wheat-suffices": (["step 2", "was 12", "`farm.wheat` was 0"], "(farmer, task)"),
}
FARM = {
    "no-surplus": (["Field_4", "was 4", "`f.drones_for_full_protection` was 3"], "protecting"),
    "top-field-covered": (["step 100", "Field_2", "`|Protecting[f]|` was 3"], "protecting"),
    "few-idle": (["181 of steps 1-300", "240 are needed", "`|Idle|` was 5"], '"idle"'),
    "drones-stay": (["0 of steps 1-300", "75 are needed", "`Kept` was 2"], "protecting"),
    "nearest-drones": (["198 of steps 1-300", "Field_2", "d2: 47.7", "d8: 10.3"], "protecting"),
    "no-thin-cover": (["0 of steps 1-300", "240 are needed", "Field_1: 0.25"], "protecting"),
}
SPECS = {
    "dragon.fcdsl": ("farmers-and-warriors:42", DRAGON),
    "farm.fcdsl": ("fresh-start:1", FARM),
}


@pytest.mark.parametrize("spec", SPECS)
def test_every_constraint_has_an_am_here(spec):
    assert [one.slug for one in load_spec(find_spec(spec)).constraints] == list(SPECS[spec][1])


@pytest.mark.parametrize(
    ("spec", "slug"), [(spec, slug) for spec in SPECS for slug in SPECS[spec][1]]
)
def test_an_am_that_breaks_it_is_told_why(verify, spec, slug):
    case, expected = SPECS[spec]
    phrases, culprit = expected[slug]
    run = verify(AMS[slug], f"--fcl-case={case}", "--fcl-no-am-coverage", spec=spec)
    item = run.item(slug)
    assert (run.status, item.outcome) == (1, "failed")
    assert item.message.startswith(item.constraint)
    assert item.message in run.output
    assert [phrase for phrase in phrases if phrase not in item.message] == [], item.message
    lines = [number for number, line in enumerate(AMS[slug].splitlines(), 1) if culprit in line]
    # `d.hp` depends on no one assignment, so the run's other failures must name the line.
    told = run.output if slug == "game-won" else item.message
    assert any(f"generated.py:{number})" in told for number in lines), told
