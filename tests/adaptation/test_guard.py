"""`Manager` watches the constraints, falls back, and outlives what goes wrong in a service."""

import copy
import multiprocessing
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_fcl import AmError, Assignment, FclError, Manager, Monitor, TraceError, verify

ADSL = """
simulator "simulator.py"
component Room
  attribute heat
    type number
ensemble On
  name "on"
  parameter power
    type number
    range 0..9
ensemble Off
  name "off"
periodically assign Room[] "All rooms"
  into ensembles On, Off
  as decide
am_interface Heating(heating.Base)
"""
FCDSL = """
initial state "Cold"
  runs: 2
constraint "One at a time."
  |On| <= 1
constraint "Gently."
  forall r in On: r.power <= 5
constraint "No frost."
  forall r in Rooms: r.heat > 0
constraint "Soon."
  forall r in Rooms: r.heat == 1 implies within(1, 2) r in On
advice "Never on."
  |On| == 0
constraint "Mostly off." in 1% of runs
  |On| == 0 or STEP < 5
"""
SIMULATOR = """
def simulate(random):
    for heats in ((20, 20), (5, 5), (5, 20), (13, 20), (20, 20)):
        yield {"Rooms": [{"id": id, "heat": heat} for id, heat in zip("ab", heats)]}
"""
AM = """from heating import Base
class Heating(Base):
    def decide(self, components, environment, group_ids, step):
        for room in components:
            if {}:
                environment.assign_group(room, "on", power={})
            else:
                environment.assign_group(room, "off")
"""
AMS = {
    "eager": AM.format("1 / ((room.heat or 0) - 13) < 0", 3),  # It raises at 13.
    "first": AM.format("room.id == 'a'", 2),
    "fierce": AM.format("room.id == 'a'", 9),
    "idle": AM.format("False", 0),
    "telling": "import os\n" + AM.format("print(os.getpgrp())", 0),
    "broken": AM.format("1 / 0", 0),
}


def state(a, b=20):
    return {"Rooms": [{"id": "a", "heat": a}, {"id": "b", "heat": b}]}


def placed(assignments):
    return [assignment.ensemble for assignment in assignments]


def broken(violations):
    return [violation.constraint for violation in violations]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"h.adsl": ADSL, "h.fcdsl": FCDSL, "simulator.py": SIMULATOR}
    for name, text in (files | {f"{name}.py": text for name, text in AMS.items()}).items():
        Path(name).write_text(text)


def manage(am, fallback=None, in_process=True, **options):
    fallback = fallback and f"{fallback}.py"
    return Manager(f"{am}.py", "h.fcdsl", fallback=fallback, in_process=in_process, **options)


def test_without_a_fallback_it_reports_and_goes_on():
    manager = manage("eager")
    assert placed(manager.assign(state(5, 5))) == ["On", "On"]
    assert (broken(manager.violations), manager.fallback) == (["One at a time.", "Never on."], None)
    manager.assign(state(20, None))
    assert [one.constraint for one in manager.violations if one.unreadable] == ["No frost."]
    assert manager.assign(state(20)).violations == manager.violations == []


def test_a_dropped_reading_is_none_but_a_name_that_was_never_given_is_a_mistake():
    manager = manage("eager")
    gap = {"Rooms": [{"id": "a", "heat": 20}, {"id": "b"}]}
    with pytest.raises(FclError, match="Room b has no `heat`"):
        manager.assign(gap)
    manager.assign(state(20))
    assert len(manager.assign(gap)) == 2
    assert [one.constraint for one in manager.violations if one.unreadable] == ["No frost."]


def test_the_fallback_decides_what_the_am_would_break_or_fails_at():
    manager = manage("eager", "first")
    assignments = manager.assign(state(5, 5))
    assert [one.parameters for one in assignments] == [{"power": 2}, {}]
    assert broken(manager.fallback.violations) == ["One at a time."]
    assert manager.fallback.helped
    assert broken(manager.violations) == ["Never on."]
    assert placed(manager.assign(state(13))) == ["On", "Off"]
    assert "ZeroDivisionError" in str(manager.fallback)
    assert placed(manager.assign(state(20, 5))) == ["Off", "On"]
    assert manager.fallback is None


