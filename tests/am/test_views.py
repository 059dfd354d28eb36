"""What an AM sees, and the habits of generated code."""

import pytest

from tests.adaptation.systems import (
    ALL_FARM,
    crane,
    dragon_am,
    play,
    port_am,
    port_spec,
    port_state,
    yielding,
)

HABITS = """
from __future__ import annotations
import ast, collections, copy, dataclasses, logging, math, random, traceback, warnings
import numpy as np
import generated_adaptations.base_classes.dragon
from generated_adaptations.base_classes.dragon import DragonHuntAdaptation

@dataclasses.dataclass
class Note:
    step: int

class SmartAdaptation(DragonHuntAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.seen = {}

    def assign_in_village(self, components, environment, group_ids, step):
        from dragon import DragonHuntAdaptation as Again
        assert Again is DragonHuntAdaptation
        assert group_ids == ["farm", "cave", "spawn farmer", "spawn warrior"]
        assert [c.name for c in sorted(set(components), reverse=True)] == ["v3", "v2", "v1"]
        for c in components:
            assert self.seen.setdefault(c, Note(step)).step == 1
        self.farm = getattr(self, "farm", None) or copy.deepcopy(environment.farm)
        assert (self.farm.wheat, environment.farm.wheat) == (10, 10 + 12 * (step - 1))
        assert len(np.array(components)) == 3
        try:
            ast.literal_eval("1 +")
        except SyntaxError:
            traceback.print_exc()
        warnings.warn("careful")
        logging.warning("noted")
        components.sort(key=lambda c: (getattr(c, "health", 0), c))
        group_ids.clear()
        while components:
            environment.assign_group(component=components.pop(), group_id=np.str_("farm"))

    def assign_in_cave(self, components, environment, group_ids, step):
        assert components == []
"""


@pytest.mark.filterwarnings("ignore:careful")
@pytest.mark.parametrize("in_process", [False, True])
def test_the_habits_of_generated_code_work(in_process):
    run = play(HABITS, in_process=in_process)
    assert run.faults == []
    assert run.missing_names == ["Villager.health"]
    assert list(run.lines[0]) == ["v3", "v2", "v1"]


@pytest.mark.parametrize("clone", ["copy.deepcopy(it)", "pickle.loads(pickle.dumps(it))"])
def test_a_copy_is_the_ams_own_to_change(tmp_path, clone):
    work = f"""
        import copy, pickle
        clone = lambda it: {clone}
        crane, trial = clone((components[0], environment))
        crane.place.x, trial.ships[0].urgent, crane.twin = 9, False, crane
        crane = clone(crane)
        assert crane.twin is crane and crane <= components[0]
        print(crane.place.x, components[0].place.x, environment.ships[0].urgent)
        components[0], environment = crane, trial
    """
    run = play(port_am(work), port_spec(tmp_path), yielding(port_state()))
    assert (run.faults, run.output) == ([], "9 1.5 True\n")


@pytest.mark.parametrize(
    ("mistake", "is_of_a_component"),
    [("json.dumps(components)", True), ("environment.farm['wheat']", True), ("step[0]", False)],
)
def test_an_am_that_takes_a_component_for_a_dict_is_told_how_to_get_one(mistake, is_of_a_component):
    (fault,) = play(dragon_am(mistake, head="import json"), in_process=True).faults
    assert ("`vars(component)`" in fault.message) == is_of_a_component


def test_a_write_that_the_am_catches_is_still_a_fault():
    village = f"try:\n    environment.dragon.hp = 0\nexcept Exception:\n    pass\n{ALL_FARM}"
    assert [(one.code, one.line) for one in play(dragon_am(village)).faults] == [("read-only", 6)]


@pytest.mark.parametrize("in_process", [False, True])
def test_a_write_behind_the_views_back_changes_nothing(in_process):
    village = f"vars(environment.dragon)['hp'] = 0\n{ALL_FARM}"
    cheat, honest = play(dragon_am(village), in_process=in_process), play(dragon_am())
    assert (cheat.steps, cheat.metrics) == (honest.steps, honest.metrics)


def test_several_types_instances_and_nested_attributes(tmp_path):
    truck = {"plate": 7, "mode": "on", "cargo": "tea"}
    states = port_state(Trucks=[truck]), port_state(ships=[], Cranes=[crane(load=9)])
    simulator = yielding(*states)
    work = """
        print(step, components, environment.ships, environment.tide, group_ids)
        self.place = getattr(self, "place", components[0].place)
        assert {self.place} == {components[0].place}
    """
    run = play(port_am(work), port_spec(tmp_path), simulator)
    assert run.output.splitlines() == [
        "1 [Crane(load=2, mode='on', place=Crane.place(x=1.5), id='c1'), "
        "Truck(mode='on', cargo='tea', plate=7)] "
        "[Ship(urgent=True, id='s1'), Ship(urgent=False, id='s2')] Tide(height=3, id='tide') "
        "['serve s1', 'serve s2', 'rest']",
        "2 [Crane(load=9, mode='on', place=Crane.place(x=1.5), id='c1')] [] "
        "Tide(height=3, id='tide') ['rest']",
    ]
    assert [step.get("ensembles") for step in run.steps] == [
        {"Serving": {"s1": ["c1", 7]}},
        {"Resting": ["c1"], "Parked": [7]},
        None,
    ]
    assert run.steps[0]["components"]["Cranes"] == [crane()]
    component, ensemble, instance = simulator.received[0][1]
    assert (component is truck, ensemble, instance is states[0]["ships"][0]) == (1, "Serving", 1)


def test_a_hidden_attribute_never_reaches_the_worker(tmp_path):
    work = """
        import sys
        frame, around = sys._getframe(), ""
        while frame := frame.f_back:
            around += repr(frame.f_locals)
        print(str(1111 * 5) in around, str(1111 * 7) in around)
    """
    simulator = yielding(port_state(Cranes=[crane(place={"x": 5555, "secret": 7777})]))
    assert play(port_am(work), port_spec(tmp_path), simulator).output == "True False\n"


def test_an_id_that_returns_is_a_new_component(tmp_path):
    simulator = yielding(port_state(), port_state(Cranes=[]), port_state())
    work = """
        if step == 1:
            self.first = components[0]
        if step == 3:
            environment.assign_group(self.first, "rest")
    """
    (fault,) = play(port_am(work), port_spec(tmp_path), simulator).faults
    assert (fault.code, fault.component) == ("stale-component", "c1")
