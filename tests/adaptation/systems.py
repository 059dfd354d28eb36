"""AMs and a small system for the tests of the adaptation loop."""

from functools import cache
from textwrap import dedent, indent

from pytest_fcl import Outcome
from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Settings
from pytest_fcl.adaptation.loop import AdaptationLoop
from pytest_fcl.am.file import AmFile
from pytest_fcl.domains.dragon import simulate as simulate_dragon
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec

ALL_FARM = 'for c in components:\n    environment.assign_group(c, "farm")'
ALL_ATTACK = 'for c in components:\n    environment.assign_group(c, "attack")'
ALL_GO = 'for c in components:\n    environment.assign_group(c, "cave")'

PORT_ADSL = """
component Crane
  attribute load type number
  attribute mode type string values "on", "off"
  attribute place.x type number
  attribute place.secret type number hidden
component Truck
  name plate
  attribute mode type string
  attribute cargo
component Ship
  attribute urgent type bool
component Tide
  attribute height type number
ensemble Serving per Ship name "serve"
ensemble Resting name "rest"
ensemble Parked name "rest"
beyond-control Ship[] ships
beyond-control Tide tide
periodically assign Crane[], Truck[] if mode == "on" into ensembles Serving, Resting as work
periodically assign Crane[], Truck[] if mode == "off" into ensembles Parked as park
metric moved
am_interface Port(port.Base)
"""
PORT_FCDSL = """
initial state "Calm"
  random_seed: 1
constraint "Somebody serves."
  eventually exists s in Ships: |Serving[s]| > 0
"""


@cache
def dragon_spec():
    return load_spec(find_spec("dragon.fcdsl"))


def _body(code):
    return indent(dedent(code).strip(), " " * 8)


def dragon_am(village=ALL_FARM, cave=ALL_ATTACK, head=""):
    """With a `head` of one line at most, `village` starts in line 5."""
    return f"""from dragon import DragonHuntAdaptation
{dedent(head).strip()}
class SmartAdaptation(DragonHuntAdaptation):
    def assign_in_village(self, components, environment, group_ids, step):
{_body(village)}
    def assign_in_cave(self, components, environment, group_ids, step):
{_body(cave)}
"""


def loop_for(source, spec=None, simulator=simulate_dragon, **settings):
    am = source if isinstance(source, AmFile) else AmFile("generated.py", source)
    return AdaptationLoop(spec or dragon_spec(), simulator, am, Settings(**settings))


def play(source, *arguments, seed=1, **settings):
    with loop_for(source, *arguments, **settings) as loop:
        return loop.run(Case(seed))


def port_spec(folder, adsl=PORT_ADSL, fcdsl=PORT_FCDSL):
    (folder / "port.adsl").write_text(adsl, encoding="utf-8")
    (folder / "port.fcdsl").write_text(fcdsl, encoding="utf-8")
    return load_spec(folder / "port.fcdsl")


def port_am(work="pass"):
    return f"""from port import Base
class Port(Base):
    def work(self, components, environment, group_ids, step):
{_body(work)}
        for c in components:
            environment.assign_group(c, group_ids[0])
    def park(self, components, environment, group_ids, step):
        for c in components:
            environment.assign_group(c, "rest")
"""


def crane(**changes):
    return {"id": "c1", "load": 2, "mode": "on", "place": {"x": 1.5, "secret": 7}} | changes


def port_state(**changes):
    return {
        "Cranes": [crane()],
        "Trucks": [{"plate": 7, "mode": "off", "cargo": None}],
        "ships": [{"id": "s1", "urgent": True}, {"id": "s2", "urgent": False}],
        "tide": {"height": 3},
    } | changes


def yielding(*states):
    def simulate(random):
        for state in states:
            received.append((yield state))
        return Outcome(states[-1], {"moved": 1})

    received = simulate.received = []
    return simulate
