"""What a simulator may give, and its mistakes."""

import enum
import itertools
import sys
import threading
from collections import deque, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest

from pytest_fcl import Outcome, SimulatorError, SpecError, limits
from pytest_fcl.adaptation.simulator_lookup import find_simulator
from tests.adaptation.systems import (
    PORT_ADSL,
    PORT_FCDSL,
    crane,
    play,
    port_am,
    port_spec,
    port_state,
    yielding,
)

Mode = enum.Enum("Mode", {"ON": "on"})
Place = namedtuple("Place", "x secret")


@dataclass
class Crane:
    id: object
    load: object
    mode: object
    place: object


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return port_spec(tmp_path_factory.mktemp("port"))


@pytest.fixture
def run_port(spec):
    return lambda simulator: play(port_am(), spec, simulator, in_process=True)


@pytest.mark.parametrize(
    "cranes",
    [
        [Crane("c1", 2, "on", SimpleNamespace(x=1.5, secret=7))],
        (Crane(np.str_("c1"), np.int64(2), Mode.ON, Place(np.float32(1.5), 7)),),
        deque([SimpleNamespace(**crane(mode=enum.StrEnum("Mode", "on").on), other=object())]),
        {"c1": crane(place={"x": np.float64(1.5), "secret": 7})}.values(),
    ],
)
def test_components_of_any_make_give_the_same_plain_step(run_port, cranes):
    run = run_port(yielding(port_state(Cranes=cranes)))
    assert repr(run.steps) == repr(run_port(yielding(port_state())).steps)


@pytest.mark.parametrize("missing", [float("nan"), np.float32("nan"), np.ma.masked])
def test_a_missing_value_is_none_whatever_its_spelling(run_port, missing):
    run = run_port(yielding(port_state(Cranes=[crane(load=missing)], speed_limit=50)))
    assert run.steps[0]["components"]["Cranes"] == [crane(load=None)]


def test_a_state_has_its_time_which_never_goes_back(run_port):
    run = run_port(yielding(port_state(time=datetime(2026, 3, 4, 10, 15))))
    assert [step["time"] for step in run.steps] == ["2026-03-04T10:15:00"] * 2
    with pytest.raises(SimulatorError, match="step 2: The time goes back, from 2 s to 1 s"):
        run_port(yielding(port_state(time=2), port_state(time=1)))


def test_a_final_state_without_a_time_keeps_the_last(run_port):
    def simulate(random):
        yield port_state(time=5)
        return Outcome(port_state())

    assert [step["time"] for step in run_port(simulate).steps] == [5, 5]


def test_a_none_that_the_am_was_not_told_of_is_the_simulators_mistake(tmp_path, spec):
    am, state = port_am("components[0].load + 1"), port_state(Cranes=[crane(load=None)])
    with pytest.raises(SimulatorError, match=r"`load` of Crane c1 is None, .* `optional`"):
        play(am, spec, yielding(state), in_process=True)
    told = port_spec(tmp_path, PORT_ADSL.replace("load type number", "load type number optional"))
    assert play(am, told, yielding(state), in_process=True).stopped == "exception"
    assert play(port_am("None + 1"), spec, yielding(state), in_process=True).stopped == "exception"


def test_a_named_component_keeps_its_own_id(run_port):
    run = run_port(yielding(port_state(tide={"id": 3, "height": None})))
    assert run.steps[0]["names"] == {"tide": 3}
    assert run.steps[0]["components"]["Tides"] == [{"id": 3, "height": None}]


