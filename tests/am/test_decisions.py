"""A failure quotes the lines that decided, and not only the call of `assign_group`."""

from pathlib import Path

import pytest

from pytest_fcl import verify
from pytest_fcl.adaptation.loop import AdaptationLoop

PLANTED = Path(__file__).parents[2] / "benchmarks/planted"


@pytest.fixture
def failure(tmp_path):
    def find(name, old, new, slug):
        source = (PLANTED / name).read_text(encoding="utf-8")
        assert old in source
        (tmp_path / "am.py").write_text(source.replace(old, new), encoding="utf-8")
        report = verify(tmp_path / "am.py", "dragon.fcdsl", runs=2)
        return next(item for item in report.failures if item.slug == slug).violations[0]

    return find


def test_the_choice_its_condition_and_the_branch_that_never_ran(failure):
    found = failure(
        "dragon_plan.py", "len(fighters) >= 3", "len(fighters) > 99", "attack-after-arrival"
    )
    assert found.story.endswith(
        """
What decided for v3 in step 2:
  am.py:36: fighters = [one for one in components if one.role == "Warrior"]
  am.py:37: is_strong = len(fighters) > 99
  am.py:39: if villager.role == "Farmer":  <- false
  am.py:41: elif is_strong:  <- false
  am.py:42: plan[villager] = "attack"  <- never ran in this run
  am.py:44: plan[villager] = "cave\""""
    )
    assert (found.line, found.lines[-1]) == (41, 47)


def test_it_follows_arguments_and_results_through_helpers(failure):
    found = failure("dragon_helpers.py", "COSTS[group]", "COSTS[group] / 2", "wheat-suffices")
    assert "am.py:16: return environment.farm.wheat >= COSTS[group] / 2" in found.story


def test_it_finds_a_plan_that_a_helper_fills(failure):
    old = """        for warrior in warriors:
            plan[warrior.name] = "cave"
"""
    new = """        def note(orders, villager):
            if villager.hp > 99:
                orders[villager.name] = group_ids[1]
        for warrior in warriors:
            note(plan, warrior)
"""
    story = failure("dragon_plan.py", old, new, "warriors-go").story
    assert "am.py:17: if villager.hp > 99:  <- false" in story


def test_an_unknown_group_is_traced_to_where_it_was_written(failure):
    found = failure(
        "dragon_plan.py",
        '] = "cave"\n\n        wheat',
        '] = "den"\n\n        wheat',
        "known-groups",
    )
    assert (found.line, found.quotes[0].code) == (32, 'plan[warrior.name] = "den"')


def test_a_component_that_is_left_out_shows_what_kept_it_from_the_plan(failure):
    found = failure(
        "dragon_plan.py", "            else:", "            elif step > 99:", "assigns-once"
    )
    assert "am.py:43: elif step > 99:  <- false" in found.story


def test_quoting_costs_no_run_beyond_the_repeat(failure, monkeypatch):
    followed, run = [], AdaptationLoop.run

    def counting(loop, case, follow=()):
        followed.extend([case] * bool(follow))
        return run(loop, case, follow)

    monkeypatch.setattr(AdaptationLoop, "run", counting)
    assert failure("dragon_plan.py", "births < 3", "births < 2", "spawn-farmers").quotes
    assert len(followed) == 2  # one for each initial state
