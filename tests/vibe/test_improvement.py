import json
from pathlib import Path

import pytest

from tests.vibe import pumps
from tests.vibe.pumps import HIGH, reply
from tests.vibe.server import failure

OPTIONS = "--confirm-runs=30", "--no-search"
HALF = "# Run the first step\n" + pumps.am('"run" if step == 1 else "rest"')
SAME = "# Say it otherwise\n" + pumps.am('"rest" if step > 1 else "run"')


@pytest.fixture(autouse=True)
def goal(project, no_child):
    constraint = pumps.FCDSL.partition('constraint "A pump at')[0]
    Path("pumps.fcdsl").write_text(f"{constraint}maximize pumped")


def test_only_a_valid_and_better_am_replaces_the_best(vibe, server):
    ams = pumps.ALWAYS_RESTS, HALF, SAME, pumps.ALWAYS_RUNS
    server.script = [*map(reply, ams), failure(402, "Pay"), reply(pumps.VALID)]

    stopped = vibe("--improve=4", *OPTIONS)

    assert stopped.status == 3
    assert Path("generated.py").read_text() == HALF
    first, second, no_better, broken = (messages[-1] for messages in server.conversations[1:])
    assert 'from "Day": pumped 0' in first
    assert 'in "rest" | 1 | 1 | 1' in first
    assert "pressure, p1 | 10 | 60 |" in first
    assert "is now the best" in second
    assert "no better (pumped 1 against 1)" in no_better
    assert "Tried before:\n- Run the first step => better (pumped 1 against 0)" in no_better
    assert HIGH in broken
    assert "Say it otherwise => no better" in broken
    assert server.conversations[-1][1::2] == [reply(am).strip() for am in (HALF, ams[-1])]

    resumed = vibe("--resume")

    assert resumed.status == 0
    assert server.requests[-1] == server.requests[-2]
    assert len(server.requests) == 6
    assert Path("generated.py").read_text() == pumps.VALID
    assert not (resumed.log / "replaced").exists()
    result = json.loads((resumed.log / "result.json").read_text())
    assert (result["best"], result["improvement"]["base"]) == (5, 0)
    assert 1.7 < result["improvement"]["mean"] < 2


def test_a_gain_within_the_noise_is_none(vibe, server):
    lucky = pumps.am('"run" if step == 1 or (step, pump.pressure) == (3, 21) else "rest"')
    simulator = pumps.SIMULATOR.replace("99 if surge else 20", "21 if surge else 20")
    Path("simulator.py").write_text(simulator)
    server.script = [reply(HALF), reply(lucky)]

    run = vibe("--improve=1", "--confirm-runs=10", "--no-search")

    difference = json.loads((run.log / "02/attempt.json").read_text())["comparison"]["difference"]
    assert difference["low"] < 0 < difference["mean"]
    assert Path("generated.py").read_text() == HALF


def test_an_am_is_not_better_for_having_no_value_in_its_bad_runs(vibe, server):
    gives_up = '"pumped": None if pumped == 2 and random.random() < 0.5 else pumped'
    Path("simulator.py").write_text(pumps.SIMULATOR.replace('"pumped": pumped', gives_up))
    server.script = [reply(HALF), reply(pumps.VALID)]

    run = vibe("--improve=1", *OPTIONS)

    assert "Iteration 2: no better (pumped 1." in run.output
    assert "against 1, but no value in" in run.output
    assert Path("generated.py").read_text() == HALF


@pytest.mark.parametrize("before", [None, "mine"])
def test_a_best_am_that_fails_in_later_runs_is_given_up(vibe, server, before):
    out = Path("generated.py")
    if before:
        out.write_text(before)
    server.script = [reply(pumps.FITS_OWN_SEEDS)]

    run = vibe("--improve=1", "--iterations=1", "--no-confirm", "--no-search")
    again = vibe("--resume", "--iterations=2", "--improve=0")

    assert (run.status, again.status) == (1, 1)
    assert "Iteration 1 failed in later runs: 1 broken on fresh seeds (high)" in run.output
    assert (out.read_text() if out.exists() else None) == before
    assert HIGH in server.conversations[1][-1]
    assert "Iteration 2: 1 broken (high)" in again.output
