"""Parameters, vectors and the modules that an AM may import, through whole runs."""

import pickle
import sys

import numpy as np
import pytest

from pytest_fcl import Assignment, Manager, Outcome, SimulatorError
from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.script import who_varies
from tests.adaptation.systems import loop_for, play, port_spec
from tests.spec.samples import ROBOTS, changed, with_formula

DRIVE = 'environment.assign_group(robot, "drive", speed=1, gear="low")'


def pilot(line=DRIVE, head=""):
    """`line` is line 6."""
    return f"""from robots_base import Base
{head}
class Pilot(Base):
    def steer(self, components, environment, group_ids, step):
        for robot in components:
            {line}
"""


def robots(*positions):
    def simulate(random):
        for position in positions or [(0, 0), (1, 0)]:
            state = {"Robots": [{"id": "r1", "position": position, "eta": None}]}
            (assignment,) = yield state
            received.append(assignment)
        return Outcome(state)

    received = simulate.received = []
    return simulate


@pytest.fixture
def spec(tmp_path):
    return port_spec(tmp_path, ROBOTS, with_formula("forall r in Drive: r.speed <= 2"))


@pytest.mark.parametrize("in_process", [False, True])
def test_the_simulator_and_the_trace_get_plain_values(spec, in_process):
    push = 'environment.assign_group(robot, "push", force=np.float32([0.4, len(robot.position)]))'
    am = pilot(f"{DRIVE} if robot.position == (0, 0) else {push}", "import numpy as np")
    simulator = robots(np.zeros(2), [1, 0.5])
    run = play(am, spec, simulator, in_process=in_process)

    assert run.faults == []
    drive, push = simulator.received[-2:]
    assert drive.parameters == {"speed": 1.0, "gear": "low"}
    assert push.parameters == {"force": (0.4, 2.0), "times": None}
    records = [step["components"]["Robots"][0] for step in run.steps]
    assert [(one["speed"], one["force"]) for one in records] == [
        (1.0, None),
        (None, (0.4, 2.0)),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ('"drive", gear="low"', "without its parameter `speed`. Pass `speed=...`"),
        ('"drive", sped=1, gear="low"', "Did you mean `speed`?"),
        ('"rest", speed=1', "It takes none."),
        ('"drive", speed=float("nan"), gear="low"', "`speed` as NaN, but it must be a number"),
        ('"drive", speed=2.500000001, gear="low"', "as 2.500000001, but it must be a number from"),
        ('"drive", speed=True, gear="low"', "as True"),
        ('"drive", speed=None, gear="low"', "as None"),
        ('"drive", speed=10**400, gear="low"', "beyond 64 bits"),
        ('"drive", speed=1, gear="Low"', "one of 'low', 'high'"),
        ('"push", force=(0, 1), times=1.5', "a whole number from 1 to 3"),
        ('"push", force=(0, -1)', "[1] from 0 up"),
        ('"push", force=(0, 1, 2)', "a tuple of 2 numbers"),
        ('"push", force=[0, float("inf")]', "a sequence that holds inf"),
        ('"push", force={0, 1}', "of type `set`"),
    ],
)
def test_a_bad_parameter_is_the_fault_of_its_line(spec, arguments, said):
    am = pilot(f"environment.assign_group(robot, {arguments})")
    run = play(am, spec, robots(), in_process=True)
    (fault,) = run.faults
    assert (fault.constraint, fault.line, run.stopped) == ("known-groups", 6, "unassigned")
    assert said in fault.message


def test_a_vector_keeps_its_length(tmp_path):
    spec = port_spec(tmp_path, changed(ROBOTS, "-1..1, 0..INF", "0..1"), with_formula("true"))
    am = pilot('environment.assign_group(robot, "push", force=[0] * step)')
    (fault,) = play(am, spec, robots(), in_process=True).faults
    assert "In step 2" in fault.message
    assert "a tuple of 1 number, each from 0 to 1" in fault.message
    with pytest.raises(SimulatorError, match="`position` of r1 has 3 numbers"):
        play(pilot(), spec, robots((0, 0), (0, 0, 0)), in_process=True)
    with pytest.raises(SimulatorError, match="is 5, but the ADSL allows only a tuple of numbers"):
        play(pilot(), spec, robots(5), in_process=True)


