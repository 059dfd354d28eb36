"""Runs repeat, and what is asked for besides: arcs, obligations and an early stop."""

import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pytest_fcl import Outcome, SimulatorError
from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.adaptation.script import who_varies
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.worker.tracer import INCOMPLETE
from pytest_fcl.verifier.job import make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.verify import verify_job
from tests.adaptation.systems import (
    ALL_FARM,
    ALL_GO,
    PORT_ADSL,
    crane,
    dragon_am,
    loop_for,
    play,
    port_am,
    port_spec,
    port_state,
    yielding,
)

DRAWS = "print(random.random(), np.random.rand(), hash('a'), runs.pop(), hasattr(random, 'mark'))"
DRAWING = dragon_am(f"{ALL_GO}\nif step == 1: {DRAWS}", head="import random, numpy as np; runs=[1]")


def test_a_run_is_the_same_whatever_ran_before():
    unseeded = "random.Random(), np.random.default_rng(), np.random.RandomState()"
    fresh = f"print(*(one.random() for one in ({unseeded}))); random.mark = 1"
    source = DRAWING.replace(DRAWS, f"{DRAWS}; {fresh}")
    with loop_for(source) as loop:
        other, again = loop.run(Case(2)), loop.run(Case(1))
    assert again == play(source, seed=1)
    assert again.faults == []
    assert len(set(again.output.split()) - set(other.output.split())) == 5


@pytest.mark.parametrize("in_process", [False, True])
def test_the_am_neither_shifts_nor_shares_the_games_draws(in_process, capsys):
    outer = random.getstate()
    run = play(DRAWING, in_process=in_process)
    assert run.steps == play(dragon_am(ALL_GO)).steps
    assert float((run.output or capsys.readouterr().out).split()[0]) != random.Random(1).random()
    assert random.getstate() == outer


def test_in_process_the_am_draws_what_it_draws_in_the_worker(capsys):
    play(DRAWING, in_process=True)
    assert capsys.readouterr().out.split()[:2] == play(DRAWING).output.split()[:2]


def test_the_digest_follows_behaviour_and_not_code():
    farming, noted, going = (dragon_am(one) for one in (ALL_FARM, f"x = 1\n{ALL_FARM}", ALL_GO))
    assert play(farming).digest == play(noted).digest != play(going).digest


def test_the_digest_ignores_the_order_of_a_steps_assignments():
    backwards = ALL_FARM.replace("components", "components[::-1]")
    assert play(dragon_am(backwards)).digest == play(dragon_am()).digest


def diagnose(spec, am, simulator):
    with loop_for(am, spec, simulator) as loop:
        return who_varies(loop.driver, loop.run(Case(1)), loop.run(Case(1)))


def test_a_simulator_that_uses_the_shared_generators_repeats(tmp_path):
    def simulate(_):
        yield port_state(Cranes=[crane(load=random.random() + np.random.rand())])
        yield port_state(Cranes=[crane(load=float("nan"))])

    np.random.seed(0)
    assert diagnose(port_spec(tmp_path), port_am(), simulate) is None


@pytest.mark.parametrize("where", ["state", "metric"])
def test_a_simulator_that_varies_is_named(tmp_path, where):
    counter = itertools.cycle([0, 1])  # so that each replay matches its run

    def simulate(_):
        yield port_state(Cranes=[crane(load=next(counter) if where == "state" else 0)])
        return Outcome(None, {"moved": next(counter) if where == "metric" else 0})

    assert diagnose(port_spec(tmp_path), port_am(), simulate) == "simulator"


def test_an_am_that_varies_is_named(tmp_path):
    def simulate(_):
        ship = ""
        for _ in range(60):
            first, *_ = yield port_state(Trucks=[{"plate": 7, "mode": "off", "cargo": ship}])
            ship = first.instance and first.instance["id"]

    am = port_am("import secrets; group_ids[0] = secrets.choice(group_ids)")
    assert diagnose(port_spec(tmp_path), am, simulate) == "am"


def test_arcs_are_those_of_each_run_alone():
    source = dragon_am(f"if len(components) > 3:\n    print()\n{ALL_FARM}")
    with loop_for(source, measure_arcs=True) as loop:
        large, small = loop.run(Case(1, {"farmer_count": 9})), loop.run(Case(1))
    assert {(1, 3), (5, 6)} <= large.arcs
    assert (5, 7) in small.arcs
    assert (5, 6) not in small.arcs
    assert play(source).arcs == set()