def test_a_component_may_stand_under_two_keys(tmp_path):
    spec = port_spec(tmp_path, PORT_ADSL + "beyond-control Crane tallest")
    am = port_am("assert environment.tallest is components[0]")
    run = play(am, spec, yielding(port_state(tallest=crane())), in_process=True)
    assert (run.faults, run.steps[0]["components"]["Cranes"]) == ([], [crane()])


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ([], "A state must be a dict with the keys `Cranes`, `Trucks`, `ships`, `tide`"),
        ({"cranes": []}, "lacks the key `Cranes`. It has `cranes`"),
        (port_state(Cranes=crane()), "`Cranes` must be a list of components, not a dict"),
        (port_state(Cranes={1}), "order would differ"),
        (port_state(tide=None), "`tide` must be one Tide"),
        (port_state(tide={"heigth": 1}), "Tide tide has no `height`, .* Did you mean `heigth`"),
        (port_state(Cranes=[crane(place={"x": 1})]), "Crane c1 has no `place.secret`"),
        (port_state(Trucks=[{"mode": "on"}]), "A Truck in `Trucks` has no `plate`"),
        (port_state(Cranes=[crane(id=1.5)]), "must be a string or a whole number, not 1.5"),
        (port_state(Cranes=[crane(load="2")]), '`load` of Crane c1 is "2", .* only a number'),
        (port_state(Cranes=[crane(load=True)]), "is true, .* only a number"),
        (port_state(Cranes=[crane(mode="ON")]), 'only one of "on", "off"'),
        (port_state(Trucks=[{"plate": 1, "mode": "on", "cargo": []}]), "is a list"),
        (port_state(Cranes=[crane(), crane()]), 'Two components in `Cranes` have the id "c1"'),
        (port_state(Cranes=[crane(id=7)]), "in `Cranes` and `Trucks` have the id 7"),
        (port_state(Cranes=[crane(id="7")]), 'The ids 7 and "7" are the same id'),
        (port_state(Cranes=[crane(id="7")], Trucks=[]), 'The ids 7 and "7" are the same id'),
        (port_state(limit_steps=9), "the key `limit_steps`. Did you mean `step_limit`"),
        (port_state(steps_limit=9), "the key `steps_limit`. Did you mean `step_limit`"),
        (port_state(time=3), "Some steps have a `time`"),
        (port_state(step_limit=1), "past its own `step_limit` of 1"),
    ],
)
def test_a_wrong_state_is_the_simulators_mistake_at_its_yield(run_port, state, words):
    with pytest.raises(SimulatorError, match=rf"^Seed 1, step 2: .*{words}") as caught:
        run_port(yielding(port_state(), state))
    assert str(caught.value).endswith(": received.append((yield state))")


def test_an_exception_shows_the_simulators_own_line(run_port):
    def simulate(random):
        yield port_state()
        random.choice([])

    with pytest.raises(SimulatorError) as caught:
        run_port(simulate)
    what, where = str(caught.value).splitlines()
    assert what.startswith("Seed 1, step 1: The simulator raised IndexError")
    assert (
        where == f"  test_simulation.py:{simulate.__code__.co_firstlineno + 2}: random.choice([])"
    )


def test_a_property_that_fails_is_not_called_missing(run_port):
    class Tide:
        @property
        def height(self):
            return self.depth

    with pytest.raises(SimulatorError, match=r"no attribute 'depth'\n.*return self.depth"):
        run_port(yielding(port_state(tide=Tide())))


def returning(outcome):
    def simulate(random):
        yield port_state()
        return outcome

    return simulate


def exiting(random):
    yield sys.exit(0)