def test_advice_shares_and_what_no_assignment_could_help_do_not_fall_back():
    manager = manage("eager", "idle")
    for _ in range(5):
        assert manager.assign(state(-1)).fallback is None
    assert broken(manager.violations) == ["No frost.", "Never on.", "Mostly off."]


def test_only_the_assignment_that_stands_meets_an_obligation():
    manager = manage("fierce", "idle")
    outcomes = [manager.assign(state(heat)) for heat in (1, 20, 20)]
    assert [broken(one.violations) for one in outcomes] == [[], [], ["Soon."]]
    assert [one.fallback.helped for one in outcomes] == [True, True, False]
    assert "did no better" in str(manager.fallback)


def test_it_falls_back_at_the_last_chance_and_not_before():
    manager = manage("idle", "first")
    outcomes = [manager.assign(state(heat)) for heat in (1, 20, 20, 20, 1, 20, 20)]
    assert [one.fallback.step for one in outcomes if one.fallback] == [3, 7]


def test_if_the_fallback_fails_the_assignment_of_the_am_stands():
    manager = manage("fierce", "broken")
    assert manager.assign(state(20))[0].parameters == {"power": 9}
    assert "Gently." in broken(manager.violations)
    assert (manager.fallback.helped, len(manager.fallback.own_faults)) == (False, 1)
    with pytest.raises(AmError, match=r"(?s)eager\.py:5.*broken\.py:5"):
        manage("eager", "broken").assign(state(13))


def test_a_state_that_is_refused_changes_nothing():
    untimed = manage("idle")
    assert all(untimed.assign(state(20) | {"time": time}) for time in (5, 4))
    Path("h.fcdsl").write_text(FCDSL + 'constraint "Early."\n  TIME < 99')
    manager = manage("idle")
    manager.assign(state(1) | {"time": 5})
    with pytest.raises(TraceError, match="goes back"):
        manager.assign(state(20) | {"time": 4})
    with pytest.raises(FclError, match="heat"):
        manager.assign(state("warm") | {"time": 6})
    outcomes = [manager.assign(state(20) | {"time": time}) for time in (6, 7)]
    assert [broken(one.violations) for one in outcomes] == [[], ["Soon."]]


def test_obligations_survive_a_restart_with_another_am():
    manage("eager", checkpoint="saved").assign(state(1))
    Path("h.fcdsl").write_text(f"# A comment changes nothing.\n{FCDSL}")
    manage("idle", checkpoint="saved").assign(state(20))
    manager = manage("idle", "first", checkpoint="saved")
    assert manager.assign(state(20)).fallback.step == 3


def test_a_checkpoint_that_does_not_fit_is_refused_and_kept():
    manage("idle", checkpoint="saved")
    Path("h.fcdsl").write_text(FCDSL.replace("within(1, 2)", "within(1, 3)"))
    for name, cause in (("saved", "other constraints"), ("idle.py", "not written by a Manager")):
        before = Path(name).read_bytes()
        with pytest.raises(FclError, match=cause):
            manage("idle", checkpoint=name)
        assert Path(name).read_bytes() == before


def test_the_record_is_a_trace_of_what_stood(run_pytest):
    Path("h.fcdsl").write_text(FCDSL + 'constraint "Prompt."\n  eventually[0, 5s] |On| == 2')
    manage("eager", "first", record="log.jsonl", checkpoint="saved").assign(
        state(5, 20) | {"time": 0}
    )
    manager = manage("fierce", "first", record="log.jsonl", checkpoint="saved")
    found = [manager.assign(state(20) | {"time": time}).violations for time in (4, 6)]
    assert str(found[1][-1]).startswith("Prompt.\n")
    assert "steps 1-2 (0 s to 4 s)" in str(found[1][-1])
    arguments = "--fcl-trace=log.jsonl", "--fcl-excerpt", "--fcl-report=report.json"
    report = run_pytest(Path.cwd(), "--fcl-spec=h.fcdsl", *arguments).report
    assert [item.constraint for item in report.failures] == ["Prompt."]
    with pytest.raises(FclError, match="not a trace"):
        manage("idle", record="idle.py")