def test_an_am_that_computes_much_is_traced_only_so_far_but_for_the_followed_steps():
    source = dragon_am(f"for _ in range(30):\n    pass\nif step == 3:\n    print()\n{ALL_FARM}")
    with loop_for(source, measure_arcs=True, traced_turns=50) as loop:
        run, followed = loop.run(Case(1)), loop.run(Case(1), follow=[3])
    assert (INCOMPLETE in run.arcs, (7, 8) in run.arcs) == (True, False)
    assert 8 in [event.line for event in followed.paths[3].events]
    whole = play(source, measure_arcs=True, traced_turns=None)
    assert (INCOMPLETE in whole.arcs, (7, 8) in whole.arcs) == (False, True)
    assert whole.digest == run.digest


def test_a_run_that_raised_keeps_its_arcs():
    assert (5, 6) in play(dragon_am("x = 0\n1 / x"), measure_arcs=True).arcs


def port_with(folder, constraints, interface=""):
    fcdsl = f'initial state "Calm"\n  random_seed: 1\n  runs: 20\n{constraints}'
    return port_spec(folder, PORT_ADSL + interface, fcdsl)


NEVER_SERVE = "never exists s in Ships: |Serving[s]| > 0"
SERVES_IN_STEP_2 = port_am("if step != 2: group_ids.reverse()")


def test_a_run_stops_at_its_first_certain_violation(tmp_path):
    spec = port_with(tmp_path, f'constraint "Nobody serves." {NEVER_SERVE}')
    run = play(SERVES_IN_STEP_2, spec, yielding(*[port_state()] * 5), stop_early=True)
    assert (run.stopped, len(run.steps), run.metrics) == ("violation", 2, {})


def test_a_constraint_with_a_share_stops_no_run(tmp_path):
    constraint = f'constraint "Few serve." in 50% of runs {NEVER_SERVE}'
    spec = port_with(tmp_path, constraint, "with obligations")
    run = play(SERVES_IN_STEP_2, spec, yielding(*[port_state()] * 5), stop_early=True)
    assert (run.stopped, len(run.lines)) == (None, 5)


def test_a_fault_of_assignment_stops_a_run_early_too():
    run = play(dragon_am("pass"), stop_early=True)
    assert (run.stopped, len(run.steps)) == ("violation", 1)


def test_the_am_sees_what_it_owes_up_to_the_step_limit(tmp_path):
    constraint = 'constraint "Cranes rest." forall c in Cranes: within(1, 9) c in Resting'
    spec = port_with(tmp_path, constraint, "with obligations")
    work = """
        for owed in environment.obligations:
            print(step, owed.constraint, owed.component, owed.steps_left, owed.last_chance)
            if owed.last_chance:
                group_ids.reverse()
    """
    run = play(port_am(work), spec, yielding(*[port_state(step_limit=2)] * 2))
    assert run.output == "1 Cranes rest. c1 2 False\n2 Cranes rest. c1 1 True\n"
    assert run.steps[1]["ensembles"]["Resting"] == ["c1"]


def test_an_am_that_fails_only_when_its_seed_is_repeated_has_failed(monkeypatch):
    monkeypatch.setattr(itertools, "loads", itertools.count(), raising=False)
    valid = (Path(__file__).parents[2] / "examples/dragon/valid.py").read_text(encoding="utf-8")
    am = AmFile("am.py", f"{valid}import itertools; assert next(itertools.loads) == 0")
    job = make_job("examples/dragon/valid.py", "dragon", RunOptions(runs=1))
    report = verify_job(replace(job, am=am, settings=Settings(in_process=True)))
    assert (report.items[0].runs, report.items[0].failed_runs) == (1, 1)
    assert "The AM acted differently" in report.warnings[0]


def test_a_call_without_groups_is_the_simulators_mistake(tmp_path):
    spec = port_spec(tmp_path, adsl=PORT_ADSL.replace("Serving, Resting as", "Serving as"))
    with pytest.raises(SimulatorError, match="`work` has components to assign, and no group"):
        play(port_am(), spec, yielding(port_state() | {"ships": []}))


def test_an_id_that_is_not_unicode_is_the_simulators_mistake(tmp_path):
    state = port_state() | {"Cranes": [crane(id="c\udc80")]}
    with pytest.raises(SimulatorError, match="not valid Unicode"):
        play(port_am(), port_spec(tmp_path), yielding(state))