@pytest.mark.parametrize(
    ("simulator", "words"),
    [
        (lambda random: [port_state()], "must be a generator"),
        (lambda random: (state for state in ()), "ended before it yielded"),
        (exiting, "raised SystemExit"),
        (returning({"moved": 1}), "must return nothing, or `Outcome"),
        (returning(Outcome(None, {"move": 1})), "no metric `move`. Did you mean `moved`"),
        (returning(Outcome(None, {"moved": "1"})), "must be a finite number"),
        (returning(Outcome({})), "lacks the key `Cranes`"),
    ],
)
def test_a_broken_protocol_is_named(run_port, simulator, words):
    with pytest.raises(SimulatorError, match=words):
        run_port(simulator)


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("RUN_STEPS", "does not end: it is past the limit of 4 steps"),
        ("RUN_COMPONENT_STEPS", "past the limit of 4 components, summed"),
        ("STEP_COMPONENTS", "has 5 components. The limit is 4"),
    ],
)
def test_a_run_past_a_limit_is_refused(run_port, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(SimulatorError, match=words):
        run_port(lambda random: (port_state() for _ in itertools.count()))


def spinning(random):
    yield port_state()
    while True:
        random.random()


def waiting(random):
    yield port_state()
    threading.Event().wait()


@pytest.mark.parametrize(
    ("simulator", "in_thread"), [(spinning, False), (waiting, False), (spinning, True)]
)
def test_a_simulator_that_never_yields_is_stopped(run_port, monkeypatch, simulator, in_thread):
    monkeypatch.setattr(limits, "SIMULATOR_STEP_SECONDS", 0.2)
    words = r"limit of 0.2 s without yielding a state.*\n  test_simulation.py"
    with ThreadPoolExecutor() as pool, pytest.raises(SimulatorError, match=words):
        pool.submit(run_port, simulator).result() if in_thread else run_port(simulator)


def test_ctrl_c_names_the_simulators_line(run_port):
    def simulate(random):
        yield port_state()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match=r"making step 2.\n  test_simulation.py:\d+: raise"):
        run_port(simulate)


def test_two_methods_for_one_component_are_the_specs_mistake(tmp_path):
    spec = port_spec(tmp_path, PORT_ADSL.replace('mode == "off"', 'mode != "off"'))
    with pytest.raises(SpecError, match="Both `work` and `park` would assign c1"):
        play(port_am(), spec, yielding(port_state()), in_process=True)


SIMULATOR = "def simulate(random, cranes: int, wind=0):\n    yield\ndef other(random): yield\n"


def find(folder, name, parameters="cranes: 2", source=SIMULATOR, hook=lambda name: None):
    (folder / "harbour.py").write_text(source)
    fcdsl = PORT_FCDSL.replace("random_seed: 1", f"random_seed: 1\n  {parameters}")
    return find_simulator(port_spec(folder, f'simulator "{name}"\n{PORT_ADSL}', fcdsl), hook)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_a_simulator_is_a_file_a_function_or_a_name_for_the_hook(folder):
    assert find(folder, "harbour.py").__name__ == "simulate"
    assert find(folder, "harbour.py:other", "").__name__ == "other"
    assert find(folder, "pytest_fcl.domains.dragon:simulate", "").__name__ == "simulate"
    assert find(folder, "port", "", hook=lambda name: {"port": exiting}[name]) is exiting


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("harbor.py", "", r"port.adsl:1:\d+: There is no file .* Did you mean `harbour.py`"),
        ("harbour.py:others", "", "no function `others`. Did you mean `other`"),
        ("no.such:thing", "", "There is no module `no.such`"),
        ("port", "", "No `pytest_fcl_simulator` hook knows `port`"),
        (
            "harbour.py",
            "crane: 2",
            r"port.fcdsl:4:3: .* no parameter `crane`. Did you mean `cranes`",
        ),
        ("harbour.py", "wind: 2", "needs `cranes`"),
        ("harbour.py", 'cranes: "two"', 'is of type int, and "two" is not'),
        ("harbour.py", "cranes: 1..2.5", "is of type int"),
    ],
)
def test_a_simulator_that_does_not_fit_the_spec(folder, name, parameters, words):
    with pytest.raises(SpecError, match=words):
        find(folder, name, parameters)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n1 / 0", r"ZeroDivisionError.*\n  harbour.py:2"),
        ("\nif", r"harbour.py, line 2"),
        ("import queue\nqueue.Queue().get()", r"limit of 0.5 s.*\n  harbour.py:2"),
    ],
)
def test_a_simulator_that_does_not_load(folder, monkeypatch, source, words):
    monkeypatch.setattr("pytest_fcl.limits.SIMULATOR_LOAD_SECONDS", 0.5)
    with pytest.raises(SimulatorError, match=words):
        find(folder, "harbour.py", source=source)