def test_parameters_are_part_of_the_behaviour(spec):
    varying = pilot(DRIVE.replace("=1", "=time.time_ns() % 10**6 / 10**6"), "import time")
    with loop_for(varying, spec, robots(), in_process=True) as loop:
        run, again = loop.run(Case(1)), loop.run(Case(1))
        assert run.digest != again.digest
        assert who_varies(loop.driver, run, again) == "am"


def test_an_assignment_unpacks_into_three(spec, tmp_path):
    (tmp_path / "am.py").write_text(pilot())
    with Manager(tmp_path / "am.py", spec.path, in_process=True) as manager:
        (assignment,) = manager.assign(next(robots()(None)))
    robot, ensemble, instance = assignment
    assert assignment == (robot, "Drive", None) != assignment._replace(ensemble="Rest")
    assert assignment != Assignment(robot, ensemble, instance)
    assert pickle.loads(pickle.dumps(assignment)).parameters == {"speed": 1.0, "gear": "low"}


HELPERS = {
    "kit/__init__.py": "raise SystemExit",
    "kit/secrets.py": "",
    "kit/counter.py": "calls = []",
    "kit/speeds.py": """from __future__ import annotations
from dataclasses import dataclass
from . import counter
@dataclass
class Limit:
    top: float
def faster():
    counter.calls.append(1)
    return min(Limit(2.5).top, len(counter.calls) / 4)
def peek():
    return open(SECRETS).read()
""",
}


@pytest.fixture
def spec_with_modules(tmp_path):
    (tmp_path / "kit").mkdir()
    for name, text in HELPERS.items():
        (tmp_path / name).write_text(
            text.replace("SECRETS", repr(str(tmp_path / "kit/secrets.py")))
        )
    return port_spec(tmp_path, ROBOTS + "may import kit.speeds, kit.counter", with_formula("true"))


@pytest.mark.parametrize("in_process", [False, True])
def test_each_run_has_the_projects_modules_afresh(spec_with_modules, in_process):
    am = pilot("from kit import speeds; " + DRIVE.replace("=1", "=speeds.faster()"))
    with loop_for(am, spec_with_modules, robots(), in_process=in_process) as loop:
        runs = list(loop.runs(map(Case, range(6))))
    assert [run.steps[1]["components"]["Robots"][0]["speed"] for run in runs] == [0.5] * 6
    assert not [name for name in sys.modules if name.startswith("kit")]


@pytest.mark.parametrize("in_process", [False, True])
def test_an_am_may_pickle_the_objects_of_those_modules(spec_with_modules, in_process):
    clone = "import pickle, kit.speeds; pickle.loads(pickle.dumps(kit.speeds.Limit(1))); "
    run = play(pilot(clone + DRIVE), spec_with_modules, robots(), in_process=in_process)
    assert run.faults == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("import kit.secrets", "unknown-module"),
        ("import kit.speeds; kit.speeds.peek()", "file-read"),
    ],
)
def test_an_am_with_modules_stays_confined(spec_with_modules, line, code):
    (fault,) = play(pilot(line), spec_with_modules, robots()).faults
    assert (fault.code, fault.line) == (code, 6)


def test_a_simulator_that_needs_every_assignment_is_not_blamed_for_a_missing_one(tmp_path):
    adsl = ROBOTS[: ROBOTS.index("ensemble Drive")] + ROBOTS[ROBOTS.index("ensemble Rest") :]
    spec = port_spec(tmp_path, changed(adsl, "Drive, Push, ", ""), with_formula("true"))
    run = play(pilot("pass"), spec, robots(), in_process=True)
    assert ([fault.code for fault in run.faults], run.stopped) == (["unassigned"], "unassigned")
