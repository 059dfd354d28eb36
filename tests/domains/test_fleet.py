import shutil

import pytest

from pytest_fcl import verify
from tests.domains.breakers import EXAMPLES, changed


@pytest.fixture
def broken(tmp_path):
    """The constraints that an AM breaks in a few runs. The target would take many more."""
    folder = shutil.copytree(EXAMPLES / "fleet", tmp_path / "fleet")
    spec = folder / "fleet.fcdsl"
    spec.write_text(spec.read_text().partition("\ntarget")[0])

    def run(source):
        (folder / "am.py").write_text(source)
        report = verify(folder / "am.py", spec, runs=4)
        return {item.slug for item in report.items if item.outcome != "passed"}

    return run


@pytest.mark.parametrize(
    ("old", "new", "slug"),
    [
        ("car in self.matched or request", "request", "one-rider"),
        (' if car.state == "free"]', "]", "free-cars"),
        ("ANSWER_SECONDS = 90", "ANSWER_SECONDS = 91", "answered"),
        ("PICKUP_SECONDS = 300", "PICKUP_SECONDS = 600", "picked-up"),
        ("LOWEST_BATTERY = 10", "LOWEST_BATTERY = 0", "battery"),
        ("plugs -= 1", "pass", "plugs"),
    ],
)
def test_each_constraint_catches_its_fault(broken, old, new, slug):
    assert slug in broken(changed("fleet/valid.py", (old, new)))


def test_a_rare_fault_is_blamed_on_the_match_that_drained_the_car(run_pytest):
    """The search found this case. The car is busy, and so is in no ensemble itself."""
    case = "--fcl-case=evening:826164-lbs5m8i2010137"
    run = run_pytest(EXAMPLES / "fleet", "--am=faulty.py", "--spec=fleet.fcdsl", case)
    assert "did not hold for car4" in run.output
    assert 'r22 was assigned to "match car4" in step 41 (faulty.py:49) with speed=55.' in run.output


def test_the_fallback_keeps_every_constraint(broken):
    assert broken((EXAMPLES / "fleet/fallback.py").read_text()) == set()
