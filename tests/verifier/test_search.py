"""The search for rare failures."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from pytest_fcl.adaptation.case import case_of
from pytest_fcl.spec.case_names import Push
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.verifier.job import make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.search.moves import Moves
from pytest_fcl.verifier.workers import LocalWorker, sweep_blocks
from tests.plugin import lamps

QUEUE = """
from pytest_fcl import Outcome

def simulate(random, heat=0, noise=0):
    room = {"id": "room", "luck": 0, "mode": "calm"}
    for _ in range(20):
        yield {"Lamps": [{"id": "l1", "watts": 10}], "room": room}
        room["luck"] = max(0, room["luck"] + (1 if random.random() < 0.3 else -1))
        if random.random() < 1e-6:
            room["mode"] = "struck"
        if heat > 99.5 and noise < 0.5:
            room["mode"] = "melted"
    return Outcome(None, {"luck": room["luck"]})
"""
STATE = 'initial state "Night"\n  runs: 5\n'
SHORT = 'constraint "The queue stays short." as short\n  room.luck < 10\n'
SWEPT = "  heat: 0.0..100.0\n  noise: 0.0..100.0\n"


@pytest.mark.parametrize(
    ("spec", "source", "slug"),
    [
        ('constraint "x"\n  room.mode != "struck"', lamps.am(), "x"),
        (SWEPT + 'constraint "x"\n  room.mode != "melted"', lamps.am(), "x"),
        (lamps.NO_SPARE, lamps.am(before="assert environment.room.luck < 10"), "runs-cleanly"),
    ],
    ids=["one rare draw", "a corner of the sweep", "a crash"],
)
def test_it_finds_what_the_seeds_miss(verify_lamps, spec, source, slug):
    assert verify_lamps(source, STATE + spec, QUEUE).valid
    report = verify_lamps(source, STATE + spec, QUEUE, search=300)
    assert [item.slug for item in report.failures] == [slug]
    assert len(report.failures[0].violations[0].case) < 40


def test_a_find_is_rated_and_its_case_line_reproduces_it(verify_lamps):
    report = verify_lamps(lamps.am(), STATE + SHORT, QUEUE, search=700)
    (found,) = report.failures[0].violations
    assert report.searches["Night"].runs <= 700
    assert 2e-5 < found.rarity < 2e-3  # The exact rate is 1.9e-04.
    line = re.search(r'case "\S+"', str(report))[0]
    (again,) = verify_lamps(lamps.am(), f"{STATE}  {line}\n{SHORT}", QUEUE).failures[0].violations
    assert (again.case, again.story) == (found.case, found.story)


def test_searched_runs_count_towards_no_share_or_metric(verify_lamps):
    spec = STATE + SHORT + 'constraint "Mostly." in 50% of runs\n  room.luck < 9\n'
    plain = verify_lamps(lamps.am(), spec, QUEUE)
    with ThreadPoolExecutor(2) as threads:
        searched = verify_lamps(lamps.am(), spec, QUEUE, search=150, executor=threads)
    assert (plain.valid, searched.valid) == (True, False)
    assert (searched.spreads, searched.items[-1]) == (plain.spreads, plain.items[-1])
    assert searched == verify_lamps(lamps.am(), spec, QUEUE, search=150)


def test_it_says_when_it_cannot_steer(verify):
    run = verify(lamps.am(), "--fcl-search=20", **lamps.project())
    assert "The search found none in 20 more runs." in run.report.verdict
    assert "It could vary little but seeds and parameters" in run.output


def test_a_run_with_no_chance_in_it_is_made_once_and_not_searched(verify_lamps):
    spec = 'initial state "Night"\nconstraint "Lit." in 99% of runs\n  |Lit| > 0\n'
    fixed = lamps.SIMULATOR.replace("random.random()", "0.5")
    steady = lamps.am().replace("import os, random, sys, time", "")
    report = verify_lamps(steady, spec, fixed, search=100)
    assert (report.valid, report.runs["Night"], report.searches["Night"].runs) == (True, 1, 0)
    drawing = lamps.am('"lit" if random.random() < 0.9 else "dark"')
    assert not verify_lamps(drawing, spec.replace(" in 99% of runs", ""), fixed).valid


def one_lamp(luck, head=""):
    return f"""{head}
def simulate(random):
    for _ in range(3):
        room = dict(id="room", luck={luck}, mode="calm")
        yield dict(Lamps=[dict(id="l1", watts=10)], room=room)
"""


@pytest.mark.parametrize(
    ("head", "luck"),
    [("from random import Random", "Random().random() // 1"), ("import os", "os.getpid() * 0")],
)
def test_one_run_is_not_enough_if_the_simulator_can_vary_by_itself(verify_lamps, head, luck):
    steady = lamps.am().replace("import os, random, sys, time", "")
    report = verify_lamps(steady, 'initial state "Night"\n' + SHORT, one_lamp(luck, head))
    assert report.runs["Night"] == 100


def test_advice_that_cannot_be_judged_does_not_end_it(verify_lamps):
    spec = STATE + SHORT + 'advice "Unreadable."\n  room.mode > 3\n'
    report = verify_lamps(lamps.am(), spec, one_lamp("random.random()"), search=40)
    assert (report.valid, report.searches["Night"].runs) == (True, 40)


def test_it_goes_on_from_a_pushed_run_that_drew_nothing():
    moves = Moves(load_spec(find_spec(Path("dragon.fcdsl"))).states[0], Random(0))
    parent = SimpleNamespace(case=moves.case(1, [Push(1, 1, 0, 1, 0, 9)]), draws=[0, 0])
    assert moves.neighbour(parent).edits == ()


def test_the_parts_of_a_condition_are_told_apart(tmp_path):
    lamps.write(tmp_path, lamps.am(before="step > 1 and environment.room.luck > 0.5 and len([])"))
    job = make_job(tmp_path / "generated.py", tmp_path / "lamps.fcdsl", RunOptions(search=1))
    with closing(LocalWorker(job)) as workers:
        cases = [case_of(job.spec.states[0], seed) for seed in (1, 2)]
        (block,) = sweep_blocks(workers, cases, len(cases))
    unlucky, lucky = block.records
    assert set(unlucky.arcs) < set(lucky.arcs)