@pytest.mark.parametrize(
    ("heats", "final", "broken"),
    [((20,), 20, []), ((20,), 0, ["No frost."]), ((20, 1), None, ["Soon."])],
)
def test_finish_judges_the_end_of_the_run_as_its_record_is_judged(run_pytest, heats, final, broken):
    manager = manage("idle", record="log.jsonl", checkpoint="saved")
    for heat in heats:
        assert manager.assign(state(heat)).violations == []
    result = manager.finish(None if final is None else state(final))
    assert (result.holds, [one.constraint for one in result.violations]) == (not broken, broken)
    arguments = "--fcl-spec=h.fcdsl", "--fcl-trace=log.jsonl", "--fcl-report=report.json"
    assert [one.constraint for one in run_pytest(Path.cwd(), *arguments).report.failures] == broken
    with pytest.raises(FclError, match="closed"):
        manager.assign(state(20))


def test_after_finish_the_next_run_starts_afresh_and_spares_the_finished_record():
    manager = manage("idle", record="log.jsonl", checkpoint="saved")
    manager.assign(state(1))
    manager.finish(state(20))
    assert manage("idle", checkpoint="saved").step == 0
    with pytest.raises(FclError, match="ends with a final state"):
        manage("idle", record="log.jsonl")


def test_a_copy_has_the_obligations_and_is_independent():
    manager = manage("idle")
    manager.assign(state(1))
    for twin in (copy.deepcopy(manager), pickle.loads(pickle.dumps(manager)), manager):
        assert [broken(twin.assign(state(20)).violations) for _ in "12"] == [[], ["Soon."]]


def ask(heat):
    return placed(ask.manager.assign(state(heat)))[0]


def test_threads_and_forks_each_get_their_own_answers(monkeypatch):
    heats, wanted = [5, 20] * 100, ["On", "Off"] * 100
    with manage("eager", in_process=False) as manager, ThreadPoolExecutor(4) as threads:
        monkeypatch.setattr(ask, "manager", manager, raising=False)
        answers = threads.map(ask, heats)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(ask, heats).get(60) == wanted
        assert list(answers) == wanted
        assert (ask(5), manager.step) == ("On", 201)


def test_a_killed_worker_is_started_again(capsys):
    with manage("telling", in_process=False) as manager:
        manager.assign(state(1))
        worker = int(capsys.readouterr().out.split()[0])
        assert worker != os.getpgrp()
        os.killpg(worker, signal.SIGKILL)
        assert [broken(manager.assign(state(20)).violations) for _ in "12"] == [[], ["Soon."]]


def test_a_monitor_takes_what_a_manager_deals_in():
    manager, monitor = manage("fierce"), Monitor.from_spec("h.fcdsl")
    with pytest.raises(TraceError, match="with its assignments"):
        monitor.step(state(20))
    for step in (state(20), state(20, 1), state(-1)):
        assignments = manager.assign(step)
        assert monitor.step(copy.deepcopy(step), assignments) == manager.violations != []
    with pytest.raises(TraceError, match="Did you mean `power`"):
        monitor.step(state(20), [Assignment("a", "On", parameters={"powr": 1})])
    assert monitor.step(state(20), [("a", "Off"), ("b", "Off")])[0].component == "b"
    assert broken(monitor.finish(state(-1)).violations) == ["No frost."]


def test_the_pair_is_verified_as_a_manager_would_run_it():
    assert {item.slug for item in verify("eager.py", "h.fcdsl").failures} >= {"runs-cleanly"}
    report = verify("eager.py", "h.fcdsl", fallback="first.py")
    assert report.valid, report
    assert report.verdict.startswith("eager.py with the fallback first.py is valid")
    assert (report.fallback.share, report.fallback.steps) == (2 / 5, 5 * report.runs["Cold"])


def test_a_pair_is_not_valid_if_the_fallback_does_no_better():
    [item] = verify("eager.py", "h.fcdsl", fallback="fierce.py").failures
    assert item.constraint == "Gently."
    assert "The fallback was asked in step 2." in item.message
    assert "eager.py:" not in item.message
    assert "--fcl-fallback=fierce.py" in item.reproduce
    assert "The fallback failed: In step" in str(
        verify("fierce.py", "h.fcdsl", fallback="broken.py")
    )
