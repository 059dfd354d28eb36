import runpy
import shlex
import sys
from unittest.mock import Mock

import pytest

from pytest_fcl import Assignment, verify


def test_a_new_project_is_clean_and_passes_by_the_printed_command(
    command, run_pytest, tmp_path, monkeypatch
):
    done = command("init", "work/ma chaudière")
    cd, folder, _, program, *arguments = shlex.split(done.out.splitlines()[-1])
    assert (done.status, cd, program) == (0, "cd", "pytest")
    assert run_pytest(tmp_path / folder, *arguments).status == 0
    monkeypatch.chdir(folder)
    assert command("lint").out == "ma chaudière.fcdsl: no mistakes, no warnings.\n"


def test_nothing_is_written_if_a_file_would_be_replaced(command, tmp_path):
    (tmp_path / "simulator.py").write_text("mine")
    done = command("init", ".")
    assert done.status == 2
    assert "simulator.py" in done.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"simulator.py": "mine"}


@pytest.mark.parametrize(("name", "message"), [('a"b', "cannot name"), ("file", "Cannot write")])
def test_a_name_that_cannot_be_used(command, tmp_path, name, message):
    (tmp_path / "file").touch()
    done = command("init", name)
    assert done.status == 2
    assert message in done.err


MARKET = """
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

class parallel_env(ParallelEnv):
    "Traders come and go."
    possible_agents = ["seller_0", "buyer_0", "buyer_1"]

    def __init__(self, odd=False):
        self.odd = odd

    def observation_space(self, agent):
        prices = spaces.Box(0, 1, (2, 2))
        return spaces.Dict({"day": spaces.Discrete(9), "last prices": prices})

    def action_space(self, agent):
        if self.odd:
            return spaces.Sequence(spaces.Discrete(2))
        if agent == "seller_0":
            price = spaces.Box(np.float32([0.1, -np.inf]), np.float32([0.4, 3]))
            return spaces.Dict({"price": price, "lots": spaces.MultiDiscrete([2, 3], start=[1, 0])})
        return spaces.Discrete(3, start=-1)

    def reset(self, seed=None, options=None):
        self.day, self.agents = 0, ["seller_0", "buyer_0"]
        return self.observe(), {}

    def observe(self):
        return {one: {"day": self.day, "last prices": np.eye(2)} for one in self.possible_agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(one).contains(action) for one, action in actions.items())
        self.day += 1
        self.agents = ["seller_0", "buyer_1"] if self.day < 3 else []
        return self.observe(), dict.fromkeys(actions, 1), {}, {}, {}
"""


@pytest.fixture
def market(tmp_path):
    (tmp_path / "market_v0.py").write_text(MARKET)
    yield
    sys.modules.pop("market_v0", None)


def test_agents_with_their_own_spaces_come_and_go(command, market, tmp_path):
    assert command("init", ".", "--pettingzoo", "market_v0").status == 0
    assert command("lint", "--strict").status == 0
    report = verify("am.py", f"{tmp_path.name}.fcdsl", runs=1)
    assert report.valid, report
    assert report.metrics["Episode"]["reward"] == 6
    assert "range 0.1..0.4, -INF..3.0" in (tmp_path / f"{tmp_path.name}.adsl").read_text()


def test_the_luck_of_a_gymnasium_step_comes_from_that_steps_draw(command):
    assert command("init", "lake", "--gymnasium", "FrozenLake-v1").status == 0
    assert verify("lake/am.py", "lake/lake.fcdsl", runs=2).valid
    simulate = runpy.run_path("lake/simulator.py")["simulate"]

    def second_place(draw):
        random = Mock(getrandbits=Mock(side_effect=[1, draw]))
        episode = simulate(random)
        (agent,) = next(episode)["Agents"]
        return episode.send([Assignment(agent, "Action1")])["Agents"][0]["observation"]

    assert {second_place(draw) for draw in range(12)} == {0, 1, 4}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--gymnasium Pendulam-v1", "Cannot make `Pendulam-v1`: Environment `Pendulam` doesn't"),
        ("--pettingzoo no_such_package.v1", "needs `no_such_package`, which is not installed."),
        ("--pettingzoo mpe2.simple_spread_v0", "`mpe2` has no module `simple_spread_v0`. Known"),
        ("--pettingzoo json", "has no `parallel_env`"),
        ("--pettingzoo market_v0 --option odd=true", "A `Sequence` space has no counterpart"),
        ("--pettingzoo market_v0 --option odd", "KEY=VALUE"),
    ],
)
def test_an_environment_that_cannot_be_wrapped(command, market, tmp_path, arguments, message):
    done = command("init", ".", *arguments.split())
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not (tmp_path / "am.py").exists()
