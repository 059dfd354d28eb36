import shutil

import pytest

from pytest_fcl import verify
from tests.domains.breakers import EXAMPLES, changed

LENIENT = {"bookings", "handover"}


@pytest.fixture
def broken(tmp_path):
    """The constraints that an AM breaks in a few runs. Shares and targets would take many more."""
    folder = shutil.copytree(EXAMPLES / "fleet", tmp_path / "fleet")
    spec = folder / "fleet.fcdsl"
    spec.write_text(spec.read_text().partition("\ntarget")[0].replace(" in 95% of runs", ""))

    def run(source):
        (folder / "am.py").write_text(source)
        report = verify(folder / "am.py", spec, runs=3)
        return {item.slug for item in report.items if item.outcome != "passed"}

    return run


@pytest.mark.parametrize(
    ("old", "new", "slug"),
    [
        ("isdisjoint({car, request})", "isdisjoint({request})", "one-rider"),
        (' if car.state == "free"]', "]", "free-cars"),
        ("ANSWER_SECONDS = 120", "ANSWER_SECONDS = 121", "answered"),
        ("PICKUP_SECONDS = 300", "PICKUP_SECONDS = 900", "picked-up"),
        ("return speed if speed <= 60 and left > LOWEST_BATTERY else None", "return 60", "battery"),
        ("if car in plugged", "if car in queue", "plugs"),
        ("cost -= 100", "pass", "bookings"),
        ('(car, "charge")', '(car, "park")', "handover"),
    ],
)
def test_each_constraint_catches_its_fault(broken, old, new, slug):
    assert slug in broken(changed("fleet/valid.py", (old, new)))


def test_a_flat_battery_is_blamed_on_the_match_that_drained_the_car(run_pytest, tmp_path):
    """The search found this case. The car is busy, and so is in no ensemble itself."""
    am = tmp_path / "am.py"
    am.write_text(changed("fleet/valid.py", ("speed, WORST_TRAFFIC)", "speed, 0.88)")))
    case = "--fcl-case=evening:195740-lfc0101j7mci2rcjdu327"
    run = run_pytest(EXAMPLES / "fleet", f"--am={am}", "--spec=fleet.fcdsl", case)
    assert "did not hold for car5" in run.output
    assert 'r38 was assigned to "match car5" in step 42 (am.py:78) with speed=36.36' in run.output


def test_the_fallback_keeps_what_must_hold_in_every_run(broken):
    assert broken((EXAMPLES / "fleet/fallback.py").read_text()) <= LENIENT
